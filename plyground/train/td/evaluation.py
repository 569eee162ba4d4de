"""Scoring a two-player network against a fixed opponent, since self-play's score says little."""

import time
from functools import partial
from typing import Any

from plyground.core.evaluator import Evaluator
from plyground.core.play import Playthrough
from plyground.core.shaping import unrewarded
from plyground.core.streams import Streams, derive_seed
from plyground.jit import is_compiled
from plyground.policies.registry import make_policy
from plyground.policies.simple import greedy_actor
from plyground.train.run import Run
from plyground.train.td.config import TDConfig

_OPENING_MOVES, _LONGEST_GAME = 2, 1_000
#: An evaluation waits while those so far have taken more than this share of the run.
_SHARE = 0.03


class EvaluationGames:
    def __init__(self, config: TDConfig, values: Evaluator) -> None:
        self.config, self.game = config, unrewarded(values.game)
        default = "mcts:simulations=100" if is_compiled(self.game) else "random"
        self.opponent = make_policy(config.eval_opponent or default, self.game)
        self.actor = greedy_actor(values)
        self.streams = Streams()
        self.done, self.seconds = 0, 0.0

    def score_if_due(self, run: Run) -> dict[str, float]:
        due = int(run.fraction * self.config.evaluations)
        if due <= self.done or (run.fraction < 1 and self.seconds > _SHARE * run.seconds):
            return {}
        started = time.perf_counter()
        score = self.score(self.config.eval_games)
        self.done, self.seconds = due, self.seconds + time.perf_counter() - started
        return {"eval_score": score}

    def score(self, games: int) -> float:
        """The greedy network's mean lead in points, in each seat in turn, after random openings."""
        self.streams.seed(0, derive_seed(self.config.seed, "evaluation"))
        self.opponent.seed(derive_seed(self.config.seed, "evaluation's opponent"))
        return sum(self._play(index % 2) for index in range(games)) / games

    def _play(self, seat: int) -> float:
        draw = partial(self.streams.uniform, 0)
        (played := Playthrough(self.game, draw)).play_at_random(draw, _OPENING_MOVES)

        def choose(state: Any) -> int:
            return (self.actor if played.mover == seat else self.opponent).act(state)

        played.play_on(choose, _LONGEST_GAME - _OPENING_MOVES)
        return played.score(seat)
