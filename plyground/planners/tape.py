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
        position = min(self.position[0], _CAPACITY - 1)
        self.position[0] += 1
        self.leaves.states.put(position, state)
        self.leaves.players[position] = player
        return float(self.leaves.values[position])

    def fill_batch(self, first: int, last: int) -> None:
        self.batch.size[0] = 0
        for row in range(first, last):
            self.batch.add(self.leaves.states.get(row), self.leaves.players[row], row)

    @python_only
    def play(self, walk: Callable[[], bool], clock: Clock, must_finish: bool) -> bool:
        """Run `walk` with true values. Like it, returns whether it finished in time."""
        self.position[0] = 0
        if not walk():
            return False
        if (recorded := int(self.position[0])) > _CAPACITY:
            raise PlygroundError(
                f"This search has {recorded:,} leaves, and with a network or a function as its "
                f"value the limit is {_CAPACITY:,}. Lower depth or raise cutoff."
            )
        first = 0
        for rows in clock.batches(recorded, NETWORK_ROWS, must_finish):
            self.fill_batch(first, first + rows)
            self.python["source"].evaluate_batch(self.batch)
            self.leaves.values[first : first + rows] = self.batch.values[:rows]
            first += rows
        self.position[0] = 0
        return first == recorded and walk()
