"""Policies that come from outside: plain functions, and anything with SB3's `predict`.

They see observations, and may choose an illegal action, which the env then handles.
"""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from plyground.core.actor import Actor
from plyground.core.game import Array, Game
from plyground.envs.foreign.plain import PlainGame
from plyground.envs.unwrap import find_game, own_game
from plyground.policies.actions import checked_action, checked_actions
from plyground.policies.analysis import Analyses
from plyground.policies.grammar import name_of
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.recognition import as_model, is_instance
from plyground.util.errors import PlygroundError, brief

_PREDICT = "The policy's predict"
#: Packages whose `predict` takes a batch.
_VECTORIZED = ("stable_baselines3.", "sb3_contrib.", "plyground.")


def batched(function: Callable[[Any, Array], Any]) -> Callable[[Any, Array], Any]:
    """Mark `function(observations, masks) -> actions` as a policy of whole batches.

    Each has a row for each position, and one position is a batch of one. `compare` and searches
    then call it once for many games, so it must not remember anything about a game.
    It also works as a decorator.
    """
    if not callable(function):
        raise PlygroundError(f"batched takes f(observations, masks), not {brief(function)}.")

    @functools.wraps(function, updated=())
    def marked(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    marked.__name__ = name_of(function)
    vars(marked)["plyground_batched"] = True
    return marked


def function_policy(env: Any, function: Callable[[Any, Array], Any]) -> Policy:
    inner = function.func if isinstance(function, functools.partial) else function
    is_batched = getattr(inner, "plyground_batched", False) is True
    return (BatchedFunctionPolicy if is_batched else FunctionPolicy)(env, function)


class Outsider(Policy):
    def search_many(self, positions: Positions) -> Analyses:
        found = Analyses.blank(len(positions), self.game.num_actions)
        found.actions = self.act_many(positions)
        return found.finish(positions.masks())

    def warm_up(self, state: Any) -> None:
        self._view(state)
        if self.batched:
            self._views(Positions.of(self.game, [state]))

    def _view(self, state: Any) -> tuple[Any, Array]:
        observation = self.game.observation(state)
        is_scalar = isinstance(observation, np.ndarray) and not observation.ndim
        return observation[()] if is_scalar else observation, self.game.action_mask(state)

    def _views(self, positions: Positions) -> tuple[Any, Array]:
        """The observations as a vector env would stack them, and the masks."""
        space, count = self.game.observation_space, len(positions)
        if space.shape is not None and not isinstance(self.game, PlainGame):
            return positions.states.observations(count), positions.masks()
        rows = [self.game.observation(state) for state in positions]
        if space.shape is None:
            empty: Any = create_empty_array(space, count)
            return concatenate(space, rows, empty), positions.masks()
        return np.array(rows), positions.masks()


class FunctionPolicy(Outsider):
    def __init__(self, env: Any, function: Callable[[Any, Array], Any]) -> None:
        super().__init__(env)
        self.function = function

    def act(self, state: Any) -> int:
        return checked_action(self.game, self.function(*self._view(state)), "The policy function")


class BatchedFunctionPolicy(FunctionPolicy):
    _gains_from_batches = True
    search_many = Outsider.search_many

    def act(self, state: Any) -> int:
        return int(self.act_many(Positions.of(self.game, [state]))[0])

    def act_many(self, positions: Positions) -> Array:
        actions = self.function(*self._views(positions))
        return checked_actions(self.game, actions, len(positions), "The batched function")


class PredictorPolicy(Outsider):
    def __init__(self, env: Any, predictor: Any) -> None:
        super().__init__(env)
        self.predictor = predictor
        parameters = inspect.signature(predictor.predict).parameters
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        offered = {"deterministic", "action_masks"}
        self._keywords = offered if takes_any else offered & parameters.keys()
        self._takes_memory = {"state", "episode_start"} <= parameters.keys()
        self._memory = None

    def reseed(self, word: int) -> None:
        self._memory = None

    def act(self, state: Any) -> int:
        return checked_action(self.game, self._ask(*self._view(state), True), _PREDICT)

    def sample(self, state: Any) -> int:
        return checked_action(self.game, self._ask(*self._view(state), False), _PREDICT)

    def _ask(self, observation: Any, mask: Array, deterministic: bool) -> Any:
        offered = {"deterministic": deterministic, "action_masks": mask}
        keywords = {name: offered[name] for name in self._keywords}
        if self._takes_memory and not self.batched:
            keywords |= {"state": self._memory, "episode_start": np.array([self._memory is None])}
        action = self.predictor.predict(observation, **keywords)
        if isinstance(action, tuple) and len(action) == 2:
            action, self._memory = action
        return action


class SB3Policy(PredictorPolicy):
    """It refuses a model made for other actions, or other observations than `shown_by` gives."""

    search_many = Outsider.search_many

    def __init__(self, env: Any, model: Any, shown_by: Any) -> None:
        from plyground.models.sb3.model import sight_in
        from plyground.models.sb3.sight import Sight
        from plyground.models.sb3.spaces import check_actions

        super().__init__(env, model)
        network = getattr(model, "policy", model)
        check_actions(network.action_space, self.game.num_actions)
        game = find_game(shown_by) if isinstance(shown_by, str | Game) else own_game(shown_by)
        normalized = getattr(self.game, "normalized", False)
        self._sight = sight_in(model, game, self.game.observation_space, shown_by, normalized)
        self._sees_batches = isinstance(self._sight, Sight)
        recurrent = "sb3_contrib.common.recurrent.policies", "RecurrentActorCriticPolicy"
        self.batched = not is_instance(network, *recurrent) and all(
            str(getattr(part.predict, "__module__", "")).startswith(_VECTORIZED)
            for part in (model, network)
        )

    def act_many(self, positions: Positions) -> Array:
        return self._ask_all(positions, True) if self.batched else super().act_many(positions)

    def sample_many(self, positions: Positions) -> Array:
        return self._ask_all(positions, False) if self.batched else super().sample_many(positions)

    def as_actor(self) -> Actor:
        """Inside a search, the model gives its probabilities and lends its critic."""
        with suppress(PlygroundError):  # Such as a recurrent one, which `predict` still plays.
            model = as_model(self.predictor, self.game)
            if actor := model and model.actor(self.game):
                return actor
        return super().as_actor()

    def _ask(self, observation: Any, mask: Array, deterministic: bool) -> Any:
        return super()._ask(self._sight(observation), mask, deterministic)

    def _ask_all(self, positions: Positions, deterministic: bool) -> Array:
        rows, masks = self._views(positions)
        shown = self._sight(rows) if self._sees_batches else np.array([*map(self._sight, rows)])
        actions = super()._ask(shown, masks, deterministic)
        return checked_actions(self.game, actions, len(positions), _PREDICT)
