"""Seeded random streams that compiled and interpreted code share."""

import numpy as np

from plyground.errors import check_int
from plyground.jit import Compiled, inline, jit, python_only
from plyground.jit.bits import shift_right, signed, wrapping_add, wrapping_multiply

_INCREMENT = signed(0x9E3779B97F4A7C15)
_MIX_1 = signed(0xBF58476D1CE4E5B9)
_MIX_2 = signed(0x94D049BB133111EB)


@jit
@inline
def scramble(word: int) -> int:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    word = wrapping_multiply(word ^ shift_right(word, 30), _MIX_1)
    word = wrapping_multiply(word ^ shift_right(word, 27), _MIX_2)
    return word ^ shift_right(word, 31)


class Streams(Compiled):
    """`count` independent SplitMix64 generators."""

    def __init__(self, count: int = 1) -> None:
        self.counters = np.zeros(count, np.int64)

    @python_only
    def seed(self, stream: int, word: int) -> None:
        self.counters[stream] = word

    @inline
    def word(self, stream: int) -> int:
        """63 random bits."""
        counter = wrapping_add(self.counters[stream], _INCREMENT)
        self.counters[stream] = counter
        return shift_right(scramble(counter), 1)

    @inline
    def uniform(self, stream: int) -> float:
        """A number in [0, 1)."""
        return (self.word(stream) >> 10) * 2.0**-53


def derive_seed(seed: int | None, purpose: str) -> int:
    """A seed for one purpose that tells nothing of the others. None draws a fresh one."""
    if seed is not None:
        seed = check_int("seed", seed, 0, 2**128)
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode()))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1
