"""Lets a depth-first search use an evaluator that wants its positions in batches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.clock import Clock
from plyground.core.evaluator import Evaluator, copy_units
from plyground.jit import inline, python_only
from plyground.util.errors import PlygroundError

_CAPACITY = 1 << 21


class LeafTape(Evaluator):
    """The search runs twice: once to record its distinct leaves, and once to read their values.

    That works for a search whose path does not depend on the values, such as expectimax.
    """

    def __init__(self, source: Evaluator) -> None:
        super().__init__(source.game)
        copy_units(source, self)
        self.informed = source.informed
        self.python = {"source": source}  # In a mapping, where compiled code does not look.
        #: One row more than the capacity, which only a tape that overflows reaches.
        self.leaves = Batch(source.game, _CAPACITY + 1)
        self.batch = Batch(source.game, NETWORK_ROWS)
        #: A hash table of rows. A slot is taken only if its row is on the tape and has that slot
        #: as its origin, so shortening the tape is all that it takes to forget leaves.
        self.rows = np.zeros(1 << _CAPACITY.bit_length(), np.int32)

    @inline
    def value(self, state: Any, player: int) -> float:
        leaves, last = self.leaves, len(self.rows) - 1
        slot = leaves.states.hash(state) & last
        row: Any = np.int64(self.rows[slot])
        while row < leaves.size[0] and leaves.origins[row] == slot:
            if leaves.players[row] == player and leaves.states.holds(row, state):
                return float(leaves.values[row])
            slot = (slot + 1) & last
            row = np.int64(self.rows[slot])
        if leaves.size[0] < leaves.capacity:
            self.rows[slot] = leaves.add(state, player, slot)
        return 0.0

    def fill_batch(self, first: int, last: int) -> None:
        self.batch.size[0] = 0
        for row in range(first, last):
            self.batch.add(self.leaves.states.get(row), self.leaves.players[row], row)

    @python_only
    def play(
        self, walk: Callable[[int], bool], count: int, clock: Clock, must_finish: bool
    ) -> bool:
        """Run `count` searches with true values. Like `walk`, returns whether there was time."""
        first, size = 0, self.leaves.size
        while first < count:
            size[0], end, recorded = 0, first, 0
            while end < count:  # As many searches as the tape can hold are valued together.
                if not walk(end):
                    return False
                if size[0] > _CAPACITY:
                    break
                end, recorded = end + 1, int(size[0])
            if end == first:
                raise PlygroundError(
                    f"This search has over {_CAPACITY:,} distinct leaves, which is the limit with "
                    "a network or a function as its value. Lower depth or raise cutoff."
                )
            size[0], valued = recorded, 0
            for rows in clock.batches(recorded, NETWORK_ROWS, must_finish):
                self.fill_batch(valued, valued + rows)
                self.python["source"].evaluate_batch(self.batch)
                self.leaves.values[valued : valued + rows] = self.batch.values[:rows]
                valued += rows
            if valued < recorded or not all(map(walk, range(first, end))):
                return False
            first = end
        return True
