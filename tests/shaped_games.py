"""Rewards and observations as users write them, and a small game with no grid."""

import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL
from plyground.envs.registry import GAMES

ID, DICE, PLAIN_DICE, FINAL = "Game2048-v0", "ShapedDice-v0", "PlainShapedDice-v0", -50.0


def tidy(before, action, after, points):
    """It has none of the board's symmetries, and reads all that it is given."""
    return points / 4 + (after == 0).sum() / 8 + after[0, 1] - before[1, 0] + action / 16


def features(cells, out):
    out[0], out[1], out[2], out[3] = cells.max(), (cells == 0).sum(), cells[0, 1], cells[1, 0]


def by_column(before, action, after, points):
    return 2 * points + action / 64


def dice_reward(before, action, after, points):
    return 3 * points + after[0] - before[0] / 2


def dice_features(state, out):
    out[0], out[1] = 2 * state[0], 7


class PlainDice(plyground.Game):
    """Walk one or two steps to 6. Chance then may add a step, for a point. (place, rolls)"""

    num_actions = 2
    observation_space = spaces.Box(0, 9, (2,), np.int64)

    def initial_state(self):
        return 0, 0

    def to_move(self, state):
        return TERMINAL if state[0] >= 6 else CHANCE if state[1] else 0

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0] + 1 + action, 1), 0.5 * action

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        return (state[0] + index, 0), 0.5

    def chance_points(self, state, outcome):
        return 1.0 * (outcome[0] - state[0])

    def observe(self, state, out):
        out[0], out[1] = state

    def from_observation(self, observation):
        return int(observation[0]), int(observation[1])


class Dice(PlainDice, plyground.Compiled):
    pass


@pytest.fixture(scope="module")
def registered():
    box = spaces.Box(0, 20, (4,), np.float32)
    for suffix, compiled in (("", True), ("_in_python", False)):
        plyground.register_reward(ID, f"tidy{suffix}", tidy, FINAL, compiled=compiled)
        plyground.register_observation(ID, f"features{suffix}", box, features, compiled=compiled)
    plyground.register_reward("ConnectFour-v0", "column", by_column)
    if DICE in GAMES:
        return
    for id, game in ((DICE, Dice), (PLAIN_DICE, PlainDice)):
        plyground.register_game(id, game)
        plyground.register_reward(id, "mine", dice_reward, FINAL)
        plyground.register_observation(id, "mine", spaces.Box(0, 20, (2,)), dice_features)
