"""A fixed-size memory of the values of positions that expectimax reaches more than once."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.core.states import make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled, Fixed, inline, is_compiled
from plyground.jit.memory import prefetch
from plyground.util.pages import aligned_zeros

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
        self.entries = aligned_zeros(_SLOTS, _ENTRY)
        self.salts = Streams()
        self.salt = np.zeros(1, np.int64)

    def clear(self) -> None:
        self.salt[0] = self.salts.word(0)

    @inline
    def foresee(self, state: Any, depth: int) -> int:
        """The state's hash, for `find` and `store`. Its entry starts to load from memory."""
        hashed = self.states.hash(state)
        self.prefetch(hashed, depth)
        return hashed

    @inline
    def prefetch(self, hashed: int, depth: int) -> None:
        if not self.keeps_states:
            prefetch(self.entries, self.slot(hashed, depth))

    @inline
    def slot(self, hashed: int, depth: int) -> int:
        return (hashed ^ depth * self.exact) & (_SLOTS - 1)

    @inline
    def key(self, hashed: int) -> int:
        return int((hashed ^ self.salt[0]) & ~_DEPTH)

    @inline
    def find(self, state: Any, hashed: int, depth: int) -> tuple[bool, float]:
        slot = self.slot(hashed, depth)
        entry = self.entries[slot]
        own_depth = entry["key"] ^ self.key(hashed)  # Far out of range if the keys differ.
        found = depth <= own_depth <= (depth if self.exact else _DEPTH)
        return found and (not self.keeps_states or self.states.holds(slot, state)), entry["value"]

    @inline
    def store(self, state: Any, hashed: int, depth: int, value: float) -> None:
        slot = self.slot(hashed, depth)
        self.entries[slot]["key"], self.entries[slot]["value"] = self.key(hashed) | depth, value
        if self.keeps_states:
            self.states.put(slot, state)
