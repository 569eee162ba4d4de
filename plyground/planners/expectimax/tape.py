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
    """The search runs twice: once to record its leaves, and once to read back their values.

    That works for a search whose path does not depend on the values, such as expectimax.
    """

    def __init__(self, source: Evaluator) -> None:
        super().__init__(source.game)
        copy_units(source, self)
        self.informed = source.informed
        self.python = {"source": source}  # In a mapping, where compiled code does not look.
        self.leaves = Batch(source.game, _CAPACITY)
        self.batch = Batch(source.game, NETWORK_ROWS)
        self.position = np.zeros(1, np.int64)

    @inline
    def value(self, state: Any, player: int) -> float:
        position = min(self.position[0], self.leaves.capacity - 1)
        self.position[0] += 1
        self.leaves.states.put(position, state)
        self.leaves.players[position] = player
        return float(self.leaves.values[position])

    def fill_batch(self, first: int, last: int) -> None:
        self.batch.size[0] = 0
        for row in range(first, last):
            self.batch.add(self.leaves.states.get(row), self.leaves.players[row], row)

    @python_only
    def play(
        self, walk: Callable[[int], bool], count: int, clock: Clock, must_finish: bool
    ) -> bool:
        """Run `count` searches with true values. Like `walk`, returns whether there was time."""
        first = 0
        while first < count:
            self.position[0], end, recorded = 0, first, 0
            while end < count:  # As many searches as the tape can hold are valued together.
                if not walk(end):
                    return False
                if self.position[0] > _CAPACITY:
                    break
                end, recorded = end + 1, int(self.position[0])
            if end == first:
                raise PlygroundError(
                    f"This search has {self.position[0]:,} leaves, and with a network or a function"
                    f" as its value the limit is {_CAPACITY:,}. Lower depth or raise cutoff."
                )
            self.position[0] = valued = 0
            for rows in clock.batches(recorded, NETWORK_ROWS, must_finish):
                self.fill_batch(valued, valued + rows)
                self.python["source"].evaluate_batch(self.batch)
                self.leaves.values[valued : valued + rows] = self.batch.values[:rows]
                valued += rows
            if valued < recorded or not all(map(walk, range(first, end))):
                return False
            first = end
        return True
