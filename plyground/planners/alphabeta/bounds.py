"""Alpha-beta's transposition table: bounds on positions' values, and their best moves."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.states import make_states, state_bytes
from plyground.jit import Compiled, inline
from plyground.util.limits import MAX_DEPTH, check_memory

NO_HINT = -1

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
        #: Nearer the leaves, searching a position costs less than looking it up.
        self.least_depth = 2 if size else MAX_DEPTH + 1
        self.mask = slots - 2
        self.states = make_states(game, slots)
        self.entries = np.zeros(slots, _ENTRY)
        self.search = np.ones(1, np.int32)

    def clear(self) -> None:
        self.search[0] += 1

    @inline
    def look_up(
        self, state: Any, depth: int, alpha: float, beta: float
    ) -> tuple[bool, float, bool, int]:
        """Whether an entry can stand for a search, its value, if that is a guess, and a hint."""
        if depth >= self.least_depth:
            first = self.states.hash(state) & self.mask
            for slot in (first, first + 1):
                entry = self.entries[slot]
                if entry["search"] == self.search[0] and self.states.holds(slot, state):
                    value, is_guess = float(entry["value"]), bool(entry["is_guess"])
                    # A guess cannot stand for any depth but its own.
                    fits = entry["depth"] == depth if is_guess else entry["depth"] <= depth
                    high_enough = entry["at_least"] or value <= alpha
                    low_enough = entry["at_most"] or value >= beta
                    return fits and high_enough and low_enough, value, is_guess, int(entry["best"])
        return False, 0.0, False, NO_HINT

    @inline
    def store(
        self,
        state: Any,
        depth: int,
        alpha: float,
        beta: float,
        value: float,
        is_guess: bool,
        best: int,
    ) -> None:
        if depth < self.least_depth:
            return
        slot = self.states.hash(state) & self.mask
        kept = self.entries[slot]
        is_deeper = kept["search"] == self.search[0] and kept["depth"] > depth
        if is_deeper and not self.states.holds(slot, state):
            slot += 1
        self.states.put(slot, state)
        entry = self.entries[slot]
        entry["search"], entry["depth"], entry["best"] = self.search[0], depth, best
        entry["value"], entry["is_guess"] = value, is_guess
        entry["at_least"], entry["at_most"] = value > alpha, value < beta
