"""An Isolation board as an RGB frame."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from plyground.core.drawing import font

_CELL, _GAP, _HEADER, _MARGIN = 56, 4, 56, 28
_LEAST_WIDTH = 288  # Room for the caption.
_PAGE, _FREE, _VISITED, _INK, _FAINT = "#f7f8fa", "#dde2e9", "#59636f", "#1f2933", "#6b7683"
#: Blue and orange, which colour-blind readers can tell apart.
PLAYER_COLOURS = ("#1f6fb2", "#e07b24")


@functools.cache
def _cell(mark: str, piece: str, mover: int) -> Image.Image:
    scale = 3  # Drawn large and reduced, for smooth corners.
    side = scale * _CELL
    image = Image.new("RGB", (side, side), _PAGE)
    draw = ImageDraw.Draw(image)
    colour = PLAYER_COLOURS[int(mark)] if mark.isdigit() else _VISITED if mark == "#" else _FREE
    draw.rounded_rectangle((0, 0, side - 1, side - 1), 6 * scale, colour)
    if mark.isdigit():
        draw.text((side / 2, side / 2), piece, "white", font(46 * scale, "DejaVuSans"), anchor="mm")
    elif mark == "+":
        draw.circle((side / 2, side / 2), 7 * scale, PLAYER_COLOURS[mover])
    return image.reduce(scale)


def draw_board(marks: list[str], piece: str, caption: str, player: int) -> NDArray[np.uint8]:
    """`player` is the one that the caption names: the mover, or the winner."""
    pitch = _CELL + _GAP
    width = max(len(marks[0]) * pitch + _MARGIN + 2 * _GAP, _LEAST_WIDTH)
    image = Image.new("RGB", (width, len(marks) * pitch + _HEADER + _MARGIN), _PAGE)
    draw = ImageDraw.Draw(image)
    middle = _HEADER / 2
    draw.text((_MARGIN, middle), piece, PLAYER_COLOURS[player], font(30, "DejaVuSans"), anchor="lm")
    draw.text((_MARGIN + 34, middle), caption, _INK, font(22), anchor="lm")
    for col in range(len(marks[0])):
        place = _MARGIN + col * pitch + _CELL / 2, image.height - _MARGIN / 2 - 2
        draw.text(place, chr(ord("a") + col), _FAINT, font(14), anchor="mm")
    for row, line in enumerate(marks):
        top = _HEADER + row * pitch
        draw.text((_MARGIN / 2, top + _CELL / 2), str(row + 1), _FAINT, font(14), anchor="mm")
        for col, mark in enumerate(line):
            image.paste(_cell(mark, piece, player), (_MARGIN + col * pitch, top))
    return np.array(image)
