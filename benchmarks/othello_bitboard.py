"""Othello in two words, for the learning suite. examples/othello.py is far slower."""

from gymnasium import spaces

import plyground

SIZE, PASS = 8, 64
FULL, INNER_COLUMNS = 2**64 - 1, 0x7E7E7E7E7E7E7E7E
#: How far a step shifts a set of cells: along a row, a diagonal, a column and the other diagonal.
SHIFTS = 1, 7, 8, 9


def runs(starts, other, shift):
    """The unbroken runs of the other's discs that lead away from these cells, up and down."""
    other = other if shift == SIZE else other & INNER_COLUMNS
    up, down = starts << shift & other, starts >> shift & other
    for _ in range(5):
        up |= up << shift & other
        down |= down >> shift & other
    return up, down


def placements(own, other):
    ends = 0
    for shift in SHIFTS:
        up, down = runs(own, other, shift)
        ends |= up << shift & FULL | down >> shift
    return ends & ~(own | other)


def position(own, other, player):
    """A state: the mover's discs, the other's, the cells that it can take, and who it is."""
    cells = placements(own, other)
    is_over = cells == 0 and placements(other, own) == 0
    return own, other, cells, plyground.TERMINAL if is_over else player


class Othello(plyground.Game, plyground.Compiled):
    players = 2
    num_actions = PASS + 1
    #: The mover's discs, the other's, and a plane that is full on white's turn.
    observation_space = spaces.MultiBinary((3, SIZE, SIZE))
    value_bound = 1.0
    wide_ints = True

    def initial_state(self):
        return position(1 << 28 | 1 << 35, 1 << 27 | 1 << 36, 0)

    def to_move(self, state):
        return state[3]

    def is_legal(self, state, action):
        return state[2] == 0 if action == PASS else state[2] >> action & 1 == 1

    def apply(self, state, action):
        own, other, _, player = state
        if action == PASS:
            return position(other, own, 1 - player), 0.0
        disc = taken = 1 << action
        for shift in SHIFTS:
            up, down = runs(disc, other, shift)
            taken |= (up if up << shift & own else 0) | (down if down >> shift & own else 0)
        own, other = own | taken, other & ~taken
        after = position(other, own, 1 - player)
        lead = own.bit_count() - other.bit_count() if after[3] == plyground.TERMINAL else 0
        return after, float((lead > 0) - (lead < 0))

    def observe(self, state, out):
        for cell in range(PASS):
            row, col = divmod(cell, SIZE)
            out[0, row, col], out[1, row, col] = state[0] >> cell & 1, state[1] >> cell & 1
        out[2] = state[3] == 1

    def from_observation(self, observation):
        own, other = (
            sum(int(bit) << cell for cell, bit in enumerate(plane.flat))
            for plane in observation[:2]
        )
        return position(own, other, int(observation[2, 0, 0]))


plyground.register_game("OthelloBitboard-v0", Othello, grid=plyground.Grid(symmetries="all"))
