"""The search's last move, where it spends nearly all its time."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator, best_move
from plyground.jit import Compiled, inline


class LastMove(Compiled):
    """An evaluator with quicker ways has these two methods itself, and takes this one's place."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.listed = np.zeros(evaluator.game.num_actions, np.int64)

    @inline
    def best_value(self, state: Any, player: int) -> float:
        """What the mover's best action is worth to `player`, one move ahead."""
        return best_move(self.evaluator, state, player, self.listed)[1]

    @inline
    def last_layer(self, afterstate: Any, limit: float) -> tuple[bool, float, int]:
        """A shortcut that may apply if each outcome's probability is below `limit`.

        Returns whether it did, the average of `best_value` over the outcomes, and their number.
        """
        return False, 0.0, 0


def last_move_of(evaluator: Any) -> LastMove:
    return evaluator if hasattr(evaluator, "last_layer") else LastMove(evaluator)
