"""Policies that come from outside: plain functions, and anything with SB3's `predict`."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.game import Array
from plyground.policies.analysis import Analysis
from plyground.policies.policy import Policy, checked_action
from plyground.policies.recognition import as_model, is_sb3, sight_of
from plyground.util.errors import PlygroundError


class _ExternalPolicy(Policy):
    """It sees observations, and may choose an illegal action, which the env then handles."""

    def search(self, state: Any) -> Analysis:
        return Analysis(self.act(state))

    def warm_up(self, state: Any) -> None:
        self._view(state)

    def _view(self, state: Any) -> tuple[Any, Array]:
        observation = self.game.observation(state)
        is_scalar = isinstance(observation, np.ndarray) and not observation.ndim
        return observation[()] if is_scalar else observation, self.game.action_mask(state)


class FunctionPolicy(_ExternalPolicy):
    def __init__(self, env: Any, function: Callable[[Any, Array], Any]) -> None:
        super().__init__(env)
        self.function = function

    def act(self, state: Any) -> int:
        return checked_action(self.game, self.function(*self._view(state)), "The policy function")


class PredictorPolicy(_ExternalPolicy):
    """`shown_by` is the env whose observations it gets, where `env` is only a view of that."""

    def __init__(self, env: Any, predictor: Any, shown_by: Any = None) -> None:
        super().__init__(env)
        self.predictor = predictor
        space, actions = self.game.observation_space, self.game.num_actions
        source = env if shown_by is None else shown_by
        normalized = getattr(self.game, "normalized", False)
        self._sight = sight_of(predictor, space, actions, source, normalized)
        parameters = inspect.signature(predictor.predict).parameters
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        offered = {"deterministic", "action_masks"}
        self._keywords = offered if takes_any else offered & parameters.keys()
        self._is_recurrent = {"state", "episode_start"} <= parameters.keys()
        self._memory = None

    def reseed(self, word: int) -> None:
        self._memory = None

    def as_actor(self) -> Actor:
        """Inside a search, an SB3 model is asked about whole batches, and lends its critic."""
        if is_sb3(self.predictor):
            with suppress(PlygroundError):  # Such as a recurrent one, which `predict` still plays.
                model = as_model(self.predictor, self.game)
                if actor := model and model.actor(self.game):
                    return actor
        return super().as_actor()

    def act(self, state: Any) -> int:
        return self._ask(state, deterministic=True)

    def sample(self, state: Any) -> int:
        return self._ask(state, deterministic=False)

    def _ask(self, state: Any, deterministic: bool) -> int:
        observation, mask = self._view(state)
        if self._sight:
            observation = self._sight(observation)
        offered = {"deterministic": deterministic, "action_masks": mask}
        keywords = {name: offered[name] for name in self._keywords}
        if self._is_recurrent:
            keywords |= {"state": self._memory, "episode_start": np.array([self._memory is None])}
        action = self.predictor.predict(observation, **keywords)
        if isinstance(action, tuple) and len(action) == 2:
            action, self._memory = action
        return checked_action(self.game, action, "The policy's predict")
