"""Seeded random streams that compiled and interpreted code share."""

import secrets

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plyground.jit import Compiled, inline, jit, python_only
from plyground.jit.bits import shift_right, signed, wrapping_add, wrapping_multiply
from plyground.jit.masks import widened
from plyground.jit.vectors import Vector, reinterpret
from plyground.util.errors import check_int

_INCREMENT = signed(0x9E3779B97F4A7C15)
_MIX_1 = signed(0xBF58476D1CE4E5B9)
_MIX_2 = signed(0x94D049BB133111EB)

#: A policy has a stream for each of these in every game that it plays.
CHANCE_STREAM, ACTOR_STREAM, TREE_STREAM, NOISE_STREAM = range(4)
STREAMS = 4
_SALTS = np.array([0, 0x5DEECE66D, 0x2545F491, 0x4F6CDD1D])


@jit
@inline
def scramble(word: int) -> int:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    word = wrapping_multiply(word ^ shift_right(word, 30), _MIX_1)
    word = wrapping_multiply(word ^ shift_right(word, 27), _MIX_2)
    return word ^ shift_right(word, 31)


@jit
def next_seed(seed: int) -> int:
    """Another random whole number below 2**62, for a `resample` that needs more than one."""
    return shift_right(scramble(wrapping_add(seed, _INCREMENT)), 2)


@jit
@inline
def to_uniform(word: int) -> float:
    """63 random bits as a number in [0, 1)."""
    return (word >> 10) * 2.0**-53


@jit
@inline
def advance_lanes(counters: Vector, drawing: Vector) -> Vector:
    """A vector of streams' counters, moved on in the lanes that draw."""
    return counters + (widened(drawing) & _INCREMENT)


@jit
@inline
def lane_fractions(counters: Vector) -> Vector:
    """What `Streams.uniform` draws as it comes to these counters, times 2**53."""
    words = reinterpret(counters, np.uint64)
    words = (words ^ words >> 30) * _MIX_1
    words = (words ^ words >> 27) * _MIX_2
    return (words ^ words >> 31) >> 11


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
        return to_uniform(self.word(stream))

    def draw_words(self, counters: NDArray[np.int64], purpose: int, out: NDArray[np.int64]) -> None:
        """Fill each row of `out` from the same row of `counters`, as `start_streams` gives."""
        for row in range(len(out)):
            for column in range(out.shape[1]):
                counters[row, purpose] = wrapping_add(counters[row, purpose], _INCREMENT)
                out[row, column] = shift_right(scramble(counters[row, purpose]), 1)

    def draw_words_at(
        self,
        counters: NDArray[np.int64],
        places: NDArray[np.int64],
        width: int,
        out: NDArray[np.int64],
    ) -> None:
        """Only some of the words that `draw_words` puts in rows of this width, for noise."""
        for nth in range(len(out)):
            step = wrapping_multiply(places[1, nth] + 1, _INCREMENT)
            counter = wrapping_add(counters[places[0, nth], NOISE_STREAM], step)
            out[nth] = shift_right(scramble(counter), 1)
        for row in range(len(counters)):
            step = wrapping_multiply(width, _INCREMENT)
            counters[row, NOISE_STREAM] = wrapping_add(counters[row, NOISE_STREAM], step)


def start_streams(words: ArrayLike) -> NDArray[np.int64]:
    """For each word, a row of the counters from which a policy's streams start."""
    counters: NDArray[np.int64] = np.asarray(words, np.int64).reshape(-1, 1) ^ _SALTS
    return counters


def random_words(counters: NDArray[np.int64], purpose: int, count: int = 1) -> NDArray[np.int64]:
    """`count` words from one stream of each row of `counters`, which move on."""
    words = np.empty((len(counters), count), np.int64)
    _DRAWER.draw_words(counters, purpose, words)
    return words


def random_uniforms(counters: NDArray[np.int64], count: int = 1) -> NDArray[np.float64]:
    """The same from the noise streams, as numbers strictly between 0 and 1."""
    return _inside_unit_interval(random_words(counters, NOISE_STREAM, count))


def random_uniforms_at(
    counters: NDArray[np.int64], places: ArrayLike, width: int
) -> NDArray[np.float64]:
    """`random_uniforms(counters, width)[places]`, without drawing the others."""
    wanted = np.array(places, np.int64)
    words = np.empty(wanted.shape[1], np.int64)
    _DRAWER.draw_words_at(counters, wanted, width, words)
    return _inside_unit_interval(words)


def _inside_unit_interval(words: NDArray[np.int64]) -> NDArray[np.float64]:
    return ((words >> 11) + 0.5) * 2.0**-52


_DRAWER = Streams()


def derive_seed(seed: int | None, purpose: str) -> int:
    """A seed for one purpose that tells nothing of the others. None draws a fresh one."""
    seed = secrets.randbits(128) if seed is None else check_int("seed", seed, 0, 2**128)
    # SeedSequence(seed, spawn_key=purpose's bytes), which is slow to lay out these words itself.
    words = [seed >> shift & 0xFFFFFFFF for shift in range(0, max(128, seed.bit_length()), 32)]
    sequence = np.random.SeedSequence(np.array([*words, *purpose.encode()], np.uint32))
    low, high = sequence.generate_state(2).tolist()
    return int(high << 32 | low) >> 1
