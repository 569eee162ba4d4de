"""Games whose states hold arrays, floats and named tuples. Each compiles as it is."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL


class Field(NamedTuple):
    crops: np.ndarray
    money: float
    history: tuple
    days: int
    raining: bool


class Farm(plyground.Game):
    """Plant a plot, and then it may rain on the first row."""

    num_actions = 4
    observation_space = spaces.Box(0, 9, (2, 2), np.int8)

    def initial_state(self):
        return Field(np.zeros((2, 2), np.int8), 1.0, (0,) * 9, 0, False)

    def to_move(self, state):
        return CHANCE if state.raining else TERMINAL if state.days == 3 else 0

    def is_legal(self, state, action):
        return state.crops[action // 2, action % 2] < 2

    def apply(self, state, action):
        crops = state.crops.copy()
        crops[action // 2, action % 2] += 1
        history = plyground.replace(state.history, state.days, action)
        money = state.money * (1.5 if action else 0.25)
        return Field(crops.T, money, history, state.days + 1, True), money * crops[0, 1]

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        crops = state.crops.copy()
        crops[0] += index
        return Field(crops, state.money, state.history, state.days, False), (0.75, 0.25)[index]

    def observe(self, state, out):
        out.flat[:] = tuple(state.crops.flat)


class Noughts(plyground.Game):
    """The whole state is one array, just like the observation."""

    players, num_actions, value_bound = 2, 9, 1.0
    observation_space = spaces.Box(-1, 1, (3, 3), np.int8)

    def initial_state(self):
        return np.zeros((3, 3), np.int8)

    def is_won(self, b):
        for i in range(3):
            if abs(b[i, 0] + b[i, 1] + b[i, 2]) == 3 or abs(b[0, i] + b[1, i] + b[2, i]) == 3:
                return True
        return abs(b[0, 0] + b[1, 1] + b[2, 2]) == 3 or abs(b[0, 2] + b[1, 1] + b[2, 0]) == 3

    def to_move(self, board):
        return TERMINAL if self.is_won(board) or board.all() else int(board.sum())

    def is_legal(self, board, action):
        return board.flat[action] == 0

    def apply(self, board, action):
        after = board.copy()
        after.flat[action] = 1 - 2 * board.sum()
        return after, self.is_won(after)

    def observe(self, board, out):
        for cell in range(9):
            out.flat[cell] = board.flat[cell]

    def from_observation(self, observation):
        return observation.copy()
