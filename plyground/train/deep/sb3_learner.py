"""Running a Stable-Baselines3 algorithm in slices, under a plyground run's budget."""

import math
from collections.abc import Mapping
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from plyground.models.sb3_policies import NetworkExtractor, policy_arguments
from plyground.models.torch.architectures import Network
from plyground.train.deep.learner import Learner
from plyground.train.deep.vec_env import GameVecEnv, make_vec_env

_METRICS = ("loss", "value_loss", "entropy_loss", "approx_kl", "explained_variance")


class ScaledRewards(VecEnvWrapper):
    """Multiplies the rewards, and adds each finished game's own score to `scores`."""

    def __init__(self, venv: VecEnv, scale: float, scores: list[float] | None = None) -> None:
        super().__init__(venv)
        self.scale = scale
        self.scores = scores

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = self.venv.step_wait()
        if self.scores is not None:
            is_game = isinstance(self.venv, GameVecEnv)
            for info in (infos[index] for index in ended.nonzero()[0]):
                self.scores.append(info["score"] if is_game else info["episode"]["r"])
        return observations, rewards * self.scale, ended, infos


class SB3Learner(Learner):
    """A subclass makes its algorithm with `arguments()`, and hands it to `drive`."""

    def arguments(self) -> dict[str, Any]:
        config = self.config
        env = make_vec_env(config.env, config.envs, **config.env_kwargs)
        if isinstance(env, GameVecEnv):
            env.full_infos = False
        policy = policy_arguments(self.architecture.to_json(), self.module)
        return {
            "env": ScaledRewards(env, self.info.reward_scale, self.scores),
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
