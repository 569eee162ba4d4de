"""Games over plain tuples, written as a new user would write them. Each compiles as it is."""

import numpy as np
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL, replace

DIRECTIONS = [(0, 1), (1, -1), (1, 0), (1, 1)]


class InARow(plyground.Game):
    """Placement, in one flat tuple whose last field is the turn."""

    players = 2

    def __init__(self, size=8, length=4):
        self.num_actions = size * size
        self.observation_space = spaces.Box(0, 2, (size * size + 1,), np.int8)
        lines = [
            tuple((row + k * down) * size + col + k * right for k in range(length))
            for row, col in np.ndindex(size, size)
            for down, right in DIRECTIONS
            if row + (length - 1) * down < size and 0 <= col + (length - 1) * right < size
        ]
        self.through = tuple(
            tuple(line for line in lines if cell in line) for cell in range(size * size)
        )

    def initial_state(self):
        return (0,) * self.num_actions + (0,)

    def to_move(self, state):
        return state[-1] if state[-1] < 2 and 0 in state[:-1] else TERMINAL

    def is_legal(self, state, action):
        return state[action] == 0

    def apply(self, state, action):
        player = state[-1]
        after = replace(state, action, player + 1)
        won = any(all(after[cell] == player + 1 for cell in line) for line in self.through[action])
        return replace(after, -1, 2 if won else 1 - player), won

    def observe(self, state, out):
        out.flat[:] = state


class Sowing(plyground.Game):
    """Short tuples, a flag, and a scratch array: roll a die to fill a pit, then sow any pit."""

    num_actions = 3
    observation_space = spaces.Box(0, 99, (5,), np.int64)

    def initial_state(self):
        return (1,) * self.num_actions, 3, True

    def to_move(self, state):
        pits, turns, rolling = state
        return TERMINAL if not turns or not any(pits) else CHANCE if rolling else 0

    def is_legal(self, state, action):
        return state[0][action] > 0

    def apply(self, state, action):
        pits, turns, _ = state
        sown = np.array(replace(pits, action, 0) + (0,))  # noqa: RUF005
        for step in range(pits[action]):
            sown[(action + 1 + step) % 4] += 1
        return (tuple(sown[:3]), turns - 1, True), sown[3]

    def outcome_count(self, state):
        return 4

    def outcome(self, state, index):
        pits, turns, _ = state
        if index == 3:
            return (pits, turns, False), 0.25
        return (pits[:index] + (pits[index] + 1,) + pits[index + 1 :], turns, False), 0.25  # noqa: RUF005

    def observe(self, state, out):
        out.flat[:] = (*state[0], state[1], int(state[2]))


def compiled(game):
    return type(f"Fast{game.__name__}", (game, plyground.Compiled), {})
