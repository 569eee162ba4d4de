"""Othello, with a NumPy array for the board and a list of the legal moves.

plyground tournament Othello-v0 random alphabeta:depth=4,value=discs --import examples/othello.py
"""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

import plyground

SIZE = 8
PASS = SIZE * SIZE
DIRECTIONS = [(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)]


class Position(NamedTuple):
    board: np.ndarray  # 1 is a black disc, -1 a white one.
    colour: int  # Of the player to move.


def flipped(board, colour, row, col, down, right):
    """How many discs a move at this cell turns over in one direction."""
    count, row, col = 0, row + down, col + right
    while 0 <= row < SIZE and 0 <= col < SIZE and board[row, col] != 0:
        if board[row, col] == colour:
            return count
        count, row, col = count + 1, row + down, col + right
    return 0


def can_place(board, colour, cell):
    row, col = divmod(cell, SIZE)
    return board[row, col] == 0 and any(
        flipped(board, colour, row, col, down, right) for down, right in DIRECTIONS
    )


def is_over(board):
    return not any(can_place(board, colour, cell) for cell in range(PASS) for colour in (1, -1))


class Othello(plyground.Game, plyground.Compiled):
    """Black moves first. A player who cannot place a disc passes, and the most discs win."""

    players = 2
    num_actions = PASS + 1
    observation_space = spaces.Box(-1, 1, (SIZE, SIZE), np.int8)

    def initial_state(self):
        board = np.zeros((SIZE, SIZE), np.int8)
        board[3, 4] = board[4, 3] = 1
        board[3, 3] = board[4, 4] = -1
        return Position(board, 1)

    def to_move(self, state):
        if is_over(state.board):
            return plyground.TERMINAL
        return 0 if state.colour == 1 else 1

    def legal_actions(self, state):
        moves = [cell for cell in range(PASS) if can_place(state.board, state.colour, cell)]
        return [PASS] if moves == [] else moves

    def apply(self, state, action):
        if action == PASS:
            return state._replace(colour=-state.colour), 0
        board, colour = state.board.copy(), state.colour
        row, col = divmod(action, SIZE)
        for down, right in DIRECTIONS:
            for step in range(flipped(board, colour, row, col, down, right) + 1):
                board[row + step * down, col + step * right] = colour
        # The last move scores 1 for a win, and -1 for a loss.
        return Position(board, -colour), np.sign(board.sum() * colour) if is_over(board) else 0

    def observe(self, state, out):
        out[:] = state.board * state.colour  # The mover's discs are 1.

    def action_name(self, action):
        return "pass" if action == PASS else "abcdefgh"[action % SIZE] + str(action // SIZE + 1)


def discs(game, state, player):
    return state.board.sum() * (1 - 2 * player)


plyground.register_game("Othello-v0", Othello, grid=plyground.Grid(symmetries="half_turn"))
plyground.register_heuristic("Othello-v0", "discs", discs, bounds=(-PASS, PASS))
