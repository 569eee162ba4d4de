"""How an n-tuple network reads a 2048 board. See `models.ntuple.values.TupleReader`.

From its lowest bit, a table's index has the low two bits of each cell's exponent, in the order of
the cells, and then their high two bits. Similar boards so share cache lines and pages, which makes
learning a third faster than with a digit for each cell.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.core.symmetry import symmetries
from plyground.games.game2048.boards import Board
from plyground.games.game2048.nibbles import ONES, swap_bits
from plyground.jit import Compiled, Fixed, inline, jit, python_only
from plyground.jit.bits import bit_length, extract, shift_right, swap_bytes
from plyground.jit.memory import load_row, prefetch, store_row, tail

#: Published sets for the 4×4 board. Cells are hexadecimal, row by row.
_SETS = {
    "5x4": "0123 4567 0145 1256 569a",
    "4x5": "01234 45678 01245 45689",
    "4x6": "012345 456789 012456 45689a",
    "8x6": "012456 456789 012345 234569 01259a 345678 134567 01489a",
}
#: The exponents of 2 and 4, which spawn, so that downgrading must leave them alone.
_SPAWNED = 0b111
_EIGHT_WORDS = (0,) * 8


class TileReader(Compiled):
    """Tiles above 32768 are read as 32768."""

    def __init__(
        self, game: Any, weights: Array, tuples: list[list[int]], stages: Array, downgrade_tile: int
    ) -> None:
        views = [view.ravel() for view in symmetries(game.rows, game.cols)]
        self.game = game
        self.weights = weights
        self.stage_size = len(weights) // (len(stages) + 1)
        self.stages = stages
        self.later_stages = Fixed(len(stages))
        self.downgrade_tile = downgrade_tile
        self.table_starts = np.cumsum([0] + [16 ** len(cells) for cells in tuples[:-1]])
        self.lengths = np.array([len(cells) for cells in tuples])
        self.tables = Fixed(len(tuples))
        self.features = Fixed(len(tuples) * len(views))
        # Each tuple's (row, col) pairs in each symmetry.
        self.cells = np.zeros((len(tuples), len(views), self.lengths.max(), 2), np.int64)
        for table, cells in enumerate(tuples):
            for view, source in enumerate(views):
                self.cells[table, view, : len(cells)].T[:] = divmod(
                    source[sorted(cells)], game.cols
                )

    @staticmethod
    def named_sets(shape: tuple[int, int]) -> Mapping[str, str]:
        # The 2×2 blocks lie inside the larger tuples, but learn far sooner (Jaśkowski, 2016).
        return _SETS | ({"auto": f"{_SETS['4x6']} 0145 1256"} if shape == (4, 4) else {})

    @inline
    def milestone(self, state: Board) -> int:
        return int(self.game.tiles_present(state))

    @inline
    def stage_start(self, state: Board) -> int:
        start = 0
        for stage in range(self.later_stages):
            if self.milestone(state) >= self.stages[stage]:
                start += self.stage_size
        return start

    @inline
    def entry(self, state: Board, table: int, view: int) -> int:
        entry, length = 0, self.lengths[table]
        for digit in range(length):
            row, col = self.cells[table, view, digit, 0], self.cells[table, view, digit, 1]
            exponent = min(self.game.exponent(state, row, col), 15)
            entry |= (exponent & 3) << 2 * digit | (exponent >> 2) << 2 * (length + digit)
        return int(self.table_starts[table] + entry)

    def total(self, state: Board) -> float:
        start, total = self.stage_start(state), 0.0
        for table in range(self.tables):
            for view in range(self.cells.shape[1]):
                total += self.weights[start + self.entry(state, table, view)]
        return total

    @python_only
    def new_places(self, count: int) -> Array:
        return np.zeros((count, self.features + 1), np.int64)

    def locate(self, state: Board, place: Array) -> None:
        start, views = self.stage_start(state), self.cells.shape[1]
        for table in range(self.tables):
            for view in range(views):
                place[table * views + view] = start + self.entry(state, table, view)
                prefetch(self.weights, place[table * views + view])

    @inline
    def is_final(self, place: Array) -> bool:
        return False  # A tile spawns after every move.

    def total_at(self, place: Array) -> float:
        weights = self.weights
        a = b = c = d = np.float32(0)  # A board has four or eight symmetries.
        for feature in range(0, self.features, 4):
            a += weights[place[feature]]
            b += weights[place[feature + 1]]
            c += weights[place[feature + 2]]
            d += weights[place[feature + 3]]
        return float((a + b) + (c + d))

    def write_indices(self, place: Array, out: Array) -> None:
        for feature in range(self.features):
            out[feature] = place[feature]

    def familiar(self, state: Board) -> Board:
        """Tile downgrading (Guei et al., 2021): halve the tiles above the largest missing one.

        Equal tiles stay equal and different ones different, so the same moves are legal.
        """
        game = self.game
        while 0 < self.downgrade_tile <= game.tiles_present(state):
            present = game.tiles_present(state)
            missing = ~present & ~_SPAWNED & ((1 << bit_length(present)) - 1)
            if not missing:
                break
            for row in range(game.rows):
                for col in range(game.cols):
                    exponent = game.exponent(state, row, col)
                    if exponent >= bit_length(missing):
                        state = game.with_exponent(state, row, col, exponent - 1)
        return state


class BitboardTileReader(TileReader):
    """The same weights on the 4×4 engine, where one instruction gathers a tuple's cells."""

    def __init__(self, game: Any, weights: Array, tuples: list[list[int]], *rest: Any) -> None:
        super().__init__(game, weights, tuples, *rest)
        masks = [sum((3 | 3 << 32) << 2 * cell for cell in cells) for cells in tuples]
        self.masks = np.array(masks, np.uint64).view(np.int64)

    @inline
    def total(self, state: Board) -> float:
        return self.add_up(_views(state), self.stage_start(state))

    @inline
    def add_up(self, views: tuple[int, ...], start: int) -> float:
        total = 0.0
        for table in range(self.tables):
            weights, mask = tail(self.weights, start + self.table_starts[table]), self.masks[table]
            partial = weights[extract(views[0], mask)]
            for view in views[1:]:
                partial += weights[extract(view, mask)]
            total += float(partial)
        return total

    @inline
    def locate(self, state: Board, place: Array) -> None:
        """A place is the eight views and the stage: gathering again is cheaper than storing."""
        views, start = _views(state), self.stage_start(state)
        store_row(place, 0, views, views)
        place[8] = start
        for table in range(self.tables):
            weights, mask = tail(self.weights, start + self.table_starts[table]), self.masks[table]
            for view in views:
                prefetch(weights, extract(view, mask))

    @inline
    def total_at(self, place: Array) -> float:
        return self.add_up(load_row(place, 0, _EIGHT_WORDS), place[8])

    @inline
    def write_indices(self, place: Array, out: Array) -> None:
        views, start = load_row(place, 0, _EIGHT_WORDS), place[8]
        for table in range(self.tables):
            first, mask = start + self.table_starts[table], self.masks[table]
            for view in range(8):
                out[np.uint64(8 * table + view)] = first + extract(views[view], mask)


@jit
@inline
def _views(state: Board) -> tuple[int, ...]:
    """The board's eight symmetries, each as its cells' low two bits and then their high two."""
    fifth_bits = state[1] & ONES
    pairs = fifth_bits | fifth_bits << 1
    clipped = state[0] | pairs | pairs << 2
    a = extract(clipped, 3 * ONES) | extract(clipped, ~(3 * ONES)) << 32
    b = swap_bits(swap_bits(a, 0x00CC00CC00CC00CC, 6), 0x0000F0F00000F0F0, 12)  # Transposed.
    c, d = _mirror(a), _mirror(b)
    return a, b, c, d, _flip(a), _flip(b), _flip(c), _flip(d)


@jit
@inline
def _mirror(view: int) -> int:
    return swap_bits(swap_bits(view, 3 * ONES, 2), 0x0F0F0F0F0F0F0F0F, 4)


@jit
@inline
def _flip(view: int) -> int:
    reversed_rows = swap_bytes(view)
    return reversed_rows << 32 | shift_right(reversed_rows, 32)
