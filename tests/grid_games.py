"""Tiny plain Python games with grids, small enough to solve and quick to learn."""

from own_games import Bets, Scramble, TicTacToe

import plyground
from plyground import Grid


class ScaledBets(Bets):
    def __init__(self, scale=1):
        self.scale = scale

    def chance_points(self, state, outcome):
        return self.scale * super().chance_points(state, outcome)


def rounds_and_bet(game, state, row, col):
    return (state[0][0], (None, "safe", "bold", "deal").index(state[1]))[col]


plyground.register_game("GridBets-v0", ScaledBets, grid=Grid((1, 2), 4, read=rounds_and_bet))
plyground.register_game("GridTicTacToe-v0", TicTacToe, grid=Grid(symmetries="all"))
plyground.register_game(
    "GridScramble-v0", Scramble, grid=Grid((1, 1), 24, read=lambda game, state, row, col: state)
)
