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
from plyground.core.shaping import observation_space_of, observer_of
from plyground.envs.interop.unwrap import find_game, own_game
from plyground.models.functions import as_network
from plyground.policies.actions import checked_action, checked_actions
from plyground.policies.analysis import Analyses
from plyground.policies.grammar import name_of
from plyground.policies.kinds import as_model, is_instance
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.simple import ModelPolicy
from plyground.util.errors import PlygroundError, brief

_PREDICT = "The policy's predict"
#: Packages whose `predict` takes a batch.
_VECTORIZED = ("stable_baselines3.", "sb3_contrib.", "plyground.")


def batched(function: Callable[[Any, Array], Any]) -> Callable[[Any, Array], Any]:
    """Mark `function(observations, masks) -> actions` as a policy of whole batches.

    Each has a row for each position, and one position is a batch of one. `compare` and searches
    then call it once for many games, so each row's action must depend on that row alone.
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


def function_policy(env: Any, function: Callable[..., Any]) -> Policy:
    if _takes_no_mask(function) and (
        network := as_network(function, find_game(env), "policy", "policy_value")
    ):
        return ModelPolicy(env, network)
    inner = function.func if isinstance(function, functools.partial) else function
    is_batched = getattr(inner, "plyground_batched", False) is True
    return (BatchedFunctionPolicy if is_batched else FunctionPolicy)(env, function)


def _takes_no_mask(function: Callable[..., Any]) -> bool:
    """So that it is no `f(obs, mask)`, and may be a network."""
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return True
    except ValueError:  # A built-in function may not say what it takes.
        pass
    return False


class AgentPolicy(Policy):
    def search_many(self, positions: Positions) -> Analyses:
        found = Analyses.blank(len(positions), self.game.num_actions)
        found.actions = self.act_many(positions)
        return found.finish(positions.masks())

    def warm_up(self, state: Any) -> None:
        self._shown(state)
        if self.batched:
            self._shown_all(Positions.of(self.game, [state]))

    def _shown(self, state: Any) -> tuple[Any, Array]:
        observation = observer_of(self.game).observation(state)
        is_scalar = isinstance(observation, np.ndarray) and not observation.ndim
        return observation[()] if is_scalar else observation, self.game.action_mask(state)

    def _shown_all(self, positions: Positions) -> tuple[Any, Array]:
        """The observations as a vector env would stack them, and the masks."""
        space, count = observation_space_of(self.game), len(positions)
        if space.shape is not None and self.game.has_rules:
            return positions.states.observations(count), positions.masks()
        rows = [self.game.observation(state) for state in positions]
        if space.shape is None:
            empty: Any = create_empty_array(space, count)
            return concatenate(space, rows, empty), positions.masks()
        return np.array(rows), positions.masks()


class FunctionPolicy(AgentPolicy):
    def __init__(self, env: Any, function: Callable[[Any, Array], Any]) -> None:
        super().__init__(env)
        self.function = function

    def act(self, state: Any) -> int:
        return checked_action(self.game, self.function(*self._shown(state)), "The policy function")

    def _choose_among(self, state: Any, allowed: Array, deterministic: bool) -> int | None:
        action = self.function(self._shown(state)[0], allowed.copy())
        return checked_action(self.game, action, "The policy function")


class BatchedFunctionPolicy(FunctionPolicy):
    batched = True

    def act(self, state: Any) -> int:
        return int(self.act_many(Positions.of(self.game, [state]))[0])

    def act_many(self, positions: Positions) -> Array:
        actions = self.function(*self._shown_all(positions))
        return checked_actions(self.game, actions, len(positions), "The batched function")

    def _choose_among(self, state: Any, allowed: Array, deterministic: bool) -> int | None:
        rows = self._shown_all(Positions.of(self.game, [state]))[0]
        action = self.function(rows, allowed[None].copy())
        return checked_action(self.game, action, "The batched function")


class PredictorPolicy(AgentPolicy):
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
        return checked_action(self.game, self._ask(*self._shown(state), True), _PREDICT)

    def sample(self, state: Any) -> int:
        return checked_action(self.game, self._ask(*self._shown(state), False), _PREDICT)

    def _choose_among(self, state: Any, allowed: Array, deterministic: bool) -> int | None:
        if "action_masks" not in self._keywords or self._memory is not None:
            return None  # Asked twice, one with a memory would live the step twice.
        action = self._ask(self._shown(state)[0], allowed.copy(), deterministic)
        return checked_action(self.game, action, _PREDICT)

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

    def __init__(self, env: Any, model: Any, shown_by: Any) -> None:
        from plyground.models.sb3.model import find_preprocessing, policy_takes_batches
        from plyground.models.sb3.owners import policy_of
        from plyground.models.sb3.preprocessing import Preprocessing
        from plyground.models.sb3.spaces import check_actions

        super().__init__(env, model)
        network = policy_of(model)
        check_actions(network.action_space, self.game.num_actions)
        game = find_game(shown_by) if isinstance(shown_by, str | Game) else own_game(shown_by)
        normalized = getattr(self.game, "normalized", False)
        self._preprocess = find_preprocessing(
            model, game, observation_space_of(self.game), shown_by, normalized
        )
        self._sees_batches = isinstance(self._preprocess, Preprocessing)
        recurrent = "sb3_contrib.common.recurrent.policies", "RecurrentActorCriticPolicy"
        self.batched = not is_instance(network, *recurrent) and all(
            str(getattr(part.predict, "__module__", "")).startswith(_VECTORIZED)
            for part in (model, network)
        )
        self.batched = self.batched and policy_takes_batches(network)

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
        return super()._ask(self._preprocess(observation), mask, deterministic)

    def _ask_all(self, positions: Positions, deterministic: bool) -> Array:
        rows, masks = self._shown_all(positions)
        shown = (
            self._preprocess(rows)
            if self._sees_batches
            else np.array([*map(self._preprocess, rows)])
        )
        actions = super()._ask(shown, masks, deterministic)
        return checked_actions(self.game, actions, len(positions), _PREDICT)
