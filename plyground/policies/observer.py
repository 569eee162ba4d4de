"""What an env shows, for a policy that needs nothing else of it: observations and masks."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from plyground.core.game import AnyGame, Array
from plyground.core.shaping import observation_space_of
from plyground.envs.interop.plain import PlainGame, Snapshot, observed_mask
from plyground.envs.interop.unwrap import live_masks, own_game, wrapped_game
from plyground.policies.actions import checked_masks
from plyground.policies.interop.adapters import ThroughWrappers
from plyground.policies.interop.agents import AgentPolicy
from plyground.policies.policy import Policy, check_same_rules, is_batch_of
from plyground.policies.positions import Positions
from plyground.policies.registry import env_of
from plyground.util.errors import PlygroundError


def observer_for(env: Any) -> Policy:
    """A policy that reads `env` as an outside agent would. It is never asked to choose."""
    if view := wrapped_game(env := env_of(env)):
        bare = None if view.effects.changes_either else partial(_Observer, view.rules)
        return ThroughWrappers(env, _Observer(view), bare)
    return _Observer(env)


def seen_in(game: AnyGame, positions: Positions) -> list[Any]:
    """Each position as its player sees it, such that two that look alike are equal.

    With a game's rules, that is the bytes of a record, which are quick to make.
    """
    masks = positions.masks()
    if isinstance(game, PlainGame):
        shown = zip(map(game.observation, positions), masks, strict=True)
        return [Snapshot(*one, 0.0, False) for one in shown]
    records = np.empty(len(masks), _record(game))
    records["observation"], records["mask"] = positions.states.observations(len(masks)), masks
    return list(records.view(f"V{records.itemsize}").tolist())


def stack(game: AnyGame, seen: list[Any]) -> tuple[Any, Array]:
    """The observations and masks of what `seen_in` gave, as a vector env would stack them."""
    if not isinstance(game, PlainGame):
        records = np.frombuffer(b"".join(seen), _record(game))
        return records["observation"].copy(), records["mask"].copy()
    rows, masks = [one.observation for one in seen], np.array([one.mask for one in seen])
    if (space := game.observation_space).shape is not None:
        return np.array(rows), masks  # A wrapper may not keep to its space's dtype.
    empty: Any = create_empty_array(space, len(seen))
    return concatenate(space, rows, empty), masks


def _record(game: AnyGame) -> np.dtype[Any]:
    space: Any = observation_space_of(game)
    return np.dtype([("observation", space.dtype, space.shape), ("mask", "?", (game.num_actions,))])


class _Observer(AgentPolicy):
    """It takes batches from a plain env too, which a policy that copies the env cannot."""

    def __init__(self, env: Any) -> None:
        self._is_plain_vector = hasattr(env, "num_envs") and own_game(env) is None
        super().__init__(_game_of(env) if self._is_plain_vector else env)
        if self._is_plain_vector:
            self._env = env

    def _check_made_for(self, env: Any) -> None:
        if (view := wrapped_game(env)) and view.effects.changes_either:
            raise PlygroundError(
                f"The policy was made for an env without {', '.join(view.effects.names)}. "
                "Make it from this env."
            )
        check_same_rules(self.game, _Observer(env).game)

    def _states(self, observation: Any, mask: Any = None) -> tuple[list[Any], bool]:
        if not isinstance(game := self.game, PlainGame):
            return super()._states(observation, mask)
        if (shape := game.observation_space.shape) is None:
            is_batch = self._is_plain_vector
        else:
            is_batch = is_batch_of(shape, np.shape(observation))
        if not is_batch and isinstance(self._env, gym.Env):
            return super()._states(observation, mask)
        batch = batch_space(game.observation_space)
        rows = list(iterate(batch, observation)) if is_batch else [observation]
        if mask is None:
            mask = self._masks(game, observation, len(rows))
        masks = checked_masks(game, mask, len(rows))
        shown = zip(rows, masks | ~masks.any(1, keepdims=True), strict=True)
        return [Snapshot(*one, 0.0, False) for one in shown], is_batch

    def _masks(self, game: PlainGame, observations: Any, count: int) -> Any:
        if (masks := observed_mask(observations)) is not None:
            return np.asarray(masks)
        if isinstance(self._env, str | PlainGame):  # There is no env in play to ask.
            masks = [] if game.env.has_wrapper_attr("action_masks") else None
        else:
            masks = _live_masks(self._env)
        if masks is None:
            return np.ones((count, game.num_actions), np.bool_)
        if len(masks) != count:
            raise PlygroundError(
                f"Legal actions are read from the env, which is playing {len(masks)} game(s), not "
                f"{count}. Make the policy from the env that it will play."
            )
        return masks


def _game_of(envs: Any) -> PlainGame:
    """A plain vector env as a game that is only its id and the spaces of one env."""
    first = getattr(envs.unwrapped, "envs", [envs])[0].unwrapped
    lone = gym.Env[Any, Any]()
    lone.observation_space = getattr(envs, "single_observation_space", envs.observation_space)
    lone.action_space = getattr(envs, "single_action_space", envs.action_space)
    lone.spec = getattr(first, "spec", None)
    game = PlainGame(lone)
    game.env_id = lone.spec.id if lone.spec else type(first).__name__
    return game


def _live_masks(env: Any) -> Any:
    """What each of its envs answers to `action_masks`, or None if they have no such method."""
    if isinstance(env, gym.Env):
        return live_masks(env) if env.has_wrapper_attr("action_masks") else None
    if hasattr(inner := env.unwrapped, "call"):
        return live_masks(env) if inner.call("has_wrapper_attr", "action_masks")[0] else None
    if hasattr(inner, "has_attr"):  # SB3's.
        return live_masks(env) if inner.has_attr("action_masks") else None
    return inner.action_masks() if hasattr(inner, "action_masks") else None
