"""Random rollouts that a game in Python plays to the end by itself, in one call of `play_out`."""

from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.batch import Batch
from plyground.core.evaluator import Evaluator
from plyground.core.points import points_type
from plyground.core.seam import INT
from plyground.core.streams import ACTOR_STREAM
from plyground.jit import over_python_rules
from plyground.jit.functions import is_ours
from plyground.jit.python_calls import OBJECT, PythonCall
from plyground.planners.rollouts import Rollouts

#: What a game counts for, in moves, when a search divides its time.
_WORK = 16


class WholeRollouts(Rollouts):
    run_in_turn = Rollouts.run

    def __init__(
        self, starts: Batch, actor: Actor, evaluator: Evaluator, horizon: int, repeats: int
    ) -> None:
        super().__init__(starts, actor, evaluator, horizon, repeats)
        game: Any = starts.game
        self.longest_game = int(game.longest_game)
        self.play_out = PythonCall(game.play_out).typed(points_type(game), OBJECT, INT)

    @over_python_rules
    def run(self, work: int) -> int:
        if self.most_moves[0] < self.longest_game:
            return self.run_in_turn(work)
        rollouts, running, played = self.rollouts, self.rollouts.running, 0
        while running.size[0]:
            if played >= work:
                return -1
            running.size[0] -= 1
            row = running.size[0]
            state, origin = running.states.get(row), np.uint64(running.origins[row])
            points = self.play_out(state, rollouts.starts.word(origin, ACTOR_STREAM))
            rollouts.earn(origin, self.progress[0]["weight"], 0, state, points)
            played += _WORK
        return played


def can_play_whole(actor: Actor, evaluator: Evaluator, horizon: int) -> bool:
    """Whether these rollouts are random, reach the end and only add up points."""
    game: Any = actor.game
    is_offered = is_ours(type(game)) and hasattr(game, "play_out") and horizon >= game.longest_game
    return is_offered and type(actor) is Actor and type(evaluator) is Evaluator
