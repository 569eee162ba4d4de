"""A finished beam table: the risks of some afterstates of one stretch, in a hash table."""

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import scramble
from plyground.games.game2048.beams.guide import stretch_of
from plyground.jit import Compiled, inline, jit
from plyground.jit.bits import shift_right
from plyground.jit.memory import prefetch
from plyground.util.errors import PlygroundError

#: The risk of an afterstate that a table does not hold.
UNKNOWN = -1.0


@jit
@inline
def home_of(key: int, size: int) -> int:
    """Where to look first, among up to 2**32 slots. Stored tables depend on this."""
    return shift_right(scramble(key), 33) * size >> 31


class BeamTable(Compiled):
    """`words` has the keys, and 0 in each empty slot."""

    def __init__(self, stretch: int, words: Array, risks: Array) -> None:
        is_typed = words.dtype == np.int64 and risks.dtype == np.float32
        if not (is_typed and words.shape == risks.shape == (words.size,)) or words.all():
            raise PlygroundError(f"The table of stretch {stretch} is not a hash table of risks.")
        self.stretch = stretch
        self.words, self.risks = words, risks

    @classmethod
    def with_room(cls, stretch: int, count: int) -> "BeamTable":
        size = count * 4 // 3 + 1
        return cls(stretch, np.zeros(size, np.int64), np.zeros(size, np.float32))

    def put(self, words: Array, risks: Array) -> None:
        for nth in range(len(words)):
            self.locate(words[min(nth + 8, len(words) - 1)])
            at = self.find(words[nth], home_of(words[nth], len(self.words)))
            self.words[at], self.risks[at] = words[nth], risks[nth]

    @inline
    def locate(self, key: int) -> int:
        """The key's home, which starts to load."""
        home = home_of(key, len(self.words))
        prefetch(self.words, home)
        prefetch(self.risks, home)
        return home

    @inline
    def risk(self, key: int, present: int, home: int) -> float:
        if stretch_of(key, present) != self.stretch:
            return UNKNOWN
        at = self.find(key, home)
        return float(self.risks[at]) if self.words[at] else UNKNOWN

    @inline
    def find(self, key: int, at: int) -> int:
        while self.words[at] != key and self.words[at] != 0:
            at = at + 1 if at + 1 < len(self.words) else 0
        return at
