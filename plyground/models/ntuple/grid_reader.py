"""How an n-tuple network reads any game that has a grid."""

from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, Array
from plyground.envs.cell_readers import cell_reader
from plyground.jit import Compiled, inline, jit, python_only
from plyground.jit.bits import lowest_bit
from plyground.jit.memory import prefetch
from plyground.jit.vectors import load, mask_bits, store
from plyground.models.ntuple.values import Sums

#: Turns 0 and 1 are the players'. In 2 and 3, chance moves before player 0 or 1 does.
TURNS = 4
#: The cells, or the features, that are worked on at once.
_BLOCK = 32
#: 2³² over the golden ratio. Its powers stand in for those of `levels` in a hashed table.
_HASH_RADIX = 0x9E3779B1


@jit
@inline
def turn_of(game: AnyGame, state: Any) -> int:
    """Which of the `TURNS` it is, or TERMINAL.

    Each turn has its own tables, so cells may be seen from either player's side.
    """
    mover = game.to_move(state)
    if mover != CHANCE:
        return mover
    for draw in range(8 * (game.players - 1)):
        state = game.sample(state, (0.5 + 0.618 * draw) % 1)
        mover = game.to_move(state)
        if mover != CHANCE:
            break
    return 2 + max(mover, 0)


def table_sizes(tuples: list[list[int]], levels: int, table_bits: int) -> list[int]:
    return [min(levels ** len(cells), 1 << table_bits) for cells in tuples]


class Indexer(Compiled):
    """From cells to the indices of their weights. It knows no game, so it always compiles.

    An index is a weighted sum of levels. The sums are kept from one call to the next, and only
    the cells that changed are added in: between two moves from one position, those are few.
    """

    def __init__(
        self,
        weights: Array,
        tuples: list[list[int]],
        cell_maps: Array,
        levels: int,
        table_bits: int,
    ) -> None:
        turns, cells = cell_maps.shape
        self.features = len(tuples) * turns
        self.width = width = -(-self.features // _BLOCK) * _BLOCK
        self.sums = Sums(weights, self.features, 0.0)
        self.multipliers = np.zeros((cells, width), np.uint32)
        self.shifts, self.starts, self.keys, self.indices = np.zeros((4, width), np.uint32)
        start = 0
        for table, size in enumerate(table_sizes(tuples, levels, table_bits)):
            own, length = slice(table * turns, (table + 1) * turns), len(tuples[table])
            is_hashed = size < levels**length
            for digit, cell in enumerate(tuples[table]):
                multiplier = pow(_HASH_RADIX, digit + 1, 1 << 32) if is_hashed else levels**digit
                self.multipliers[cell_maps[:, cell], np.r_[own]] = multiplier
            self.shifts[own], self.starts[own] = (32 - table_bits) * is_hashed, start
            start += size
        #: The cells to index next, and those that `keys` stands for.
        self.cells, self.known = np.zeros((2, -(-cells // _BLOCK) * _BLOCK), np.uint8)
        self.changed_rows, self.changes = np.zeros((2, cells), np.int64)

    @inline
    def note_changes(self) -> int:
        cells, known, count = self.cells, self.known, 0
        for first in range(0, len(cells), _BLOCK):
            now = load(cells, first, _BLOCK)
            changed = mask_bits(now != load(known, first, _BLOCK))
            while changed:
                cell = first + lowest_bit(changed)
                self.changed_rows[count] = cell * self.width
                self.changes[count] = np.int64(cells[cell]) - np.int64(known[cell])
                changed, count = changed & changed - 1, count + 1
            store(known, first, now)
        return count

    def write(self, start: int, out: Array) -> None:
        """Write the indices for `cells`, in the tables that begin at `start`."""
        count, rows, changes = self.note_changes(), self.changed_rows, self.changes
        for first in range(0, self.width, _BLOCK):
            keys = load(self.keys, first, _BLOCK)
            for change in range(count):
                keys += load(self.multipliers, rows[change] + first, _BLOCK) * changes[change]
            store(self.keys, first, keys)
            entries = keys >> load(self.shifts, first, _BLOCK)
            store(out, first, entries + load(self.starts, first, _BLOCK) + start)

    def total(self, start: int) -> float:
        self.write(start, self.indices)
        return self.sums.total(self.indices)

    def locate(self, start: int, out: Array) -> None:
        self.write(start, out)
        for feature in range(self.features):
            prefetch(self.sums.weights, out[feature])

    def copy(self, indices: Array, out: Array) -> None:
        for feature in range(self.features):
            out[feature] = indices[feature]


class GridReader(Compiled):
    """A `TupleReader` for one thread. A place is indices, and then whether the game is over."""

    def __init__(self, game: AnyGame, indexer: Indexer, turns: list[int], strict: bool) -> None:
        self.game = game
        self.cells = cell_reader(game, strict)
        self.indexer = indexer
        self.weights = indexer.sums.weights
        self.features = indexer.features
        # A turn with no tables takes the same player's others, or else the first.
        rows = [
            next((turns.index(like) for like in (turn, turn ^ 2) if like in turns), 0)
            for turn in range(TURNS)
        ]
        self.turn_starts = np.array(rows) * (len(self.weights) // len(turns))

    def total(self, state: Any) -> float:
        self.cells.write(state, self.indexer.cells)
        return self.indexer.total(self.turn_starts[max(turn_of(self.game, state), 0)])

    @python_only
    def new_places(self, count: int) -> Array:
        return np.zeros((count, self.indexer.width + _BLOCK), np.uint32)

    def locate(self, state: Any, place: Array) -> None:
        turn = turn_of(self.game, state)
        place[-1] = turn == TERMINAL
        if turn != TERMINAL:
            self.cells.write(state, self.indexer.cells)
            self.indexer.locate(self.turn_starts[turn], place)

    @inline
    def is_final(self, place: Array) -> bool:
        return bool(place[-1])

    @inline
    def total_at(self, place: Array) -> float:
        return self.indexer.sums.total(place)

    @inline
    def write_indices(self, place: Array, out: Array) -> None:
        self.indexer.copy(place, out)

    @inline
    def milestone(self, state: Any) -> int:
        return self.game.statistic(state)
