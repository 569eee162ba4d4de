"""What a user's reward and observation cost, and the afterstates of stored boards."""

import functools
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from harness import Contender, Row, Setup, rate
from rows_deep import one_thread

import plyground

ENV = "Game2048-v0"
BATCH, BOARDS = 256, 100_000


def room(before: Any, action: int, after: Any, points: float) -> float:
    """The points, and 2 for each empty cell."""
    empty = 0
    for cell in after.flat:
        empty += cell == 0
    return points + 2.0 * empty


def room_in_numpy(before: Any, action: int, after: Any, points: float) -> float:
    return points + 2.0 * (after == 0).sum()


def scaled(cells: Any, out: Any) -> None:
    for row in range(4):
        for col in range(4):
            out[0, row, col] = cells[row, col] / 17
            out[1, row, col] = cells[row, col] == 0


@functools.cache
def register() -> None:
    plyground.register_reward(ENV, "room", room)
    plyground.register_reward(ENV, "room_in_numpy", room_in_numpy)
    plyground.register_observation(ENV, "scaled", gym.spaces.Box(0, 1, (2, 4, 4)), scaled)


def sb3_batch(setup: Setup) -> tuple[Contender, Contender]:
    one_thread()
    register()
    from plyground.sb3 import make_vec_env

    def contender(**arguments: Any) -> Contender:
        envs = make_vec_env(ENV, BATCH, seed=0, **arguments)
        moves = np.random.default_rng(0).integers(4, size=(100, BATCH))
        envs.reset()

        def steps() -> int:
            for actions in moves:
                envs.step(actions)
            return moves.size

        steps()
        return lambda: rate(steps, setup.seconds)

    return contender(reward="room", observation="scaled"), contender()


def learner(config: dict[str, Any], reward: str, setup: Setup) -> tuple[Contender, Contender]:
    register()
    if config["algorithm"] != "td":
        one_thread()

    def moves_a_second(reward: str) -> float:
        keys = config | {"workers": 1, "evaluations": 0, "env_kwargs": {"reward": reward}}
        with tempfile.TemporaryDirectory() as folder:
            plyground.train_model(keys, folder)
            seconds, steps = Path(folder, "progress.csv").read_text().split()[-1].split(",")[:2]
        return int(steps) / float(seconds)

    return lambda: moves_a_second(reward), lambda: moves_a_second("score")


def stored_boards(setup: Setup) -> tuple[Contender, Contender]:
    envs: Any = gym.make_vec(ENV, BOARDS)
    boards = envs.reset(seed=0)[0]
    for actions in np.random.default_rng(0).integers(4, size=(40, BOARDS)):
        boards = envs.step(actions)[0]

    def ours() -> int:
        return len(plyground.afterstates(envs, boards).rewards)

    def own() -> int:
        return len(envs.afterstates().rewards)

    ours(), own()
    return lambda: rate(ours, setup.seconds), lambda: rate(own, setup.seconds)


TD = {"algorithm": "td", "tuples": "4x6", "steps": 10_000_000}
VALUE_NET = {"algorithm": "value-net", "steps": 100_000, "tensorboard": False, "device": "cpu"}
OURS = "the same with ours"

ROWS = {
    "shaped-sb3": Row(
        "SB3's batch of 256, with a user's reward and observation (steps/s)", OURS, 0.7, sb3_batch
    ),
    "shaped-td": Row(
        "`td` with a user's reward (moves/s)",
        OURS,
        0.8,
        functools.partial(learner, TD, "room"),
        rounds=3,
    ),
    "shaped-td-numpy": Row(
        "`td` with a user's reward that makes an array (moves/s)",
        OURS,
        None,
        functools.partial(learner, TD, "room_in_numpy"),
        rounds=3,
    ),
    "shaped-value-net": Row(
        "`value-net` with a user's reward (moves/s)",
        OURS,
        0.8,
        functools.partial(learner, VALUE_NET, "room"),
        rounds=3,
    ),
    "stored-afterstates": Row(
        "`afterstates` of 100,000 stored boards (boards/s)",
        "a vector env's own",
        0.5,
        stored_boards,
    ),
}
