"""Boards whose large tiles are coded by rank, so that every stage of a game looks alike.

A code up to 9 is a tile's exponent. The largest tile from 1024 up is 15, the next is 14, and so
on. `present`, with a bit for the exponent of each of those, makes the board whole again. That is
also how 65536 fits in four bits.
"""

import numpy as np

from plyground.games.game2048 import Bitboard2048
from plyground.games.game2048.boards import Board
from plyground.games.game2048.endgames.words import LARGE_MERGE, LOCK, Slides, code_at
from plyground.jit import Compiled, inline
from plyground.jit.bits import bit_length, popcount

FIRST_RANK = LARGE_MERGE + 1
#: A legal move: its afterstate, and the loss to expect from there.
MOVE = np.dtype([("word", "i8"), ("present", "i8"), ("loss", "f8")])


class Ranks(Compiled):
    def __init__(self, game: Bitboard2048) -> None:
        self.game = game
        self.slides = Slides()

    def coded(self, board: Board) -> tuple[int, int]:
        """The word and `present`. A seventh rank reads as the sixth."""
        present, word = self.game.tiles_present(board) & -1 << FIRST_RANK, 0
        for cell in range(16):
            code = self.game.exponent(board, cell >> 2, cell & 3)
            if code >= FIRST_RANK:
                code = max(LOCK + 1 - popcount(present >> code), FIRST_RANK)
            word |= code << 4 * cell
        return word, present

    def decoded(self, word: int, present: int) -> Board:
        board = self.game.with_pending(self.game.initial_state(), 0)
        for cell in range(16):
            exponent, smaller = code_at(word, cell), present
            if exponent >= FIRST_RANK:
                for _ in range(LOCK - exponent):
                    smaller ^= 1 << bit_length(smaller) >> 1
                exponent = bit_length(smaller) - 1
            board = self.game.with_exponent(board, cell >> 2, cell & 3, exponent)
        return board

    @inline
    def write_moves(self, word: int, present: int, out: np.ndarray, end: int) -> int:
        """Write the legal moves, in the order of the actions, and return the new end."""
        afterstates, merges_large = self.slides.of(word)
        if merges_large:
            return self.write_exact_moves(word, present, out, end)
        for afterstate in afterstates:
            move = out[np.uint64(end)]
            move["word"], move["present"] = afterstate, present
            end += afterstate != word  # The next overwrites an illegal one: no branch to predict.
        return end

    def write_exact_moves(self, word: int, present: int, out: np.ndarray, end: int) -> int:
        board = self.decoded(word, present)
        for action in range(4):
            is_legal, afterstate, _ = self.game.attempt(board, action)
            out[end]["word"], out[end]["present"] = self.coded(afterstate)
            end += is_legal
        return end
