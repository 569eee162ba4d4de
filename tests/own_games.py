"""Games of every shape, written as a new user would write them."""

import random
from dataclasses import dataclass, replace

import numpy as np
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


class TicTacToe(plyground.Game):
    """Two players, a string for a state, and no from_observation."""

    players = 2
    num_actions = 9
    observation_space = spaces.Box(-1, 1, (3, 3), np.float32)

    def initial_state(self):
        return "." * 9

    def is_won(self, state):
        return any(state[a] == state[b] == state[c] != "." for a, b, c in LINES)

    def to_move(self, state):
        return TERMINAL if self.is_won(state) or "." not in state else 1 - state.count(".") % 2

    def is_legal(self, state, action):
        return state[action] == "."

    def apply(self, state, action):
        after = state[:action] + "XO"[self.to_move(state)] + state[action + 1 :]
        return after, self.is_won(after)

    def observe(self, state, out):
        out.flat = ["O.X".index(mark) - 1 for mark in state]


@dataclass(frozen=True)
class Turn:
    banked: tuple = (0, 0)
    held: int = 0
    player: int = 0
    rolling: bool = False


class Pig(plyground.Game):
    """Two players, chance, a frozen dataclass for a state, and states that come again."""

    players = 2
    num_actions = 2  # Roll or hold.

    def __init__(self, goal=6):
        self.goal = goal
        self.observation_space = spaces.MultiDiscrete([goal + 6, goal + 6, goal + 6, 2])

    def initial_state(self):
        return Turn()

    def to_move(self, state):
        if max(state.banked) >= self.goal:
            return TERMINAL
        return CHANCE if state.rolling else state.player

    def is_legal(self, state, action):
        if action == 0:
            return state.banked[state.player] + state.held < self.goal
        return state.held > 0

    def apply(self, state, action):
        if action == 0:
            return replace(state, rolling=True), 0
        banked = list(state.banked)
        banked[state.player] += state.held
        return Turn(tuple(banked), 0, 1 - state.player), int(max(banked) >= self.goal)

    def outcome_count(self, state):
        return 6

    def outcome(self, state, index):
        if index == 0:
            return Turn(state.banked, 0, 1 - state.player), 1 / 6
        return Turn(state.banked, state.held + index + 1, state.player), 1 / 6

    def observe(self, state, out):
        out[:] = *state.banked, state.held, state.player

    def from_observation(self, observation):
        first, second, held, player = observation.tolist()
        return Turn((first, second), held, player)


class Stairs(plyground.Game):
    """One player, no chance, an int for a state, and a Discrete observation."""

    num_actions = 2
    observation_space = spaces.Discrete(7)
    prizes = (0, 1, 0, -9, 4, -3, 0)

    def initial_state(self):
        return 0

    def to_move(self, state):
        return 0 if state < 6 else TERMINAL

    def is_legal(self, state, action):
        return state + action < 6

    def apply(self, state, action):
        return state + action + 1, self.prizes[state + action + 1]

    def observe(self, state, out):
        out[...] = state

    def from_observation(self, observation):
        return int(observation)


class Bets(plyground.Game):
    """One player, a random start, points from chance, and a nested tuple with None in it."""

    num_actions = 2
    observation_space = spaces.Box(0, 3, (1,), np.int64)

    def initial_state(self):
        return (0, 0), "deal"

    def to_move(self, state):
        (rounds, _), bet = state
        return CHANCE if bet else 0 if rounds else TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0], ("safe", "bold")[action]), 0

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        (rounds, _), bet = state
        if bet == "deal":
            return ((2 + index, 0), None), 0.5
        won = {"safe": (1, 1), "bold": (0, 4)}[bet][index]
        return ((rounds - 1, won), None), 0.5

    def chance_points(self, state, outcome):
        return outcome[0][1]

    def observe(self, state, out):
        out[0] = state[0][0]


for game in (TicTacToe, Pig, Stairs, Bets):
    plyground.register_game(f"{game.__name__}-v0", game)

plyground.register_heuristic(
    "TicTacToe-v0",
    "centre",
    lambda game, state, player: (state[4] == "XO"[player]) - (state[4] == "OX"[player]),
    bounds=(-1, 1),
)


class Scramble(plyground.Game):
    """Arbitrary points, turns and chance, on so few states that they recur at every depth."""

    num_actions = 3
    observation_space = spaces.Box(0, 99, (1,), np.int64)

    def __init__(self, players, seed):
        self.players, draws = players, random.Random(seed)
        self.movers = [draws.randrange(players) for _ in range(14)] + [CHANCE] * 3 + [TERMINAL] * 7
        self.edges = [
            [(draws.randrange(14 if mover == CHANCE else 24), draws.randint(-3, 3)) for _ in "abc"]
            for mover in self.movers
        ]

    def initial_state(self):
        return 0

    def to_move(self, state):
        return self.movers[state]

    def is_legal(self, state, action):
        return (state + action) % 4 > 0

    def apply(self, state, action):
        return self.edges[state][action]

    def outcome_count(self, state):
        return 3

    def outcome(self, state, index):
        return self.edges[state][index][0], (0.0, 0.4, 0.6)[index]

    def chance_points(self, state, outcome):
        return float(outcome % 3 - 1)

    def observe(self, state, out):
        out[0] = state
