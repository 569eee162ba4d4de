"""Two plain judgements of a position. Each is the player's count less the opponent's."""

import itertools

from plyground.games.connect_four.rules import BOARD, STEPS, ConnectFour, Position

_FOURS = [
    four
    for start, step in itertools.product(range(BOARD.bit_length()), STEPS)
    if (four := sum(1 << start + place * step for place in range(4))) & ~BOARD == 0
]
_LINES_THROUGH = [sum(four >> bit & 1 for four in _FOURS) for bit in range(BOARD.bit_length())]
#: Those counts, from 3 to 13, as a set of cells for each binary digit.
_DIGITS = tuple(
    sum((count >> digit & 1) << bit for bit, count in enumerate(_LINES_THROUGH))
    for digit in range(4)
)
MOST_LINES = sum(_LINES_THROUGH)


def lines(game: ConnectFour, state: Position, player: int) -> float:
    """Each disc counts once for each line of four that runs through its cell."""
    lead = 0
    for digit, cells in enumerate(_DIGITS):
        lead += game.size(state[0] & cells) - game.size(state[1] & cells) << digit
    return lead if game.seat(state) == player else -lead


def threats(game: ConnectFour, state: Position, player: int) -> float:
    """The empty cells that would complete a four, now or once their column has filled."""
    empty, lead = BOARD & ~(state[0] | state[1]), 0
    for side in range(2):
        discs, winning = state[side], 0
        for step in STEPS:
            two_behind = (discs & discs << step) << step & BOARD
            two_ahead = (discs & discs >> step) >> step
            winning |= two_behind & (two_behind << step | discs >> step)
            winning |= two_ahead & (two_ahead >> step | discs << step)
        lead += game.size(winning & empty) * (1 - 2 * side)
    return lead if game.seat(state) == player else -lead
