"""An n-tuple network as an evaluator, and what it asks of the reader of a game's states."""

import math
from typing import Any, Protocol

import numpy as np

from plyground.core.game import AnyGame, Array, sign_for
from plyground.jit import Compiled, Fixed, inline
from plyground.models.model import ModelInfo, ModelValues

#: A squashed value stays this far inside its bound, so that a win now beats a likely one.
_MARGIN = 1e-6


class TupleReader(Protocol):
    """Finds a state's weights: one for each feature, which is one tuple in one symmetry.

    `GridReader` serves any game with a grid. A game whose `tuple_reader()` gives a class of its
    own is read by that, in the layout of `NTupleNetwork`.
    """

    weights: Array
    features: int

    def total(self, state: Any) -> float:
        """The sum of the state's weights."""

    # For learning, `total` in two halves, so that the weights can load in between.

    def new_places(self, count: int) -> Array:
        """Rows for `locate` to write in."""

    def locate(self, state: Any, place: Array) -> None:
        """Note where an afterstate's weights are, and start to load them."""

    def is_final(self, place: Array) -> bool:
        """Whether the game is over there, so that it has no weights."""

    def total_at(self, place: Array) -> float: ...

    def write_indices(self, place: Array, out: Array) -> None:
        """Where in `weights` each feature is."""

    def milestone(self, state: Any) -> int:
        """How far a game has come, in the units of `restart_tiles`."""


class Sums(Compiled):
    """From the indices of weights to player 0's value. It knows no game, so it always compiles."""

    def __init__(self, weights: Array, features: int, bound: float) -> None:
        self.weights = weights
        self.features = features
        self.squashes = Fixed(bound > 0)
        self.bound = bound

    @inline
    def total(self, indices: Array) -> float:
        weights = self.weights
        a = b = c = d = np.float32(0)  # Four sums, so that no addition waits for the last.
        for feature in range(self.features >> 2):
            a += weights[indices[np.uint64(4 * feature)]]
            b += weights[indices[np.uint64(4 * feature + 1)]]
            c += weights[indices[np.uint64(4 * feature + 2)]]
            d += weights[indices[np.uint64(4 * feature + 3)]]
        for feature in range(self.features & ~3, self.features):
            a += weights[indices[np.uint64(feature)]]
        return float((a + b) + (c + d))

    @inline
    def value(self, total: float) -> float:
        return (1 - _MARGIN) * self.bound * math.tanh(total) if self.squashes else total


class NTupleValues(ModelValues):
    def __init__(
        self, game: AnyGame, info: ModelInfo, reader: TupleReader, bound: float = 0.0
    ) -> None:
        super().__init__(game, info)
        self.weights = reader.weights
        self.reader = reader
        self.sums = Sums(reader.weights, reader.features, bound)

    @inline
    def value(self, state: Any, player: int) -> float:
        return sign_for(self.game, 0, player) * self.sums.value(self.reader.total(state))


class FamiliarNTupleValues(NTupleValues):
    """With a reader that can swap a state for a like one that the network knows better."""

    reader: Any

    @inline
    def familiar(self, state: Any) -> Any:
        return self.reader.familiar(state)
