"""Lets a depth-first search use an evaluator that wants its positions in batches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plyground.envs.evaluator import Evaluator, copy_units
from plyground.envs.states import make_states
from plyground.errors import PlygroundError
from plyground.jit import inline, python_only

_CAPACITY = 1 << 21
_BATCH = 4096


class LeafTape(Evaluator):
    """The search runs twice: once to record its leaves, and once to read back their values.

    That works for a search whose path does not depend on the values, such as expectimax.
    """

    def __init__(self, source: Evaluator) -> None:
        super().__init__(source.game)
        copy_units(source, self)
        self.informed = source.informed
        self.python = {"source": source}  # In a mapping, where compiled code does not look.
        self.leaves = make_states(source.game, _CAPACITY)
        self.leaf_values = np.zeros(_CAPACITY)
        self.batch = make_states(source.game, _BATCH)
        self.position = np.zeros(1, np.int64)

    @inline
    def value(self, state: Any, player: int) -> float:
        position = min(self.position[0], _CAPACITY - 1)
        self.position[0] += 1
        self.leaves.put(position, state)
        return float(self.leaf_values[position])

    def fill_batch(self, first: int, count: int) -> None:
        for index in range(count):
            self.batch.put(index, self.leaves.get(first + index))

    @python_only
    def play(self, walk: Callable[[], bool], player: int, expired: Callable[[], bool]) -> bool:
        """Run `walk` with true values. Like it, returns whether it finished in time."""
        self.position[0] = 0
        if not walk():
            return False
        if (recorded := int(self.position[0])) > _CAPACITY:
            raise PlygroundError(
                f"This search has {recorded:,} leaves, and with a network or a function as its "
                f"value the limit is {_CAPACITY:,}. Lower depth or raise cutoff."
            )
        for first in range(0, recorded, _BATCH):
            if first and expired():
                return False
            count = min(_BATCH, recorded - first)
            self.fill_batch(first, count)
            self.python["source"].values(self.batch, count, player, self.leaf_values[first:])
        self.position[0] = 0
        return walk()
