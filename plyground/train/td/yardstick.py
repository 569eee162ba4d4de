"""Scoring a two-player network against a fixed opponent, since self-play's score says little."""

import time

from plyground.core.chance import let_chance_move
from plyground.core.evaluator import Evaluator
from plyground.core.game import TERMINAL, sign_for
from plyground.core.streams import Streams, derive_seed
from plyground.jit import is_compiled
from plyground.policies.registry import make_policy
from plyground.policies.simple import greedy_actor
from plyground.train.run import Run
from plyground.train.td.config import TDConfig

_OPENING_MOVES, _LONGEST_GAME = 2, 1_000
#: An evaluation waits while those so far have taken more than this share of the run.
_SHARE = 0.03


class Yardstick:
    def __init__(self, config: TDConfig, values: Evaluator) -> None:
        self.config, self.game = config, values.game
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
        game, streams = self.game, self.streams
        state, mover, lead = let_chance_move(game, game.initial_state(), streams, 0, 0.0)
        for move in range(_LONGEST_GAME):
            if mover == TERMINAL:
                break
            if move < _OPENING_MOVES:
                action = game.random_action(state, streams.uniform(0))
            else:
                action = (self.actor if mover == seat else self.opponent).act(state)
            state, points = game.apply(state, action)
            lead += sign_for(game, mover, 0) * points
            state, mover, lead = let_chance_move(game, state, streams, 0, lead)
        return sign_for(game, 0, seat) * lead
