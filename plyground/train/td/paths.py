"""Learning from the afterstates that a game has passed through, by TD(λ) and temporal coherence.

It sees only indices and rewards, so it runs compiled even for a plain Python game.
"""

import numpy as np

from plyground.core.game import Array
from plyground.jit import Compiled, inline
from plyground.jit.memory import prefetch
from plyground.models.ntuple.values import Sums

_TALLY = np.dtype([("count", "i8"), ("error", "f8")])


class Paths(Compiled):
    """For each slot, the afterstates not yet learned from, and the reward on the way to each."""

    def __init__(
        self, sums: Sums, coherence: Array, slots: int, window: int, decay: float, discount: float
    ) -> None:
        self.sums = sums
        #: Each weight's summed errors and summed absolute errors, side by side. They are apart
        #: from the weights, which every legal move reads and which so fill fewer cache lines.
        self.coherence = coherence
        self.trace_decay = decay
        self.discount = discount
        self.indices = np.zeros((slots, window + 1, sums.features), np.uint64)
        self.rewards = np.zeros((slots, window + 1))
        self.tally = np.zeros(1, _TALLY)

    @inline
    def prepare(self, indices: Array) -> None:
        """Start to load what `cohere` will need."""
        for feature in range(self.sums.features):
            prefetch(self.coherence, 2 * np.int64(indices[feature]).item())

    def learn(self, slot: int, length: int, target: float, rate: float, coherent: bool) -> None:
        """Move each afterstate towards its λ-return, last to first. `target` is the last one's."""
        sums, weights, missed = self.sums, self.sums.weights, 0.0
        step = rate / sums.features
        for position in range(length - 1, -1, -1):
            indices = self.indices[slot, position]
            miss = target - sums.value(sums.total(indices))
            missed += abs(miss)
            # Without tanh's derivative this descends the cross-entropy, which never stalls.
            error = np.float32(miss / sums.bound if sums.squashes else miss)
            change = np.float32(step * error)
            if coherent:
                for feature in range(sums.features):
                    weights[indices[feature]] += change * self.cohere(indices[feature], error)
            else:
                for feature in range(sums.features):
                    weights[indices[feature]] += change
            if position:
                value = sums.value(sums.total(indices))
                future = self.trace_decay * target + (1 - self.trace_decay) * value
                target = self.rewards[slot, position] + self.discount * future
        self.tally[0]["count"] += length
        self.tally[0]["error"] += missed

    @inline
    def cohere(self, index: int, error: np.float32) -> np.float32:
        """Temporal coherence (Beal and Smith, 1999): a weight whose errors cancel slows down."""
        first = np.uint64(2) * np.uint64(index)
        second = first + np.uint64(1)
        signed, absolute = self.coherence[first], self.coherence[second]
        self.coherence[first], self.coherence[second] = signed + error, absolute + abs(error)
        tiny = np.float32(1e-20)  # An untouched weight learns at the full rate.
        return np.float32((abs(signed) + tiny) / (absolute + tiny))
