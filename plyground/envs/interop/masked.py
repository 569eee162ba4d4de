"""Any Gymnasium env with discrete actions, made to look like ours to a learner."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorEnv

from plyground.core.episodes import Episodes
from plyground.core.game import Array
from plyground.envs.env import GameEnv
from plyground.envs.interop.plain import KeepLastStep, find_mask
from plyground.envs.interop.shared_state import state_that_mixes_copies
from plyground.envs.interop.unwrap import live_state, make_plain_env, wrapped_game
from plyground.envs.registry import GAMES, from_the_opening
from plyground.util.errors import PlygroundError


def start_info(episodes: Episodes, index: int) -> dict[str, bool]:
    """Tells a whole game's score from a part's, where episodes may start elsewhere."""
    return {"from_opening": bool(episodes.starts.is_whole[index])} if episodes.has_starts else {}


class _Masked(gym.Wrapper[Any, Any, Any, Any]):
    """Numbers the actions from 0, and finds their mask wherever the env keeps one."""

    def __init__(self, env: gym.Env[Any, Any], actions: spaces.Discrete, raw: KeepLastStep) -> None:
        super().__init__(env)
        self._raw = raw  # Its observations are not flattened.
        self.action_space = spaces.Discrete(actions.n)
        self._first = int(actions.start)
        self._wrapped = None if self._first else wrapped_game(raw)
        self._mask = self._all = np.ones(int(actions.n), np.bool_)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        return observation, self._with_mask(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(self._first + int(action))
        return observation, reward, terminated, truncated, self._with_mask(info)

    def action_masks(self) -> Array:
        return self._mask

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        raw, inner = self._raw, self.env.unwrapped
        if self._wrapped:
            mask = live_state(raw, self._wrapped).mask
        else:
            mask = find_mask(raw, raw.observation, info)
        self._mask = self._all if mask is None else np.array(mask, np.bool_)
        # One of our games keeps its own score, whatever its wrappers make of the rewards.
        score: dict[str, Any] = {}
        if isinstance(inner, GameEnv):
            score = {"score": float(inner.episodes.scores[0]), **start_info(inner.episodes, 0)}
        return {**info, **score, "action_mask": self._mask}


def make_masked_env(id: str, env_kwargs: Mapping[str, Any]) -> gym.Env[Any, Any]:
    """An env that is no registered game, with masks and with one array as its observation."""
    raw = make_plain_env(id, **env_kwargs)
    env: gym.Env[Any, Any] = raw
    if not isinstance(actions := env.action_space, spaces.Discrete):
        raise PlygroundError(f"{id} has the actions {actions}, and only Discrete ones are learned.")
    if env.observation_space.shape is None:
        if not env.observation_space.is_np_flattenable:
            raise PlygroundError(f"{id}'s observations have no fixed size, which a network needs.")
        env = gym.wrappers.FlattenObservation(env)
    return _Masked(env, actions, raw)


def _make_for_evaluation(id: str, env_kwargs: Mapping[str, Any]) -> gym.Env[Any, Any]:
    if isinstance(inner := (env := make_masked_env(id, env_kwargs)).unwrapped, GameEnv):
        inner._drop_starts()  # The id itself may have been registered with some.
    return env


def make_batch(id: str, count: int, env_kwargs: Mapping[str, Any]) -> VectorEnv[Any, Any, Any]:
    """A vector env for evaluation, whose info always has an `action_mask`."""
    env_kwargs = from_the_opening(id, env_kwargs)
    if id in GAMES:
        return gym.make_vec(id, count, **env_kwargs)
    make = partial(_make_for_evaluation, id, env_kwargs)
    if name := state_that_mixes_copies(make):
        raise PlygroundError(
            f"Training plays several copies of {id} at once, and they all share {name}. "
            "Keep that state on self."
        )
    return SyncVectorEnv([make] * count)
