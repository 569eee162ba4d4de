"""Steps a second of Game2048-v0, alone and in a batch."""

from functools import partial

import gymnasium as gym
import numba
import numpy as np
from harness import Contender, Row, Setup, rate
from numpy.typing import NDArray

ENV = "plyground:Game2048-v0"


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


@numba.njit
def random_legal(masks: NDArray[np.int8], keys: NDArray[np.int8]) -> NDArray[np.int64]:
    """Each row's legal action with the largest random key. Pgx's sampling is compiled too."""
    actions = np.empty(len(masks), np.int64)
    for row in range(len(masks)):
        best = 0
        for action in range(4):
            best = max(best, masks[row, action] * (4 * keys[row, action] + action))
        actions[row] = best & 3
    return actions


def batch_stepper(count: int, observation: str = "exponents") -> Contender:
    """A function that steps `count` envs fifty times, and returns the steps made."""
    envs = gym.make_vec(ENV, num_envs=count, observation=observation)
    _, info = envs.reset(seed=0)
    orders = np.random.default_rng(0).random((50, count, 4)).argsort().astype(np.int8) + 1

    def play() -> int:
        nonlocal info
        for keys in orders:
            info = envs.step(random_legal(info["action_mask"], keys))[4]
        return len(orders) * count

    play()
    return play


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
        20,
        partial(batch, "exponents", "pgx_steps.py"),
    ),
    "batch-onehot": Row(
        "1,024 envs, random legal moves, one-hot (steps/s)",
        "Pgx, jitted and scanned",
        None,
        partial(batch, "onehot", "pgx_steps.py"),
    ),
}
