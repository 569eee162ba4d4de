"""What every search shares, ours and users': a clock, a value, and the env's step limit."""

import copy
from collections.abc import Iterator
from typing import Any

from plyground.core.clock import Clock
from plyground.core.evaluator import Evaluator, Heuristic, familiar
from plyground.core.game import refuse_points_per_player
from plyground.core.shaping import Rewarded
from plyground.envs.hidden.gate import inside_a_planner
from plyground.envs.interop.unwrap import step_limit
from plyground.planners.step_limit import StepLimit
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy
from plyground.policies.values import make_evaluator
from plyground.util.errors import PlygroundError

FOR_MANY_PLAYERS = "Use mcts, ismcts or montecarlo."


class Search(Policy):
    """Its own names are private, so that they cannot clash with those of a user's planner."""

    #: Whether it can plan for three or more players, or for two who each have their own points.
    takes_points_per_player = False

    def __init__(self, env: Any, value: Any, seconds: float | None, clairvoyant: bool) -> None:
        super().__init__(env)
        if not self.takes_points_per_player:
            refuse_points_per_player(self.game, *self._refusal())
        self._looks_ahead(clairvoyant)
        self.clock = Clock(seconds)
        self._game_values = make_evaluator(value, self.game, env)
        # Values in the units of a user's reward bring the rules that pay it.
        rules = own if isinstance(own := self._game_values.game, Rewarded) else self.game
        self._step_limit = StepLimit(rules, self._limit_in(env), env)

    def own_evaluator(self) -> Evaluator | None:
        return self._game_values if self._game_values.informed else None

    def for_env(self, env: Any) -> Policy:
        if self._limit_in(env) != self._step_limit.steps:
            raise PlygroundError(
                f"The planner was made for max_episode_steps={self._step_limit.steps}, and this "
                f"env has {step_limit(env)}. Make it from this env."
            )
        if self._step_limit.steps is None or env is self._step_limit.env:
            return self
        planner = copy.copy(self)
        planner._step_limit = copy.copy(self._step_limit)
        planner._step_limit.env = env
        return planner

    def _refusal(self) -> tuple[str, str]:
        """Its name, and what to use in a game that it does not fit."""
        return type(self).__name__.lower(), FOR_MANY_PLAYERS

    def _limit_in(self, env: Any) -> int | None:
        # A plain env's copies count their own steps, and a lone player's heuristic ignores rewards.
        is_blind = self.game.players == 1 and isinstance(self._game_values, Heuristic)
        return None if is_blind or not self.game.has_rules else step_limit(env)

    def _root_of(self, state: Any) -> Any:
        return self._step_limit.root(familiar(self._game_values, state))

    def _each(self, positions: Positions) -> Iterator[Any]:
        return self._step_limit.each(positions)


def inner_policy(spec: Any, env: Any, seed: int | None = None, **defaults: Any) -> Policy:
    """A policy that serves a planner, and may see all that the planner may."""
    with inside_a_planner():
        return make_policy(spec, env, seed, defaults={k: v for k, v in defaults.items() if v})
