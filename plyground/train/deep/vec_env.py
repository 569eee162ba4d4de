"""A Stable-Baselines3 VecEnv that steps all its games in compiled code."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from plyground.core.game import Array
from plyground.envs.env import begin_episode, render_episode, stream_seed
from plyground.envs.registry import GAMES, resolve_id
from plyground.envs.vector import GameVectorEnv
from plyground.train.deep.any_env import make_masked_env
from plyground.util.errors import PlygroundError, check_int
from plyground.util.limits import MAX_BATCH, MAX_SEED


def make_vec_env(env: str, n_envs: int = 1, seed: int | None = None, **env_kwargs: Any) -> VecEnv:
    """A VecEnv with action masks and episode statistics, for any id with discrete actions.

    A registered game gets the native batched env. Env i is seeded with seed + i.
    """
    id, count = resolve_id(env), check_int("n_envs", n_envs, 1, MAX_BATCH)
    made: VecEnv
    if id in GAMES:
        batch = gym.make_vec(id, count, autoreset_mode=AutoresetMode.SAME_STEP, **env_kwargs)
        assert isinstance(batch, GameVectorEnv)
        made = GameVecEnv(batch)
    else:
        made = DummyVecEnv([lambda: Monitor(make_masked_env(id, env_kwargs))] * count)
    if seed is not None:
        made.seed(check_int("seed", seed, 0, MAX_SEED))
    return made


class GameVecEnv(VecEnv):
    """Gives the same steps as a DummyVecEnv of Monitor-wrapped envs with the same seeds."""

    #: False leaves an info empty unless its episode ended, which is all that a learner reads.
    full_infos = True

    def __init__(self, batch: GameVectorEnv) -> None:
        if batch.is_self_play:
            raise PlygroundError(
                "Stable-Baselines3 takes every reward for one agent's, so it cannot learn with "
                "opponent='self'. Give a policy as the opponent, such as an earlier model."
            )
        self.batch = batch
        self.game = batch.game
        self.episodes = batch.episodes
        self._shared: dict[str, Any] = {"game": batch.game, "spec": batch.spec}
        self._shared |= {"render_mode": batch.render_mode}
        self._shared |= {"metadata": batch.metadata, "action_space": batch.single_action_space}
        self._shared |= {"observation_space": batch.single_observation_space}
        super().__init__(batch.num_envs, batch.single_observation_space, batch.single_action_space)
        self._returns = np.zeros(self.num_envs)
        self._started = time.time()

    def reset(self) -> Array:
        if not any(self._options):
            self.batch.reset(seed=self._seeds)
        else:  # Each env may have options of its own, which Gymnasium's reset cannot say.
            counters = self.episodes.streams.counters.copy()
            self.batch.reset(seed=self._seeds)
            for index, (seed, options) in enumerate(zip(self._seeds, self._options, strict=True)):
                if options:
                    word = counters[index]
                    if seed is not None:
                        word = stream_seed(seeding.np_random(seed)[0])
                    # A counter of 0 is a stream that was never seeded.
                    self.episodes.streams.seed(index, word or stream_seed(self.batch.np_random))
                    begin_episode(self.episodes, index, options)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        observations, info = self.batch.observe()
        self.reset_infos = self._infos(info)
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.batch.advance(self._actions)
        ended = terminated | truncated
        infos = self._infos(info) if self.full_infos else [{} for _ in range(self.num_envs)]
        self._returns += rewards
        rows = ended.nonzero()[0]
        if finished := rows.tolist():
            seconds = round(time.time() - self._started, 6)
            for index, last in zip(finished, self._infos(info, rows), strict=True):
                total, steps = self._returns[index], self.episodes.steps[index]
                infos[index] = last | {
                    "episode": {"r": round(float(total), 6), "l": int(steps), "t": seconds},
                    "terminal_observation": observations[index].copy(),
                    "TimeLimit.truncated": not terminated[index],
                }
            self._returns[rows] = 0
            self.batch.restart(rows, observations, info)
            for index, fresh in zip(finished, self._infos(info, rows), strict=True):
                self.reset_infos[index] = fresh
        return observations, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> Array:
        """Which actions are legal now, a row for each env."""
        return self.batch.action_masks()

    def get_images(self) -> list[Any]:
        return [render_episode(self.episodes, i, "rgb_array") for i in range(self.num_envs)]

    def close(self) -> None:
        self.batch.close()

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == "action_masks" or attr_name in self._shared

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        chosen = self._get_indices(indices)
        if attr_name == "action_masks":
            return [lambda index=index: self.action_masks()[index] for index in chosen]
        if attr_name not in self._shared:
            raise AttributeError(f"The batched env has no attribute {attr_name!r}.")
        return [self._shared[attr_name] for _ in chosen]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise PlygroundError(
            f"Cannot set {attr_name!r}: the batched env's rules are fixed when it is made."
        )

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[list(self._get_indices(indices))]
        if method_name == "render":
            chosen = self._get_indices(indices)
            return [render_episode(self.episodes, index, self.render_mode) for index in chosen]
        raise AttributeError(f"The batched env has no method {method_name!r}.")

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        """It reports episodes as Monitor does, which is what SB3 asks this to find out."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _infos(self, info: dict[str, Array], chosen: Any = slice(None)) -> list[dict[str, Any]]:
        rows = zip(info["action_mask"][chosen], info["score"][chosen].tolist(), strict=True)
        infos = [{"action_mask": mask, "score": score} for mask, score in rows]
        if name := self.game.statistic_name:
            for one, statistic in zip(infos, info[name][chosen].tolist(), strict=True):
                one[name] = statistic
        return infos
