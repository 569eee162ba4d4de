"""A fixed-size memory of the values of positions that expectimax reaches more than once."""

from typing import Any

import numpy as np

from plyground.envs.game import AnyGame
from plyground.envs.states import make_states
from plyground.envs.streams import Streams
from plyground.jit import Compiled, Fixed, inline, is_compiled

_SLOTS = 1 << 18
#: The low bits of an entry's key hold its depth. The slot already stands for those of the hash.
_DEPTH = 0xFF
_ENTRY = np.dtype([("key", "i8"), ("value", "f8")])


class Transpositions(Compiled):
    """An entry never answers for a deeper search than its own.

    If `exact`, it answers only for the same depth, and so never changes a result.
    """

    def __init__(self, game: AnyGame, exact: bool) -> None:
        self.exact = exact
        # A compiled state's 64-bit hash stands for it. Python's hashes collide too easily.
        self.keeps_states = Fixed(not is_compiled(game))
        self.states = make_states(game, _SLOTS if self.keeps_states else 1)
        self.entries = np.zeros(_SLOTS, _ENTRY)
        self.salts = Streams()
        self.salt = np.zeros(1, np.int64)

    def clear(self) -> None:
        self.salt[0] = self.salts.word(0)

    @inline
    def locate(self, state: Any, depth: int) -> tuple[int, int]:
        """A state's slot, and its key there without the depth."""
        hashed = self.states.hash(state)
        slot = (hashed ^ depth * self.exact) & (_SLOTS - 1)
        return slot, (hashed ^ self.salt[0]) & ~_DEPTH

    @inline
    def find(self, state: Any, depth: int) -> tuple[bool, float]:
        slot, key = self.locate(state, depth)
        entry = self.entries[slot]
        own_depth = entry["key"] ^ key  # Far out of range if the rest of the key differs.
        found = depth <= own_depth <= (depth if self.exact else _DEPTH)
        return found and (not self.keeps_states or self.states.get(slot) == state), entry["value"]

    @inline
    def store(self, state: Any, depth: int, value: float) -> None:
        slot, key = self.locate(state, depth)
        self.entries[slot]["key"], self.entries[slot]["value"] = key | depth, value
        if self.keeps_states:
            self.states.put(slot, state)
