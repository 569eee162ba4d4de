"""Checking the sizes, boards and observations that users bring."""

import re
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.util.errors import PlygroundError, brief, check_int

Board = tuple[int, ...]

MAX_SIDE = 8
#: Large boards stop here. Passing it from an accepted board takes a billion moves.
MAX_EXPONENT = 31


def parse_size(size: Any) -> tuple[int, int]:
    """Rows and columns from 4, (2, 3) or "2x3"."""
    if isinstance(size, str) and re.fullmatch(r"[0-9]{1,4}([xX×][0-9]{1,4})?", size):
        sides = [int(side) for side in re.split("[xX×]", size)]
        size = sides[0], sides[-1]
    pair = tuple(size) if isinstance(size, tuple | list) else (size, size)
    if len(pair) != 2:
        raise PlygroundError(f"size must be one number or (rows, cols), not {brief(size)}.")
    rows, cols = (check_int("Each side of size", side, 2, MAX_SIDE) for side in pair)
    return rows, cols


def top_exponent(cells: int) -> int:
    """The largest tile that a board can come to hold, as a power of two."""
    return min(cells + 1, MAX_EXPONENT)


def tile_exponent(name: str, tile: Any, low: int, top: int) -> int:
    value = check_int(name, tile, low, 2**top)
    if value == 1 or value & (value - 1):
        raise PlygroundError(f"{name} must be a power of two (2, 4, 8, ...), not {value}.")
    return max(value.bit_length() - 1, 0)


def exponents_of_tiles(board: Any, shape: tuple[int, int]) -> Array:
    """Rows of tile values, with 0 for an empty cell, as exponents."""
    try:
        rows = [list(row) for row in (board.tolist() if isinstance(board, np.ndarray) else board)]
    except TypeError:
        raise PlygroundError(f"A board is rows of tile values, not {brief(board)}.") from None
    if len(rows) != shape[0]:
        raise PlygroundError(f"The board has {len(rows)} rows, but the game has {shape[0]}.")
    exponents = np.zeros(shape, np.uint8)
    for row, tiles in enumerate(rows):
        if len(tiles) != shape[1]:
            raise PlygroundError(
                f"Row {row + 1} has {len(tiles)} cells, but the game has {shape[1]} columns."
            )
        for col, tile in enumerate(tiles):
            place = f"The tile in row {row + 1}, column {col + 1}"
            exponents[row, col] = tile_exponent(place, tile, 0, top_exponent(exponents.size))
    total = sum(1 << exponent for exponent in exponents.ravel().tolist() if exponent)
    limit = 2 ** min(exponents.size + 2, MAX_EXPONENT)
    if total >= limit:
        raise PlygroundError(
            f"The tiles add up to {total:,}; on this board the sum must be below {limit:,}."
        )
    return exponents


def exponents_of_observation(observation: Array, shape: tuple[int, int]) -> Array:
    """The exponents in an observation of either kind."""
    if observation.ndim == 3:
        exponents = observation.argmax(axis=0)
        if np.count_nonzero(observation) != exponents.size or (observation.max(axis=0) != 1).any():
            raise PlygroundError("A one-hot observation needs exactly one 1 for each cell.")
        return np.asarray(exponents, np.uint8)
    top = top_exponent(shape[0] * shape[1])
    whole = observation.dtype.kind in "iu" or (observation == np.round(observation)).all()
    if not (whole and observation.min() >= 0 and observation.max() <= top):
        raise PlygroundError(
            f"An observation holds exponents from 0 to {top} (1 for a 2, 11 for 2048), "
            f"not {brief(observation.tolist())}."
        )
    return np.array(observation, np.uint8, order="C")
