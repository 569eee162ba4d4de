"""Alpha-beta's transposition table: bounds on positions' values, and their best moves."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.states import make_states, state_bytes
from plyground.jit import Compiled, inline
from plyground.util.limits import check_memory

_ENTRY = np.dtype(
    [
        ("value", "f8"),
        ("search", "i4"),
        ("best", "i4"),
        ("depth", "i2"),
        ("at_least", "?"),  # The true value is at least `value`; with `at_most`, it is exact.
        ("at_most", "?"),
        ("is_guess", "?"),  # It rests on the evaluator, so a deeper search could change it.
    ],
    align=True,
)


class Bounds(Compiled):
    """A state has two slots: the first keeps the deeper search, and the second the latest."""

    def __init__(self, game: AnyGame, size: int) -> None:
        slots = 1 << max(1, size.bit_length() - 1)
        check_memory(f"A table of {slots:,} entries", slots * (state_bytes(game) + _ENTRY.itemsize))
        self.mask = slots - 2
        self.states = make_states(game, slots)
        self.entries = np.zeros(slots, _ENTRY)
        self.search = np.ones(1, np.int32)

    def clear(self) -> None:
        self.search[0] += 1

    @inline
    def find(self, state: Any) -> int:
        """The slot that holds this state, or -1."""
        first = self.states.hash(state) & self.mask
        for slot in (first, first + 1):
            if self.entries[slot]["search"] == self.search[0] and self.states.get(slot) == state:
                return slot
        return -1

    @inline
    def settles(self, slot: int, depth: int, alpha: float, beta: float) -> bool:
        """Whether an entry can stand for a search. A guess cannot at any depth but its own."""
        entry = self.entries[slot]
        fits = entry["depth"] == depth if entry["is_guess"] else entry["depth"] <= depth
        high_enough = entry["at_least"] or entry["value"] <= alpha
        low_enough = entry["at_most"] or entry["value"] >= beta
        return bool(fits and high_enough and low_enough)

    @inline
    def store(self, state: Any, frame: Any) -> None:
        slot = self.states.hash(state) & self.mask
        kept = self.entries[slot]
        is_deeper = kept["search"] == self.search[0] and kept["depth"] > frame["depth"]
        if is_deeper and self.states.get(slot) != state:
            slot += 1
        self.states.put(slot, state)
        entry = self.entries[slot]
        entry["search"], entry["depth"] = self.search[0], frame["depth"]
        entry["value"], entry["best"] = frame["value"], frame["best"]
        entry["at_least"] = frame["value"] > frame["alpha"]
        entry["at_most"] = frame["value"] < frame["beta"]
        entry["is_guess"] = frame["is_guess"]
