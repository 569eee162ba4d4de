"""Small plain games for three or more, whose results can be worked out by hand."""

import numpy as np
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL


class Picks(plyground.Game):
    """A die gives one seat 6 points. Then each seat in turn picks 0, 1 or 2 points.

    Seats that are equal modulo `teams` pool their points. With `cut`, the die also says how many
    seats get to pick, and a 0 ends the game at once.
    """

    num_actions = 3
    points_per_player = True

    def __init__(self, players=3, teams=0, cut=False):
        self.players, self.teams, self.cut = players, teams or players, cut
        self.observation_space = spaces.Box(-1, players, (2,), np.int64)

    def initial_state(self):
        return -1, 0

    def to_move(self, state):
        die, picked = state
        last = die if self.cut else self.players
        return CHANCE if die < 0 else TERMINAL if picked == last else picked

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0], state[1] + 1), self.paid(state[1], action)

    def outcome_count(self, state):
        return self.players

    def outcome(self, state, index):
        return (index, 0), 1 / self.players

    def chance_points(self, state, outcome):
        return self.paid(outcome[0], 6)

    def paid(self, seat, points):
        return tuple(points * ((n - seat) % self.teams == 0) for n in range(self.players))

    def observe(self, state, out):
        out[:] = state


class Trio(plyground.Game):
    """Three in a row across or down, on 5×5. The planes go from the mover's stones onwards."""

    num_actions = 25

    def __init__(self, players=3):
        self.players = players
        self.observation_space = spaces.MultiBinary((players, 5, 5))

    def initial_state(self):
        return (-1,) * 25, 0, False

    def to_move(self, state):
        return TERMINAL if state[2] or -1 not in state[0] else state[1]

    def is_legal(self, state, action):
        return state[0][action] < 0

    def apply(self, state, action):
        cells, mover = plyground.replace(state[0], action, state[1]), state[1]
        lines = cells[action % 5 :: 5], cells[action // 5 * 5 :][:5]
        won = any(line[n : n + 3] == (mover,) * 3 for line in lines for n in range(3))
        points = tuple(float(won and seat == mover) for seat in range(self.players))
        return (cells, (mover + 1) % self.players, won), points

    def observe(self, state, out):
        for cell, owner in enumerate(state[0]):
            if owner >= 0:
                out[(owner - state[1]) % self.players, cell // 5, cell % 5] = 1


def picking(points):
    return lambda observation, mask: points


plyground.register_game("Picks-v0", Picks)
plyground.register_game("Trio-v0", Trio, grid=plyground.Grid(actions="cells"))
