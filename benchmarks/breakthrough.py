"""Breakthrough on 6×6, the learning suite's game of over a hundred actions."""

from gymnasium import spaces

import plyground

SIZE = 6
CELLS = SIZE * SIZE
HOME = (1 << 2 * SIZE) - 1


def turned(pieces):
    """The board as the other player sees it."""
    seen = 0
    for cell in range(CELLS):
        seen |= (pieces >> cell & 1) << CELLS - 1 - cell
    return seen


class Breakthrough(plyground.Game, plyground.Compiled):
    """A piece steps ahead, straight or diagonally, and captures only diagonally. The first to the
    far row wins. A state is the mover's pieces and the other's, as the mover sees them, and who
    that is. An action is 3 × a cell, plus 0, 1 or 2 for left, straight or right."""

    players = 2
    num_actions = 3 * CELLS
    observation_space = spaces.MultiDiscrete([[3] * SIZE] * SIZE)
    value_bound = 1.0

    def initial_state(self):
        return HOME, HOME << CELLS - 2 * SIZE, 0

    def to_move(self, state):
        own, other, player = state
        return plyground.TERMINAL if own == 0 or other & (1 << SIZE) - 1 else player

    def is_legal(self, state, action):
        own, other, _ = state
        cell, way = divmod(action, 3)
        if own >> cell & 1 == 0 or not 0 <= cell % SIZE + way - 1 < SIZE:
            return False
        blocked = own | other if way == 1 else own
        return blocked >> cell + SIZE + way - 1 & 1 == 0

    def apply(self, state, action):
        own, other, player = state
        cell, way = divmod(action, 3)
        target = 1 << cell + SIZE + way - 1
        own, other = own ^ 1 << cell | target, other & ~target
        wins = other == 0 or cell >= CELLS - 2 * SIZE
        return (turned(other), turned(own), 1 - player), 1.0 if wins else 0.0

    def observe(self, state, out):
        for cell in range(CELLS):
            out[cell // SIZE, cell % SIZE] = (state[0] >> cell & 1) + 2 * (state[1] >> cell & 1)


plyground.register_game("Breakthrough-v0", Breakthrough, grid=plyground.Grid())
