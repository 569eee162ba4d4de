"""Steps a second of Game2048-v0, alone and in a batch."""

from functools import partial

import gymnasium as gym
import numpy as np
from harness import Contender, Row, Setup, rate
from workloads import ENV, batch_stepper


def one_env(setup: Setup) -> tuple[Contender, Contender]:
    peer = setup.peer("gymnasium_2048_steps.py")
    env = gym.make(ENV, observation="exponents")
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(4, size=1_000).tolist()

    def play() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    play()
    return lambda: rate(play, setup.seconds), peer


def batch(observation: str, script: str, setup: Setup) -> tuple[Contender, Contender]:
    peer, play = setup.peer(script), batch_stepper(1_024, observation)
    return lambda: rate(play, setup.seconds), peer


ROWS = {
    "env": Row("One env through `gym.make`, exponents (steps/s)", "gymnasium-2048", 25, one_env),
    "batch": Row(
        "1,024 envs, random legal moves, exponents (steps/s)",
        "gymnasium-2048",
        500,
        partial(batch, "exponents", "gymnasium_2048_steps.py"),
    ),
    "batch-pgx": Row(
        "1,024 envs, random legal moves, exponents (steps/s)",
        "Pgx, jitted and scanned",
        70,
        partial(batch, "exponents", "pgx_steps.py"),
    ),
    "batch-onehot": Row(
        "1,024 envs, random legal moves, one-hot (steps/s)",
        "Pgx, jitted and scanned",
        40,
        partial(batch, "onehot", "pgx_steps.py"),
    ),
    "batch-previous": Row(
        "1,024 envs, random legal moves, exponents (steps/s)",
        "plyground 0.2.0",
        1.3,
        lambda setup: setup.both_versions(batch_stepper, 1_024, "exponents"),
    ),
}
