"""A fixed-size memory of the values of positions that a search reaches more than once."""

from typing import Any

import numpy as np

from plyground.envs.game import AnyGame
from plyground.envs.states import make_states
from plyground.jit import Compiled, inline

_SLOTS = 1 << 17
_ENTRY = np.dtype([("search", "i4"), ("depth", "i4"), ("value", "f8")])


class Transpositions(Compiled):
    """An entry answers only for the same state and depth, so it never changes a result."""

    def __init__(self, game: AnyGame) -> None:
        self.states = make_states(game, _SLOTS)
        self.entries = np.zeros(_SLOTS, _ENTRY)
        self.search = np.zeros(1, np.int32)

    def clear(self) -> None:
        self.search[0] += 1

    @inline
    def slot(self, state: Any, depth: int) -> int:
        return (self.states.hash(state) ^ depth) & (_SLOTS - 1)

    @inline
    def find(self, state: Any, depth: int) -> tuple[bool, float]:
        slot = self.slot(state, depth)
        entry = self.entries[slot]
        is_current = entry["search"] == self.search[0] and entry["depth"] == depth
        return is_current and self.states.get(slot) == state, entry["value"]

    @inline
    def store(self, state: Any, depth: int, value: float) -> None:
        slot = self.slot(state, depth)
        entry = self.entries[slot]
        entry["search"], entry["depth"], entry["value"] = self.search[0], depth, value
        self.states.put(slot, state)
