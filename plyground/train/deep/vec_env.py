"""A Stable-Baselines3 VecEnv that steps all its games in compiled code."""

import csv
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor, ResultsWriter
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from plyground.core.game import Array
from plyground.envs.env import begin_episode, render_episode, stream_seed
from plyground.envs.interop.masked import make_masked_env, start_info
from plyground.envs.registry import GAMES, resolve_id
from plyground.envs.vector import GameVectorEnv
from plyground.util.errors import PlygroundError, brief, check_choice, check_int
from plyground.util.files import PathLike
from plyground.util.limits import MAX_BATCH, MAX_SEED


def make_vec_env(
    env: str,
    n_envs: int = 1,
    seed: int | None = None,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    wrapper_class: Callable[..., gym.Env[Any, Any]] | None = None,
    wrapper_kwargs: Mapping[str, Any] | None = None,
    monitor_dir: PathLike | None = None,
    monitor_kwargs: Mapping[str, Any] | None = None,
    **env_arguments: Any,
) -> VecEnv:
    """A VecEnv with action masks and episode statistics, for any id with discrete actions.

    A registered game gets the native batched env. Env i is seeded with seed + i. The env's
    arguments may be keywords or `env_kwargs`, and the other options are those of SB3's function.
    A `wrapper_class` needs an env for each game, which is some 50 times slower than the batch.
    """
    id, count = resolve_id(env), check_int("n_envs", n_envs, 1, MAX_BATCH)
    seed = None if seed is None else check_int("seed", seed, 0, MAX_SEED)
    arguments = {**_table("env_kwargs", env_kwargs), **env_arguments}
    if twice := env_arguments.keys() & (env_kwargs or {}).keys():
        raise PlygroundError(f"{min(twice)} is given both as a keyword and in env_kwargs.")
    wrapping, options = (
        _table("wrapper_kwargs", wrapper_kwargs),
        _table("monitor_kwargs", monitor_kwargs),
    )
    if not (callable(wrapper_class) or (wrapper_class is None and not wrapping)):
        raise PlygroundError(
            f"wrapper_class must be a wrapper's class, not {brief(wrapper_class)}."
        )
    folder = None if monitor_dir is None else Path(monitor_dir).expanduser()

    def make_one(index: int) -> gym.Env[Any, Any]:
        lone = gym.make(id, **arguments) if id in GAMES else make_masked_env(id, arguments)
        lone = Monitor(lone, None if folder is None else str(folder / str(index)), **options)
        return wrapper_class(lone, **wrapping) if wrapper_class else lone

    made: VecEnv
    if id in GAMES and wrapper_class is None and options.keys() <= {"info_keywords"}:
        batch = gym.make_vec(id, count, autoreset_mode=AutoresetMode.SAME_STEP, **arguments)
        assert isinstance(batch, GameVectorEnv)
        made = GameVecEnv(batch, folder, **options)
    else:
        made = DummyVecEnv([partial(make_one, index) for index in range(count)])
    if seed is not None:
        made.seed(seed)
    return made


def _table(name: str, given: object) -> Mapping[str, Any]:
    if not (given is None or isinstance(given, Mapping)):
        raise PlygroundError(f"{name} must be a dict, not {brief(given)}.")
    return given or {}


class _MonitorFiles:
    """Monitor's file for each env. They stay closed, since a process may open only so many."""

    def __init__(
        self, folder: Path, count: int, header: dict[str, Any], keys: Sequence[str]
    ) -> None:
        self._paths = [folder.absolute() / f"{index}.{Monitor.EXT}" for index in range(count)]
        for path in self._paths:
            ResultsWriter(str(path), header, tuple(keys)).close()

    def write(self, index: int, episode: Mapping[str, Any]) -> None:
        with self._paths[index].open("a", newline="", encoding="utf-8") as file:
            csv.writer(file).writerow(episode.values())


class GameVecEnv(VecEnv):
    """Gives the same steps as a DummyVecEnv of Monitor-wrapped envs with the same seeds."""

    #: False leaves an info empty unless its episode ended, which is all that a learner reads.
    full_infos = True

    def __init__(
        self,
        batch: GameVectorEnv,
        monitor_dir: Path | None = None,
        info_keywords: Sequence[str] = (),
    ) -> None:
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
        known = ["score", *filter(None, [self.game.statistic_name])]
        known += start_info(self.episodes, 0)
        self._info_keywords = [check_choice("info keyword", key, known) for key in info_keywords]
        self._files = None
        if monitor_dir is not None:
            header = {"t_start": self._started, "env_id": self.game.env_id}
            self._files = _MonitorFiles(monitor_dir, self.num_envs, header, self._info_keywords)

    def reset(self) -> Array:
        if not any(self._options):
            self.batch.reset(seed=self._seeds)
        else:  # Each env may have options of its own, which Gymnasium's reset cannot say.
            counters, seats = self.episodes.streams.counters.copy(), self.episodes.seats.copy()
            self.batch.reset(seed=self._seeds)
            for index, (seed, options) in enumerate(zip(self._seeds, self._options, strict=True)):
                if options:
                    word, self.episodes.seats[index] = counters[index], seats[index]
                    if seed is not None:
                        self.episodes.seed_seats(index, seed)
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
                episode = {"r": round(float(total), 6), "l": int(steps), "t": seconds}
                last |= start_info(self.episodes, index)
                episode |= {key: last[key] for key in self._info_keywords}
                if self._files:
                    self._files.write(index, episode)
                infos[index] = last | {
                    "episode": episode,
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
