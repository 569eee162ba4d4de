"""Any Gymnasium env with discrete actions, made to look like ours to a learner."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv, VectorEnv

from plyground.core.game import Array
from plyground.envs.foreign.plain import Watched, observed_mask
from plyground.envs.registry import GAMES
from plyground.envs.unwrap import make_plain_env
from plyground.util.errors import PlygroundError


class _Masked(gym.Wrapper[Any, Any, Any, Any]):
    """Numbers the actions from 0, and finds their mask wherever the env keeps one."""

    def __init__(self, env: gym.Env[Any, Any], actions: spaces.Discrete, raw: Watched) -> None:
        super().__init__(env)
        self._raw = raw  # Its observations are not flattened.
        self.action_space = spaces.Discrete(actions.n)
        self._first = int(actions.start)
        self._has_method = env.has_wrapper_attr("action_masks")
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
        if self._has_method:
            self._mask = np.array(self.env.get_wrapper_attr("action_masks")(), np.bool_)
        else:
            mask = info.get("action_mask", observed_mask(self._raw.observation))
            self._mask = self._all if mask is None else np.array(mask, np.bool_)
        return {**info, "action_mask": self._mask}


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


def make_batch(id: str, count: int, env_kwargs: Mapping[str, Any]) -> VectorEnv[Any, Any, Any]:
    """A Gymnasium vector env whose info always has an `action_mask`."""
    if id in GAMES:
        return gym.make_vec(id, count, **env_kwargs)
    return SyncVectorEnv([lambda: make_masked_env(id, env_kwargs)] * count)
