"""Work that this version and our previous release both do, so it uses only names that both have.

A workload compiles what it needs and returns a function, which does some work and says how much.
Run as `workloads.py NAME ARGUMENT...`, this file serves rounds of a workload to the harness.
"""

import json
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numba
import numpy as np
from harness import Contender, serve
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


def greedy_boards(env: gym.Env, count: int) -> list[NDArray]:
    """Observations spread evenly over a game that greedy plays."""
    greedy, boards, over = plyground.make_policy("greedy", env), [], False
    board, _ = env.reset(seed=0)
    while not over:
        boards.append(board)
        board, _, over, _, _ = env.step(greedy.predict(board)[0])
    return [boards[index] for index in np.linspace(0, len(boards) - 1, count, dtype=int)]


def deciding(choose: Callable[[Any], object], positions: list[Any]) -> Contender:
    """A function that chooses in each position, and has done so once."""

    def decide() -> int:
        for position in positions:
            choose(position)
        return len(positions)

    decide()
    return decide


def decisions(spec: str) -> Contender:
    """`predict` on one observation at a time, over 100 boards of a game that greedy plays."""
    env = gym.make(ENV, observation="exponents")
    return deciding(plyground.make_policy(spec, env, 0).predict, greedy_boards(env, 100))


def deep_searches(boards: list[list[list[int]]], value: str, depth: int | None) -> Contender:
    """Expectimax on boards of exponents. With no `depth`, each has nneonneo's own."""
    env, arrays = gym.make(ENV, observation="exponents"), np.array(boards, np.uint8)
    # Its limit is max(3, distinct tiles - 2) layers of chance, which is our depth less one.
    depths = [depth or max(3, len(set(board.flat) - {0}) - 2) + 1 for board in arrays]
    policies = {one: plyground.Expectimax(env, depth=one, value=value) for one in set(depths)}
    positions = [(policies[one], board) for one, board in zip(depths, arrays, strict=True)]
    return deciding(lambda position: position[0].predict(position[1]), positions)


def searches(example: str, id: str, spec: str) -> Contender:
    """`act` on 20 positions of random games. `example` is the file that registers `id`, if any."""
    if id not in gym.registry:
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / example))
    env, draws, states = gym.make(id), np.random.default_rng(0), []
    _, info = env.reset(seed=0)
    while len(states) < 20:
        states.append(env.unwrapped.state)
        *_, over, _, info = env.step(draws.choice(np.flatnonzero(info["action_mask"])))
        info = env.reset()[1] if over else info
    return deciding(plyground.make_policy(spec, env, 0).act, states)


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


def convolutional_search(depth: int) -> Contender:
    """Expectimax over a small convolutional network, on 10 boards of a game that greedy plays."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.set_num_threads(1)
    env = gym.make(ENV)
    boards = greedy_boards(env, 10)
    planes = nn.Conv2d(len(boards[0]), 32, 2), nn.ReLU(), nn.Conv2d(32, 32, 2), nn.ReLU()
    network = nn.Sequential(*planes, nn.Flatten(), nn.Linear(128, 1))
    return deciding(plyground.Expectimax(env, depth=depth, value=network).predict, boards)


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    serve(globals()[name](*map(json.loads, arguments)))
