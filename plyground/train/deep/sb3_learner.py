"""Running a Stable-Baselines3 algorithm in slices, under a plyground run's budget."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from plyground.envs.interop.unwrap import own_game
from plyground.models.sb3_policies import NetworkExtractor, policy_arguments
from plyground.models.torch.architectures import Network, OwnNetwork
from plyground.train.curriculum import training_arguments
from plyground.train.deep.learner import Learner
from plyground.train.deep.vec_env import GameVecEnv, make_vec_env

_METRICS = ("loss", "value_loss", "entropy_loss", "approx_kl", "explained_variance")


def _storable(space: spaces.Space[Any]) -> spaces.Space[Any]:
    """SB3 takes only a flat MultiDiscrete. Our networks read a Box of its numbers alike."""
    if isinstance(space, spaces.MultiDiscrete) and space.nvec.ndim > 1:
        return spaces.Box(space.start, space.start + space.nvec - 1, dtype=space.nvec.dtype.type)
    return space


class ScaledRewards(VecEnvWrapper):
    """Multiplies the rewards, and adds each whole game's own score to `scores`."""

    def __init__(self, venv: VecEnv, scale: float, scores: list[float] | None = None) -> None:
        super().__init__(venv, _storable(venv.observation_space))
        self.scale = scale
        self.scores = scores
        self._is_game = scores is not None and own_game(venv) is not None

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = self.venv.step_wait()
        if self.scores is not None:
            for info in (infos[index] for index in ended.nonzero()[0]):
                if info.get("from_opening", True):
                    self.scores.append(info["score"] if self._is_game else info["episode"]["r"])
        return observations, rewards * self.scale, ended, infos


class _AsFloat32(VecEnvWrapper):
    """SB3 sends observations to the device as they are, and Apple's GPUs have no float64."""

    def __init__(self, venv: VecEnv) -> None:
        own, largest = venv.observation_space, np.finfo(np.float32).max
        assert isinstance(own, spaces.Box)
        low, high = np.clip([own.low, own.high], -largest, largest).astype(np.float32)
        super().__init__(venv, spaces.Box(low, high))

    def reset(self) -> VecEnvObs:
        return np.asarray(self.venv.reset(), np.float32)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = self.venv.step_wait()
        for info in (infos[index] for index in ended.nonzero()[0]):
            info["terminal_observation"] = np.asarray(info["terminal_observation"], np.float32)
        return np.asarray(observations, np.float32), rewards, ended, infos


class SB3Learner(Learner):
    """A subclass makes its algorithm with `arguments()`, and hands it to `drive`."""

    def arguments(self) -> dict[str, Any]:
        config = self.config
        env = make_vec_env(
            config.env, config.envs, env_kwargs=training_arguments(config, self.game)
        )
        if isinstance(env, GameVecEnv):
            env.full_infos = False
        scaled: VecEnv = ScaledRewards(env, self.info.reward_scale, self.scores)
        policy = policy_arguments(self.architecture.to_json(), self.module)
        return {
            "env": _AsFloat32(scaled) if env.observation_space.dtype == np.float64 else scaled,
            "policy_kwargs": policy | {"optimizer_kwargs": self.adam_arguments},
            "gamma": config.discount,
            "batch_size": config.batch_size,
            "device": self.device,
        }

    def drive(self, algorithm: BaseAlgorithm, steps_in_slice: int) -> None:
        self.algorithm = algorithm
        self.steps_in_slice = steps_in_slice
        self.optimizer = algorithm.policy.optimizer
        self.adopt(networks_of(algorithm)[0])
        algorithm.set_logger(Logger(None, []))

    def begin(self, seed: int, steps: int) -> None:
        algorithm = self.algorithm
        for target in networks_of(algorithm)[1:]:
            target.load_state_dict(self.network.state_dict())
            if isinstance(target, OwnNetwork) and isinstance(self.network, OwnNetwork):
                own = self.network.value_range
                target.value_range.low, target.value_range.high = own.low, own.high
        algorithm.set_random_seed(seed)

    def learn(self, fraction: float, rate: float) -> tuple[int, Mapping[str, float]]:
        algorithm, before = self.algorithm, self.algorithm.num_timesteps
        algorithm.lr_schedule = ConstantSchedule(rate)
        algorithm.learn(self.steps_in_slice, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        logged = {
            key.removeprefix("train/"): v for key, v in algorithm.logger.name_to_value.items()
        }
        metrics = {name: float(logged[name]) for name in _METRICS if name in logged}
        # It is NaN when every return is the same, which is no sign of divergence.
        if math.isnan(metrics.get("explained_variance", 0.0)):
            del metrics["explained_variance"]
        return algorithm.num_timesteps - before, metrics


def networks_of(algorithm: BaseAlgorithm) -> list[Network]:
    """The network that learns, and then DQN's target network."""
    parts = algorithm.policy.modules()
    return [part.network for part in parts if isinstance(part, NetworkExtractor)]
