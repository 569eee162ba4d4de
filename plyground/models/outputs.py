"""A network's outputs: checking them, and turning action scores into priors."""

import math
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.jit import Compiled, inline
from plyground.util.errors import PlygroundError

DIVERGED = "The network returned NaN or infinity. Did its training diverge?"


class Softmax(Compiled):
    @inline
    def row(self, scores: Array, legal: Array, are_values: bool, out: Array) -> float:
        """Write the priors, and return the best legal score, or 0 if no action is legal."""
        lowest, highest = np.inf, -np.inf
        for action in range(len(legal)):
            if legal[action]:
                if not math.isfinite(scores[action]):
                    raise PlygroundError(DIVERGED)
                lowest, highest = min(lowest, scores[action]), max(highest, scores[action])
        # Q-values have any scale, so use their own spread.
        scale, total = 2 / max(highest - lowest, 1e-12) if are_values else 1.0, 1e-300
        for action in range(len(legal)):
            out[action] = math.exp(scale * (scores[action] - highest)) if legal[action] else 0.0
            total += out[action]
        for action in range(len(legal)):
            out[action] /= total
        return highest if highest >= lowest else 0.0

    def rows(self, scores: Array, legal: Array, are_values: bool, out: Array, best: Array) -> None:
        for row in range(len(legal)):
            best[row] = self.row(scores[row], legal[row], are_values, out[row])

    def check_finite(self, values: Array) -> None:
        for row in range(len(values)):
            if not math.isfinite(values[row]):
                raise PlygroundError(DIVERGED)


SOFTMAX = Softmax()


def values_needed(game: AnyGame) -> int:
    """For each position. Where points are single numbers, one value says what all players get."""
    return int(game.players) if game.points_per_player else 1


def split_rows(rows: Any, value_count: int) -> tuple[Any, Any]:
    """The scores, and the value or the row of values, from rows that end in those."""
    return rows[:, :-value_count], rows[:, -value_count:] if value_count > 1 else rows[:, -1]


def fill(out: Array, given: Array) -> None:
    if given.size != out.size:
        raise PlygroundError(
            f"The network returned shape {given.shape}, but {out.shape} is needed."
        )
    out[...] = given.reshape(out.shape)
