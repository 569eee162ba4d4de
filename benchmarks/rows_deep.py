"""MaskablePPO's steps a second, and MCTS's simulations a second with a torch network."""

import subprocess
import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np
from harness import Contender, Row, Setup, Skip, rate

import plyground

ENV = "Game2048-v0"
ENVS = 16
SETTINGS = {"n_steps": 128, "batch_size": 256, "n_epochs": 4, "seed": 0, "device": "cpu"}
SIMULATIONS = 800


def one_thread() -> Any:
    try:
        import sb3_contrib  # noqa: F401
        import torch
    except ImportError:
        raise Skip("needs the deep extra") from None
    torch.set_num_threads(1)
    return torch


class Training:
    """MaskablePPO on a VecEnv, with a clock around every call that reaches the env."""

    def __init__(self, env: Any) -> None:
        from sb3_contrib import MaskablePPO

        self.env_seconds = 0.0
        for name in ("step_async", "step_wait", "env_method"):
            setattr(env, name, self.timed(getattr(env, name)))
        self.model = MaskablePPO(
            "MlpPolicy", env, policy_kwargs={"net_arch": [128, 128]}, **SETTINGS
        )
        self.learn()

    def timed(self, method: Any) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            started = time.perf_counter()
            result = method(*args, **kwargs)
            self.env_seconds += time.perf_counter() - started
            return result

        return call

    def learn(self) -> int:
        steps = ENVS * SETTINGS["n_steps"]
        self.model.learn(steps, reset_num_timesteps=False)
        return steps


def our_training() -> Training:
    one_thread()
    from plyground.sb3 import make_vec_env

    return Training(make_vec_env(ENV, ENVS))


class PeerMasks(gym.Wrapper):
    """The masks that gymnasium-2048 lacks, from its own rules."""

    def action_masks(self) -> Any:
        env = self.unwrapped
        return np.array([env.apply_action(env.board, action)[2] for action in range(4)])


def peer_training(setup: Setup) -> Training:
    """It runs in this process, so that both sides have the same torch and SB3."""
    if setup.peer_python is None:
        raise Skip("needs --peer-python")
    from stable_baselines3.common.env_util import make_vec_env

    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    sys.path.append(subprocess.check_output([setup.peer_python, "-c", where], text=True).strip())
    id = "gymnasium_2048:gymnasium_2048/TwentyFortyEight-v0"
    return Training(make_vec_env(lambda: PeerMasks(gym.make(id)), ENVS))


def ppo(setup: Setup) -> tuple[Contender, Contender]:
    ours, theirs = our_training(), peer_training(setup)
    return lambda: rate(ours.learn, setup.seconds), lambda: rate(theirs.learn, setup.seconds)


def env_share(setup: Setup) -> tuple[Contender, Contender]:
    """Both rates are of one run, so a ratio of 10 means a tenth of the time in the env."""
    training, overall = our_training(), []

    def in_env() -> float:
        training.env_seconds, before = 0.0, training.model.num_timesteps
        overall.append(rate(training.learn, setup.seconds))
        return (training.model.num_timesteps - before) / training.env_seconds

    return in_env, overall.pop


def network_mcts(setup: Setup) -> tuple[Contender, Contender]:
    torch = one_thread()
    from plyground.models.torch.architectures import NetworkDesign

    torch.manual_seed(0)
    keys = {"head": "value", "body": "patterns", "shape": [4, 4], "actions": 0}
    network = NetworkDesign(**keys, embedding=8, layers=[16]).build()  # As in value-net.toml.
    torch.nn.init.normal_(network.embedding.table)

    class OneBoardACall(torch.nn.Module):
        def forward(self, boards: Any) -> Any:
            return torch.cat([network(board[None]) for board in boards])

    env = gym.make(ENV, observation="exponents")
    observation, _ = env.reset(seed=0)
    boards, player = [], plyground.make_policy("ntuple", env)
    for _ in range(400):
        observation = env.step(player.predict(observation)[0])[0]
        boards.append(observation)

    def contender(module: Any, **options: Any) -> Contender:
        policy = plyground.MCTS(env, simulations=SIMULATIONS, value=module, seed=0, **options)

        def search() -> int:
            return SIMULATIONS * len(policy.predict(np.array(boards[99::100]))[0])

        policy.predict(boards[0])
        return lambda: rate(search, setup.seconds)

    return contender(network), contender(OneBoardACall(), batch=1)


ROWS = {
    "ppo": Row("MaskablePPO, 16 envs, 128×128 net, steps/s", "on gymnasium-2048", 2, ppo),
    "ppo-env-share": Row(
        "That MaskablePPO, steps per second spent in the env", "per second in all", 10, env_share
    ),
    "network-mcts": Row(
        "MCTS with a torch value network, simulations/s", "one board a call", 10, network_mcts
    ),
}
