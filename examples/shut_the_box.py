"""Shut the Box: roll two dice, and shut tiles that add up to the roll. See docs/own-game.md."""

from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL


def can_make(tiles, total):
    sums = 1  # Bit n is set when some of the tiles add up to n.
    for tile in range(9):
        if tiles >> tile & 1:
            sums |= sums << (tile + 1)
    return total >= 0 and sums >> total & 1 == 1


class ShutTheBox(plyground.Game):
    """Shut tiles 1 to 9, one at a time. Each scores its number."""

    num_actions = 9
    observation_space = spaces.MultiBinary(9 + 13)

    def initial_state(self):
        return 0b111111111, 0  # The open tiles, and what is left of the roll.

    def to_move(self, state):
        tiles, owed = state
        if tiles == 0 or not can_make(tiles, owed):
            return TERMINAL
        return 0 if owed else CHANCE

    def is_legal(self, state, action):
        tiles, owed = state
        return tiles >> action & 1 == 1 and can_make(tiles ^ 1 << action, owed - action - 1)

    def apply(self, state, action):
        tiles, owed = state
        return (tiles ^ 1 << action, owed - action - 1), action + 1

    def outcome_count(self, state):
        return 11

    def outcome(self, state, index):
        return (state[0], index + 2), (6 - abs(index - 5)) / 36

    def observe(self, state, out):
        for tile in range(9):
            out[tile] = state[0] >> tile & 1
        out[9 + state[1]] = 1


class FastShutTheBox(ShutTheBox, plyground.Compiled):
    """The same rules as machine code."""


def paid(game, state, player):
    """The less of the roll is left the better, so large tiles go first."""
    return -state[1]


plyground.register_game("ShutTheBox-v0", ShutTheBox)
plyground.register_game("FastShutTheBox-v0", FastShutTheBox)
for id in ("ShutTheBox-v0", "FastShutTheBox-v0"):
    plyground.register_heuristic(id, "paid", paid, bounds=(-12, 0))
