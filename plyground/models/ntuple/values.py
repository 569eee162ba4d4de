"""Reading an n-tuple network's weights for a board, in compiled code."""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.envs.game2048 import Game2048
from plyground.envs.game2048.nibbles import ONES, swap_bits
from plyground.envs.game2048.rules import Board
from plyground.jit import Fixed, inline, jit
from plyground.jit.bits import bit_length, extract, shift_right, swap_bytes
from plyground.jit.memory import load_row, prefetch, store_row, tail
from plyground.models.model import ModelInfo, ModelValues

#: The exponents of 2 and 4, which spawn, so that downgrading must leave them alone.
_SPAWNED = 0b111
_EIGHT_WORDS = (0,) * 8


class NTupleValues(ModelValues):
    """A feature is one tuple in one symmetry. Tiles above 32768 are read as 32768."""

    game: Game2048

    def __init__(
        self,
        game: Game2048,
        info: ModelInfo,
        weights: Array,
        *,
        tuples: list[list[int]],
        symmetries: list[Array],
        stages: list[int],
        downgrade_tile: int,
    ) -> None:
        super().__init__(game, info)
        self.weights = weights.reshape(-1)
        self.stage_size = weights.shape[1]
        self.stages = np.array(stages, np.int64)
        self.later_stages = Fixed(len(stages))
        self.downgrade_tile = downgrade_tile
        self.table_starts = np.cumsum([0] + [16 ** len(cells) for cells in tuples[:-1]])
        self.lengths = np.array([len(cells) for cells in tuples])
        self.tables = Fixed(len(tuples))
        self.features = Fixed(len(tuples) * len(symmetries))
        # Each tuple's (row, col) pairs in each symmetry.
        self.places = np.zeros((len(tuples), len(symmetries), self.lengths.max(), 2), np.int64)
        for table, cells in enumerate(tuples):
            for view, source in enumerate(symmetries):
                self.places[table, view, : len(cells)].T[:] = divmod(source[cells], game.cols)

    @inline
    def stage_start(self, state: Board) -> int:
        start = 0
        for stage in range(self.later_stages):
            if self.game.tiles_present(state) >= self.stages[stage]:
                start += self.stage_size
        return start

    @inline
    def entry(self, state: Board, table: int, view: int) -> int:
        entry, length = 0, self.lengths[table]
        for digit in range(length):
            row, col = self.places[table, view, digit, 0], self.places[table, view, digit, 1]
            exponent = min(self.game.exponent(state, row, col), 15)
            entry |= (exponent & 3) << 2 * digit | (exponent >> 2) << 2 * (length + digit)
        return int(self.table_starts[table] + entry)

    def value(self, state: Board, player: int) -> float:
        start, total = self.stage_start(state), 0.0
        for table in range(self.tables):
            for view in range(self.places.shape[1]):
                total += self.weights[start + self.entry(state, table, view)]
        return total

    # For learning, `value` in two halves, so that the weights can load in between.

    def locate(self, state: Board, place: Array) -> None:
        """Note in `place`, of `features + 1` words, where this board's weights are."""
        start, views = self.stage_start(state), self.places.shape[1]
        for table in range(self.tables):
            for view in range(views):
                place[table * views + view] = start + self.entry(state, table, view)
                prefetch(self.weights, place[table * views + view])

    def value_at(self, place: Array) -> float:
        return self.sum_at(place)

    def write_indices(self, place: Array, out: Array) -> None:
        """Where in `weights` each feature is."""
        for feature in range(self.features):
            out[feature] = place[feature]

    @inline
    def sum_at(self, indices: Array) -> float:
        weights = self.weights
        a = b = c = d = np.float32(0)  # Four sums, so that no addition waits for the last.
        for feature in range(self.features >> 2):
            a += weights[indices[np.uint64(4 * feature)]]
            b += weights[indices[np.uint64(4 * feature + 1)]]
            c += weights[indices[np.uint64(4 * feature + 2)]]
            d += weights[indices[np.uint64(4 * feature + 3)]]
        return float((a + b) + (c + d))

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


class BitboardNTupleValues(NTupleValues):
    """The same values on the 4×4 engine, where one instruction gathers a tuple's cells."""

    def __init__(self, *arguments: Any, tuples: list[list[int]], **keywords: Any) -> None:
        super().__init__(*arguments, tuples=tuples, **keywords)
        masks = [sum((3 | 3 << 32) << 2 * cell for cell in cells) for cells in tuples]
        self.masks = np.array(masks, np.uint64).view(np.int64)

    @inline
    def value(self, state: Board, player: int) -> float:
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
    def value_at(self, place: Array) -> float:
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
