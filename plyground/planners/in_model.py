"""The base of a planner that can search a learned model in place of the rules."""

import copy
from typing import Any

from plyground.models.dynamics.calls import CheckedDynamics
from plyground.models.dynamics.protocol import Dynamics
from plyground.planners.built_in import BuiltInPlanner
from plyground.policies.observer import observer_for, seen_in
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions


class ModelPlanner(BuiltInPlanner):
    """With `dynamics`, its roots are observations and masks, and it never reads a true state."""

    _observer: Policy | None = None
    _model: CheckedDynamics | None = None

    def __init__(self, env: Any, *, dynamics: Dynamics | None, **options: Any) -> None:
        if dynamics is not None:
            self._observer = observer_for(env)
            env = self._observer.game
            self._model = CheckedDynamics(dynamics, env.num_actions)
        super().__init__(env, **options)

    def root(self, state: Any) -> Any:
        if not self._observer:
            return super().root(state)
        return self.roots(Positions.of(self.game, [state]))[0]

    def roots(self, positions: Positions) -> list[Any]:
        return seen_in(self.game, positions) if self._observer else super().roots(positions)

    def for_env(self, env: Any) -> Policy:
        if not self._observer:
            return super().for_env(env)
        if (observer := self._observer.for_env(env)) is self._observer:
            return self
        planner = copy.copy(self)
        planner._observer, planner.game = observer, observer.game
        return planner

    def _looks_ahead(self, clairvoyant: bool) -> None:
        if not self._observer:
            super()._looks_ahead(clairvoyant)

    def _check_made_for(self, env: Any) -> None:
        if self._observer:
            return self._observer._check_made_for(env)
        super()._check_made_for(env)

    def _positions_in(self, observation: Any, mask: Any = None) -> tuple[Any, int | None]:
        if self._observer:
            return self._observer._positions_in(observation, mask)
        return super()._positions_in(observation, mask)
