"""Tetris on 10×20: the native vector env, and the bcts player."""

import itertools

import gymnasium as gym
import numba
import numpy as np
from harness import Contender, Row, Setup, rate

from plyground.evaluate.games_job import GamesJob
from plyground.runs.portable import EnvRecipe

ENVS = 1024
TARGET_DECISIONS = 300_000


@numba.njit
def random_legal(masks, uniforms):
    actions = np.zeros(len(masks), np.int64)
    for index, mask in enumerate(masks):
        remaining = int(uniforms[index] * mask.sum())
        for action in range(len(mask)):
            remaining -= mask[action]
            if remaining < 0:
                actions[index] = action
                break
    return actions


def vector_envs(setup: Setup) -> tuple[Contender, Contender]:
    theirs = setup.peer("jumanji_tetris.py", ENVS)
    envs, random = gym.make_vec("Tetris-v0", num_envs=ENVS), np.random.default_rng(0)
    masks = envs.reset(seed=0)[1]["action_mask"]

    def step() -> int:
        nonlocal masks
        placements = np.count_nonzero(masks[:, 0])  # A step that resets an env places nothing.
        masks = envs.step(random_legal(masks, random.random(ENVS)))[4]["action_mask"]
        return placements

    step()
    return lambda: rate(step, setup.seconds), theirs


def bcts(setup: Setup) -> tuple[Contender, Contender]:
    job = GamesJob(EnvRecipe("Tetris-v0"), {"bcts": "greedy:value=bcts"}, max_moves=20_000)
    seeds = itertools.count()
    job.warm_up("bcts")
    return (
        lambda: rate(lambda: job.play(("bcts", next(seeds))).game.moves, setup.seconds),
        lambda: TARGET_DECISIONS,
    )


ROWS = {
    "tetris-envs": Row("Tetris, 1,024 envs, placements/s", "Jumanji", 10, vector_envs),
    "tetris-bcts": Row("Tetris, bcts player, decisions/s", "a fixed 300,000", 1, bcts),
}
