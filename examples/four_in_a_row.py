"""Four in a row on 6×6, with no gravity: a stone may go on any empty cell.

plyground train td-general --set env=FourInARow-v0 --import examples/four_in_a_row.py --out runs/4
"""

from gymnasium import spaces

import plyground

SIZE = 6
#: Cell (row, col) is bit STRIDE × row + col. The spare bit keeps a line within its row.
STRIDE = SIZE + 1


class FourInARow(plyground.Game, plyground.Compiled):
    """A state is the stones of the player to move, the other's, and how many have been placed."""

    players = 2
    num_actions = SIZE * SIZE
    observation_space = spaces.MultiBinary((2, SIZE, SIZE))
    value_bound = 1.0

    def bit(self, cell):
        return 1 << cell + cell // SIZE

    def has_four(self, stones):
        fours = 0
        for step in (1, STRIDE - 1, STRIDE, STRIDE + 1):
            pairs = stones & stones >> step
            fours |= pairs & pairs >> 2 * step
        return fours != 0

    def initial_state(self):
        return 0, 0, 0

    def to_move(self, state):
        _, other, placed = state
        return plyground.TERMINAL if self.has_four(other) or placed == SIZE * SIZE else placed % 2

    def is_legal(self, state, action):
        return (state[0] | state[1]) & self.bit(action) == 0

    def apply(self, state, action):
        mover, other, placed = state
        mover |= self.bit(action)
        return (other, mover, placed + 1), 1.0 if self.has_four(mover) else 0.0

    def observe(self, state, out):
        for side in range(2):
            for row in range(SIZE):
                for col in range(SIZE):
                    out[side, row, col] = state[side] >> STRIDE * row + col & 1


plyground.register_game("FourInARow-v0", FourInARow, grid=plyground.Grid(symmetries="all"))
