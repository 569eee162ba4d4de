"""A 2048 board as an RGB frame."""

import functools
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from plyground.core.drawing import BOARD, INK, PAGE, Frame, font
from plyground.envs.game2048.rules import DOWN, UP, cell_in_line
from plyground.envs.game2048.scene import tile_cell

_CELL, _GAP, _HEADER = 96, 8, 56

#: A tile's row, column and value. A sliding tile is between cells.
Placed = tuple[float, float, int]


@functools.cache
def _tile(value: int) -> Image.Image:
    scale = 3  # Drawn large and reduced, for smooth corners.
    side, cell = scale * _CELL, tile_cell(value)
    image = Image.new("RGB", (side, side), BOARD)
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((0, 0, side - 1, side - 1), 8 * scale, cell.colour)
    if value:
        size = scale * min(42, 112 // len(cell.text) + len(cell.text) // 5)
        draw.text((side / 2, side / 2), cell.text, cell.ink, font(size), anchor="mm")
    return image.reduce(scale)


def draw_board(tiles: list[list[int]], score: float) -> Frame:
    return draw_sliding(tiles, score, UP, 0.0)


def draw_sliding(tiles: list[list[int]], score: float, action: int, fraction: float) -> Frame:
    """The board part of the way through a move."""
    rows, cols, pitch = len(tiles), len(tiles[0]), _CELL + _GAP
    width = cols * pitch + _GAP
    image = Image.new("RGB", (width, rows * pitch + _GAP + _HEADER), BOARD)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, width, _HEADER - 1), PAGE)
    draw.text((_GAP, _HEADER / 2), f"Score {score:,.0f}", INK, font(24), anchor="lm")
    empty: list[Placed] = [(row, col, 0) for row in range(rows) for col in range(cols)]
    for row, col, value in [*empty, *_sliding(tiles, action, fraction)]:
        image.paste(_tile(value), (_GAP + round(col * pitch), _HEADER + _GAP + round(row * pitch)))
    return np.array(image)


def _sliding(tiles: list[list[int]], action: int, fraction: float) -> Iterator[Placed]:
    rows, cols = len(tiles), len(tiles[0])
    lines, length = (cols, rows) if action in (UP, DOWN) else (rows, cols)
    for line in range(lines):
        cells = [cell_in_line(action, line, step, rows, cols) for step in range(length)]
        target, mergeable = -1, 0
        for row, col in cells:
            if value := tiles[row][col]:
                target, mergeable = (target, 0) if value == mergeable else (target + 1, value)
                to_row, to_col = cells[target]
                yield row + (to_row - row) * fraction, col + (to_col - col) * fraction, value
