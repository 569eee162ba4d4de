"""Work that this version and our previous release both do, so it uses only names that both have.

A workload compiles what it needs and returns a function, which does some work and says how much.
Run as `workloads.py NAME ARGUMENT... SECONDS`, this file prints a workload's rate.
"""

import json
import sys

import gymnasium as gym
import numba
import numpy as np
from harness import Contender, rate
from numpy.typing import NDArray

import plyground

ENV = "plyground:Game2048-v0"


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


def decisions(spec: str) -> Contender:
    """`predict` on one observation at a time, over 100 boards of a game that greedy plays."""
    env, boards, over = gym.make(ENV, observation="exponents"), [], False
    greedy, policy = plyground.make_policy("greedy", env), plyground.make_policy(spec, env, 0)
    board, _ = env.reset(seed=0)
    while not over:
        boards.append(board)
        board, _, over, _, _ = env.step(greedy.predict(board)[0])
    boards = [boards[index] for index in np.linspace(0, len(boards) - 1, 100, dtype=int)]

    def decide() -> int:
        for board in boards:
            policy.predict(board)
        return len(boards)

    decide()
    return decide


def network_opponent(count: int) -> Contender:
    """Steps of Isolation, with random legal moves against a small convolutional network."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.set_num_threads(1)
    layers = nn.Conv2d(4, 16, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 49, 49)
    opponent = plyground.TorchModel(nn.Sequential(*layers), outputs="policy")
    envs = gym.make_vec("Isolation-v0", count, opponent=opponent)
    _, info = envs.reset(seed=0)
    noises = np.random.default_rng(0).random((5, count, 49))

    def play() -> int:
        nonlocal info
        for noise in noises:
            info = envs.step((info["action_mask"] + noise).argmax(1))[4]
        return len(noises) * count

    play()
    return play


if __name__ == "__main__":
    name, *arguments, seconds = sys.argv[1:]
    print(rate(globals()[name](*map(json.loads, arguments)), float(seconds)))
