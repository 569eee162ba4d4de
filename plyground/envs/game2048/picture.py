"""A 2048 board as an RGB frame."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from plyground.envs.drawing import font

_CELL, _GAP, _HEADER = 96, 8, 56
_PAGE, _BOARD, _INK = "#f7f8fa", "#c5ccd6", "#1f2933"
#: By exponent. Lightness falls as tiles grow, so the order survives in greyscale.
TILE_COLOURS = (
    *("#dde2e9", "#fdfaf0", "#fbf0cd", "#fbdc96", "#f9c068", "#f59e4c", "#e8703a", "#d9503f"),
    *("#c2375a", "#a12c72", "#7f2d88", "#59339a", "#3646a0", "#1f5f96", "#13707c", "#146b4f"),
    *("#33502a", "#1f2933"),
)


@functools.cache
def _tile(value: int) -> Image.Image:
    scale = 3  # Drawn large and reduced, for smooth corners.
    side, exponent = scale * _CELL, max(value.bit_length() - 1, 0)
    image = Image.new("RGB", (side, side), _BOARD)
    draw = ImageDraw.Draw(image)
    colour = TILE_COLOURS[min(exponent, len(TILE_COLOURS) - 1)]
    draw.rounded_rectangle((0, 0, side - 1, side - 1), 8 * scale, colour)
    if value:
        size = scale * min(44, 122 // len(str(value)))
        ink = _INK if exponent <= 5 else "white"
        draw.text((side / 2, side / 2), str(value), ink, font(size), anchor="mm")
    return image.reduce(scale)


def draw_board(tiles: list[list[int]], score: float) -> NDArray[np.uint8]:
    pitch = _CELL + _GAP
    width, height = len(tiles[0]) * pitch + _GAP, len(tiles) * pitch + _GAP + _HEADER
    image = Image.new("RGB", (width, height), _BOARD)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, width, _HEADER - 1), _PAGE)
    draw.text((_GAP, _HEADER / 2), f"Score {score:,.0f}", _INK, font(24), anchor="lm")
    for row, values in enumerate(tiles):
        for col, value in enumerate(values):
            image.paste(_tile(value), (_GAP + col * pitch, _HEADER + _GAP + row * pitch))
    return np.array(image)
