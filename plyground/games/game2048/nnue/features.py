"""A 4×4 board as the network's inputs: which rows of its first layer to add up.

The board's large tiles are coded by rank, and it is turned so that they lie towards one corner.
Then each row, column and 2×2 block picks a row from a table of its own, and the stage picks one.
"""

from typing import Any

import numpy as np

from plyground.games.game2048.boards import Board
from plyground.games.game2048.endgames.ranks import FIRST_RANK
from plyground.games.game2048.endgames.words import SYMMETRIES, code_at, empty_cells, turned
from plyground.games.game2048.nibbles import ONES
from plyground.jit import inline, jit
from plyground.jit.bits import deposit, extract, popcount, shift_right, signed
from plyground.jit.vectors import from_items, items, mask_bits, reinterpret, select

#: Cells in hexadecimal, row by row.
PATTERNS = "0123 4567 89ab cdef 048c 159d 26ae 37bf 0145 1256 2367 4589 569a 67ab 89cd 9ade abef"
_MASKS = tuple(signed(sum(15 << 4 * int(cell, 16) for cell in one)) for one in PATTERNS.split())
#: With a gap, so that the tables' like rows do not all fall in one set of the processor's cache.
TABLE_ROWS = 16**4 + 37
#: A stage says which of the tiles from 128 to 8192 are there, and how many kinds above, up to 3.
FIRST_STAGE, STAGES = len(_MASKS) * TABLE_ROWS, 512
ROWS, INPUTS = FIRST_STAGE + STAGES, len(_MASKS) + 1

_LEAST_STAGED, _STAGE_BITS, _LARGEST = 7, 7, 17
_LOW_NIBBLES, _SIGN = 0x0F0F0F0F0F0F0F0F, -1 << 63
#: How far each cell is left of the centre, times 2**32, plus how far it is above, in half cells.
_LEVERS = tuple((3 - 2 * col << 32) + 3 - 2 * row for row in range(4) for col in range(4))


@jit
@inline
def write_inputs(board: Board, out: Any, first: int) -> None:
    word, stage = _ranked(board)
    _write_rows(upright(word), stage, out, first)


@jit
@inline
def write_coded_inputs(word: int, present: int, out: Any, first: int) -> None:
    """The same for a board that `Ranks` has coded and `upright` has turned."""
    for exponent in range(_LEAST_STAGED, FIRST_RANK):
        present |= (empty_cells(word ^ exponent * ONES) != 0) << exponent
    _write_rows(word, _stage(present >> _LEAST_STAGED), out, first)


@jit
@inline
def read_inputs(inputs: Any, first: int) -> tuple[int, int]:
    """The codes of a board's top two rows, and a bit for each of its exponents from 128's up.

    Of the tiles above 8192 only the number is known, so their bits are the next ones.
    """
    stage = inputs[first + INPUTS - 1] - FIRST_STAGE
    above = (1 << (stage >> _STAGE_BITS)) - 1
    present = (above << _STAGE_BITS | stage & (1 << _STAGE_BITS) - 1) << _LEAST_STAGED
    return inputs[first] | inputs[first + 1] - TABLE_ROWS << 16, present


@jit
@inline
def _write_rows(word: int, stage: int, out: Any, first: int) -> None:
    for pattern in range(INPUTS - 1):
        out[first + pattern] = pattern * TABLE_ROWS + extract(word, _MASKS[pattern])
    out[first + INPUTS - 1] = FIRST_STAGE + stage


@jit
@inline
def _ranked(board: Board) -> tuple[int, int]:
    """The board as a word in which the largest tile from 1024 up is 15, the next 14, and so on.

    So what is learned below 4096 serves below 32768 too. It also returns the stage.
    """
    low, fifth = board[0], board[1] & ONES
    halves = _as_bytes(low, fifth), _as_bytes(shift_right(low, 32), shift_right(fifth, 32))
    codes = exponents = reinterpret(from_items(halves), np.uint8)
    present, rank = 0, 15
    for exponent in range(_LARGEST, _LEAST_STAGED - 1, -1):
        is_present = mask_bits(exponents == exponent) != 0
        present = 2 * present + is_present
        if exponent >= FIRST_RANK:
            codes = select(exponents == exponent, max(rank, FIRST_RANK), codes)
            rank -= is_present
    top, bottom = items(reinterpret(codes, np.int64))
    return extract(top, _LOW_NIBBLES) | extract(bottom, _LOW_NIBBLES) << 32, _stage(present)


@jit
@inline
def _stage(present: int) -> int:
    """From a bit for each kind of tile on the board, of which the lowest is 128's."""
    above = min(popcount(present >> _STAGE_BITS), 3)
    return above << _STAGE_BITS | present & (1 << _STAGE_BITS) - 1


@jit
@inline
def _as_bytes(low: int, fifth: int) -> int:
    return deposit(low, _LOW_NIBBLES) | deposit(fifth, _LOW_NIBBLES) << 4


@jit
@inline
def upright(word: int) -> int:
    """The symmetry whose centre of mass is at the top left, and nearer the top than the left."""
    moments = 0
    for cell in range(16):
        moments += _LEVERS[cell] << code_at(word, cell)
    left = moments + (1 << 31) >> 32
    up = moments - (left << 32)
    if left == 0 or up == 0 or abs(left) == abs(up):
        return _settle_tie(word)
    return turned(word, (left < 0) + 2 * (up < 0) + 4 * (abs(left) > abs(up)))


@jit
def _settle_tie(word: int) -> int:
    """The same one of the eight for them all: that with the largest codes in its first cells."""
    largest = word ^ _SIGN
    for symmetry in range(1, SYMMETRIES):
        largest = max(largest, turned(word, symmetry) ^ _SIGN)
    return turned(largest ^ _SIGN, 3)
