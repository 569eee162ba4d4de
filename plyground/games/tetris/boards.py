"""Reading a board as a user writes it."""

import re
from typing import Any

import numpy as np

from plyground.games.tetris.pieces import PIECE_NAMES, Cells
from plyground.util.errors import PlygroundError, brief

_EMPTY, _FILLED = (0, "0", ".", "-", "_"), (1, "1", "#", "X", *PIECE_NAMES)


def parse_cells(board: Any, width: int, height: int) -> Cells:
    """Rows of 0 and 1, or of text such as "##..", top row first. The last rests on the floor."""
    if isinstance(board, str):
        board = [line for line in board.splitlines() if line.strip()]
    rows = _as_list(board, "board")
    if len(rows) > height:
        raise PlygroundError(f"The board has {len(rows)} rows, and this game's height is {height}.")
    cells = np.zeros((len(rows), width), np.bool_)
    for index, given in enumerate(rows):
        place = f"Row {index + 1} of the board"
        is_text = isinstance(given, str)
        row = list(re.sub(r"[\s,;|]", "", given).upper()) if is_text else _as_list(given, place)
        if len(row) != width:
            raise PlygroundError(f"{place} has {len(row)} cells, and this game's width is {width}.")
        for column, cell in enumerate(row):
            if not np.isscalar(cell) or cell not in _EMPTY + _FILLED:
                raise PlygroundError(
                    f"{place} has {brief(cell)} in column {column + 1}. "
                    "A cell is 0 or . if empty, and 1 or # if filled."
                )
            cells[index, column] = cell in _FILLED
    check_no_full_row(cells)
    return cells


def check_no_full_row(cells: Cells) -> None:
    if (full := cells.all(axis=1)).any():
        raise PlygroundError(
            f"Row {full.argmax() + 1} of the board is full, so it would have been cleared."
        )


def _as_list(items: Any, what: str) -> list[Any]:
    items = items.tolist() if isinstance(items, np.ndarray) else items
    if not isinstance(items, list | tuple):
        raise PlygroundError(f"{what} must be a list or text, not {brief(items)}.")
    return list(items)
