"""A Tetris position as an RGB frame."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from plyground.core.drawing import font
from plyground.envs.tetris.pieces import PIECE_NAMES, SHAPES, Cells

_CELL, _MARGIN, _PANEL, _PANEL_HEIGHT = 24, 16, 144, 256
_PAGE, _WELL, _EMPTY, _INK, _LABEL = "#f7f8fa", "#1f2933", "#28333f", "#1f2933", "#616e7c"
_ALARM = "#c2375a"
PIECE_COLOURS = dict(
    zip(
        PIECE_NAMES,
        ("#22b8cf", "#f2c037", "#a55eda", "#4cb963", "#e5534b", "#4479e0", "#f58c3c"),
        strict=True,
    )
)
#: The state does not say which piece a block came from, so the stack is shaded by height.
_FLOOR_TO_TOP = ((62, 140, 214), (64, 196, 180), (242, 192, 55), (229, 83, 75))


@functools.cache
def _block(colour: str, background: str) -> Image.Image:
    scale = 4  # Drawn large and reduced, for smooth corners.
    side = scale * _CELL
    image = Image.new("RGB", (side, side), background)
    box = scale, scale, side - scale - 1, side - scale - 1
    ImageDraw.Draw(image).rounded_rectangle(box, 4 * scale, colour)
    return image.reduce(scale)


def _stack_colour(share_of_height: float) -> str:
    stops = np.linspace(0, 1, len(_FLOOR_TO_TOP))
    channels = zip(*_FLOOR_TO_TOP, strict=True)
    return "#" + "".join(f"{round(np.interp(share_of_height, stops, c)):02x}" for c in channels)


def draw_well(
    cells: Cells, piece: str | None, lines: int, score: float, over: bool
) -> NDArray[np.uint8]:
    height, width = cells.shape
    right, bottom = _MARGIN + width * _CELL, _MARGIN + height * _CELL
    image = Image.new(
        "RGB", (right + _MARGIN + _PANEL, max(bottom + _MARGIN, _PANEL_HEIGHT)), _PAGE
    )
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((_MARGIN - 4, _MARGIN - 4, right + 3, bottom + 3), 7, _WELL)
    for row in range(height):
        colour = _stack_colour(1 - row / (height - 1))
        for column in range(width):
            block = _block(colour if cells[row, column] else _EMPTY, _WELL)
            image.paste(block, (_MARGIN + column * _CELL, _MARGIN + row * _CELL))

    left = right + _MARGIN + 4
    draw.text((left, _MARGIN), "PIECE", _LABEL, font(13))
    if piece:
        for row, column in np.argwhere(SHAPES[PIECE_NAMES.index(piece)][0]).tolist():
            block = _block(PIECE_COLOURS[piece], _PAGE)
            image.paste(block, (left + column * _CELL, _MARGIN + (row + 1) * _CELL))
    elif over:
        draw.text((left, _MARGIN + 32), "Game over", _ALARM, font(20))
    for top, label, text in ((112, "LINES", f"{lines:,}"), (176, "SCORE", f"{score:,.0f}")):
        draw.text((left, top), label, _LABEL, font(13))
        draw.text((left, top + 18), text, _INK, font(min(24, 190 // len(text))))
    return np.array(image)
