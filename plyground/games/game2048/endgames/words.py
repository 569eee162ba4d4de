"""Sliding, turning and reading a board that is packed in one word."""

import functools

import numpy as np

from plyground.core.game import Array
from plyground.games.game2048.nibbles import ONES, spread, swap_bits, transpose
from plyground.games.game2048.rules import slide_line
from plyground.jit import Compiled, inline, jit
from plyground.jit.bits import extract, swap_bytes

#: A large tile that never merges.
LOCK = 15
#: From this code up, a merge makes a tile that `Ranks` must code afresh.
LARGE_MERGE = 9
SYMMETRIES = 8
_RIGHT, _MERGES_LARGE = 16, 32


@jit
@inline
def code_at(word: int, cell: int) -> int:
    return word >> 4 * cell & 15


@jit
@inline
def empty_cells(word: int) -> int:
    """The lowest bit of each empty cell."""
    filled = word | word >> 2
    return ~(filled | filled >> 1) & ONES


@jit
@inline
def turned(word: int, symmetry: int) -> int:
    """Bit 0 mirrors left and right, bit 1 top and bottom, and then bit 2 transposes."""
    if symmetry & 1:
        word = swap_bits(swap_bits(word, 0x0F0F0F0F0F0F0F0F, 4), 0x00FF00FF00FF00FF, 8)
    if symmetry & 2:
        word = swap_bits(swap_bits(word, 0x0000FFFF0000FFFF, 16), 0x00000000FFFFFFFF, 32)
    return transpose(word) if symmetry & 4 else word


@jit
@inline
def turned_action(action: int, symmetry: int) -> int:
    """The action that does on the turned board what `action` does on the board."""
    if symmetry & (1 if action & 1 else 2):
        action ^= 2
    return 3 - action if symmetry & 4 else action


@jit
def _slid_row(line: int) -> tuple[int, int]:
    """A row slid to its low end, and the points. Each lock is first made unlike any other."""
    for cell in range(4):
        line += (line >> 8 * cell & 0xFF == LOCK) * (cell + 1) << 8 * cell + 4
    return slide_line(line)


class _Rows(Compiled):
    def __init__(self) -> None:
        self.entries = np.zeros(1 << 16, np.int64)

    def fill(self) -> None:
        for row in range(1 << 16):
            line = spread(row)
            left, right = _slid_row(line)[0], _slid_row(swap_bytes(line) >> 32)[0]
            entry = extract(left, 0x0F0F0F0F)
            entry |= extract(swap_bytes(right) >> 32, 0x0F0F0F0F) << _RIGHT
            self.entries[row] = entry | (slide_line(line)[1] >= 2 << LARGE_MERGE) << _MERGES_LARGE


@functools.cache
def _rows() -> Array:
    rows = _Rows()
    rows.fill()
    return rows.entries


class Slides(Compiled):
    def __init__(self) -> None:
        self.rows = _rows()

    @inline
    def of(self, word: int) -> tuple[tuple[int, int, int, int], bool]:
        """The board after each action, and whether any of them may merge large tiles."""
        flipped, up, right, down, left, flags = transpose(word), 0, 0, 0, 0, 0
        for shift in range(0, 64, 16):
            row, col = self.rows[word >> shift & 0xFFFF], self.rows[flipped >> shift & 0xFFFF]
            left |= (row & 0xFFFF) << shift
            right |= (row >> _RIGHT & 0xFFFF) << shift
            up |= (col & 0xFFFF) << shift
            down |= (col >> _RIGHT & 0xFFFF) << shift
            flags |= row | col
        return (transpose(up), right, transpose(down), left), flags >> _MERGES_LARGE != 0
