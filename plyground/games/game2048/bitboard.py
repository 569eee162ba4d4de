"""The 4×4 engine: the same game as `Game2048`, by table look-ups on a 64-bit word.

A state is two words. The first holds the low four bits of each exponent, cell i in nibble i.
The second holds each exponent's fifth bit in the same place, and the number of tiles still to
spawn in bits 1 and 2. Four bits end at 32768, so larger tiles take the general rules.
"""

import functools
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, Array
from plyground.core.states import Moves
from plyground.games.game2048.nibbles import COLUMN, ONES, may_overflow, spread, transpose
from plyground.games.game2048.rules import DOWN, LEFT, RIGHT, UP, Board, Game2048, slide_line
from plyground.games.game2048.tuples import BitboardTileReader, TileReader
from plyground.jit import Compiled, inline, jit
from plyground.jit.bits import deposit, extract, swap_bytes

# A row's table entry: the row slid left, the row slid right, then these. Points come last, so
# that the four rows' entries can be or-ed for the flags and added for the points.
_MOVES_LEFT, _MOVES_RIGHT, _OVERFLOWS, _POINTS = 32, 33, 34, 40
_BYTES_LOW, _BYTES_ONES = 0x0F0F0F0F0F0F0F0F, 0x0101010101010101


class _RowTable(Compiled):
    def __init__(self) -> None:
        self.entries = np.zeros(1 << 16, np.int64)

    def fill(self) -> None:
        for row in range(1 << 16):
            line = spread(row)
            left, points = slide_line(line)
            right = swap_bytes(slide_line(swap_bytes(line) >> 32)[0]) >> 32
            entry = extract(left, 0x0F0F0F0F) | extract(right, 0x0F0F0F0F) << 16
            entry |= (left != line) << _MOVES_LEFT | (right != line) << _MOVES_RIGHT
            self.entries[row] = entry | (left & 0x10101010 != 0) << _OVERFLOWS | points << _POINTS


@functools.cache
def _row_table() -> Array:
    table = _RowTable()
    table.fill()
    return table.entries


@jit
@inline
def _join(entries: tuple[int, int, int, int], shift: int) -> int:
    """The board made of one field from each row's entry."""
    a, b, c, d = entries
    top = a >> shift & 0xFFFF | (b >> shift & 0xFFFF) << 16
    return top | (c >> shift & 0xFFFF) << 32 | (d >> shift & 0xFFFF) << 48


class Bitboard2048(Game2048):
    rows = cols = 4

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.table = _row_table()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"table": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, table=_row_table())

    def initial_state(self) -> Board:
        return 0, 2 << 1

    @inline
    def exponent(self, state: Board, row: int, col: int) -> int:
        shift = 16 * row + 4 * col
        return state[0] >> shift & 15 | (state[1] >> shift & 1) << 4

    @inline
    def with_exponent(self, state: Board, row: int, col: int, exponent: int) -> Board:
        shift = 16 * row + 4 * col
        low = state[0] & ~(15 << shift) | (exponent & 15) << shift
        return low, state[1] & ~(1 << shift) | (exponent >> 4) << shift

    @inline
    def pending(self, state: Board) -> int:
        return state[1] >> 1 & 3

    @inline
    def with_pending(self, state: Board, count: int) -> Board:
        return state[0], state[1] & ONES | count << 1

    @inline
    def is_well_formed(self, state: Board) -> bool:
        return 0 <= state[1] & ~ONES <= 2 << 1

    @inline
    def empty_cells(self, state: Board) -> int:
        filled = state[0] | state[0] >> 2
        return ~(filled | filled >> 1 | state[1]) & ONES

    @inline
    def spawn(self, state: Board, cell_bit: int, exponent: int) -> Board:
        return state[0] | cell_bit << (exponent - 1), state[1] - 2

    @inline
    def entries(self, word: int) -> tuple[int, int, int, int]:
        table = self.table
        return (
            table[word & 0xFFFF],
            table[word >> 16 & 0xFFFF],
            table[word >> 32 & 0xFFFF],
            table[word >> 48 & 0xFFFF],
        )

    @inline
    def legal_bits(self, state: Board) -> int:
        if state[1] & ONES:
            return self.scan_for_moves(state)
        a, b, c, d = self.entries(state[0])
        across = a | b | c | d
        a, b, c, d = self.entries(transpose(state[0]))
        along = a | b | c | d
        legal = (across >> _MOVES_LEFT & 1) << LEFT | (across >> _MOVES_RIGHT & 1) << RIGHT
        return legal | (along >> _MOVES_LEFT & 1) << UP | (along >> _MOVES_RIGHT & 1) << DOWN

    @inline
    def to_move(self, state: Board) -> int:
        if self.pending(state):
            return CHANCE
        # Testing for a merge even when there is a gap spares a branch that is hard to predict.
        low, fifth = state
        across = self.empty_cells((low ^ low >> 4, fifth ^ fifth >> 4)) & ~(COLUMN << 12)
        along = self.empty_cells((low ^ low >> 16, fifth ^ fifth >> 16)) << 16
        return 0 if low | fifth and self.empty_cells(state) | across | along else TERMINAL

    @inline
    def attempt(self, state: Board, action: int) -> tuple[bool, Board, float]:
        # Masks in place of branches: a random policy's actions cannot be predicted.
        vertical = (action & 1) - 1
        shift = 16 * ((action + 1) >> 1 & 1)  # Right and down use the second field.
        word = state[0] & ~vertical | transpose(state[0]) & vertical
        a, b, c, d = self.entries(word)
        if state[1] & ONES or (a | b | c | d) >> _OVERFLOWS & 1:
            exact, points = self.slide(state, action)
            legal = exact != state
            return legal, self.with_pending(exact, int(legal)), float(points)
        slid = _join((a, b, c, d), shift)
        legal = slid != word
        slid = slid & ~vertical | transpose(slid) & vertical
        return legal, (slid, int(legal) << 1), float((a + b + c + d) >> _POINTS)

    @inline
    def write_moves(self, state: Board, out: Moves, end: int) -> int:
        word, flipped = state[0], transpose(state[0])
        if state[1] & ONES or may_overflow(word):
            return self.write_exact_moves(state, out, end)
        rows, cols = self.entries(word), self.entries(flipped)
        across, along = float(sum(rows) >> _POINTS), float(sum(cols) >> _POINTS)
        for action, slid, points in (
            (UP, transpose(_join(cols, 0)), along),
            (RIGHT, _join(rows, 16), across),
            (DOWN, transpose(_join(cols, 16)), along),
            (LEFT, _join(rows, 0), across),
        ):
            out.put(end, action, (slid, 1 << 1), points)
            end += slid != word  # The next move overwrites an illegal one: no branch to predict.
        return end

    def write_exact_moves(self, state: Board, out: Moves, end: int) -> int:
        for action in range(4):
            legal, afterstate, points = self.attempt(state, action)
            out.put(end, action, afterstate, points)
            end += legal
        return end

    @inline
    def observe(self, state: Board, out: Array) -> None:
        flat = out.flat
        for half in range(2):
            low, fifth = state[0] >> 32 * half, (state[1] & ONES) >> 32 * half
            exponents = deposit(low, _BYTES_LOW) | deposit(fifth, _BYTES_LOW) << 4
            for byte in range(8):
                cell, exponent = 8 * half + byte, exponents >> 8 * byte & 0xFF
                if out.ndim == 3:
                    flat[16 * min(exponent, self.top_plane) + cell] = 1
                else:
                    flat[cell] = exponent

    read_cell_by_cell = Game2048.read_observation

    @inline
    def read_observation(self, observation: Array) -> Board:
        if observation.ndim != 3:
            return self.read_cell_by_cell(observation)
        items, low, fifth = observation.flat, 0, 0
        for half in range(2):
            exponents = 0
            for plane in range(1, self.top_shown + 1):
                marks = 0
                for byte in range(8):  # LLVM makes this one load.
                    item = np.int64(items[16 * plane + 8 * half + byte]).item()
                    marks |= (item & 0xFF) << 8 * byte
                exponents |= (marks & _BYTES_ONES) * plane
            low |= extract(exponents, _BYTES_LOW) << 32 * half
            fifth |= extract(exponents >> 4 & _BYTES_ONES, _BYTES_LOW) << 32 * half
        return low, fifth

    @inline
    def write_levels(self, state: Board, out: Array) -> None:
        """The grid's cells, in a third of the time that reading each takes."""
        for half in range(2):
            low, fifth = state[0] >> 32 * half, (state[1] & ONES) >> 32 * half
            exponents = deposit(low, _BYTES_LOW) | deposit(fifth, _BYTES_LOW) << 4
            for byte in range(8):
                out[8 * half + byte] = exponents >> 8 * byte & 0xFF

    @inline
    def statistic(self, state: Board) -> int:
        """The largest tile: from the top bit down, keep the cells that have it if any do."""
        cells, exponent = ONES, 0
        for plane in (state[1], state[0] >> 3, state[0] >> 2, state[0] >> 1, state[0]):
            having = cells & plane
            cells, exponent = having if having else cells, 2 * exponent + (having != 0)
        return 1 << exponent & ~1

    def tuple_reader(self) -> type[TileReader]:
        return BitboardTileReader
