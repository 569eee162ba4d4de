"""Sets of cells as rows of bits, several rows to a word, so that one operation covers many.

A board is a tuple of words from the floor up. In a word the lowest row and the leftmost column
come first, and each row ends in a spare bit, its guard, which catches carries and stands in for
the walls. Only the number of words is compiled in, so boards of similar size share their code.
"""

import numpy as np

from plyground.games.tetris.pieces import Cells
from plyground.jit import Compiled, inline, python_only
from plyground.jit.bits import lowest_bit, popcount
from plyground.jit.memory import with_item

Board = tuple[int, ...]

#: What three doubling shifts can cross.
_MAX_ROWS_IN_WORD = 8


class BitRows(Compiled):
    """The layout of a board of at least `height` rows, and operations on whole boards."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self.stride = stride = width + 1
        self.rows_in_word = min(63 // stride, _MAX_ROWS_IN_WORD)
        self.empty: Board = (0,) * max(2, -(-height // self.rows_in_word))
        self.top_shift = (self.rows_in_word - 1) * stride
        self.doublings = stride, 2 * stride, min(4 * stride, 63)
        # Masks for one word.
        self.first_row = (1 << width) - 1
        self.first_column = sum(1 << row * stride for row in range(self.rows_in_word))
        self.cells = self.first_column * self.first_row
        self.guards = self.first_column << width

    @python_only
    def pack(self, cells: Cells, bottom: int = 0) -> Board:
        """The board with these cells, top row first, in its left columns from row `bottom` up."""
        words = list(self.empty)
        for row, column in np.argwhere(cells[::-1]).tolist():
            index, row_in_word = divmod(bottom + row, self.rows_in_word)
            words[index] |= 1 << row_in_word * self.stride + column
        return tuple(words)

    @inline
    def is_low(self, board: Board) -> bool:
        """Whether `board[:2]` holds it all, with a row to spare. Good players keep it so."""
        above = board[1] >> self.top_shift
        for index in range(2, len(board)):
            above |= board[index]
        return above == 0

    @inline
    def count(self, board: Board, mask: int) -> int:
        """How many cells lie under a mask that applies to every word."""
        total = 0
        for index in range(len(board)):
            total += popcount(board[index] & mask)
        return total

    @inline
    def lowered(self, board: Board) -> Board:
        """Every cell a row lower. The bottom row is lost."""
        above = 0
        for index in range(len(board) - 1, -1, -1):
            word = board[index]
            board = with_item(board, index, word >> self.stride | above << self.top_shift)
            above = word & self.first_row
        return board

    @inline
    def raised(self, board: Board) -> Board:
        """Every cell a row higher, over a full bottom row that stands for the floor."""
        below = self.first_row
        for index in range(len(board)):
            word = board[index]
            board = with_item(board, index, word << self.stride & self.cells | below)
            below = word >> self.top_shift
        return board

    @inline
    def shadow(self, board: Board) -> Board:
        """The cells at or below the top of their column."""
        above = 0
        for index in range(len(board) - 1, -1, -1):
            word = board[index] | above << self.top_shift
            word |= word >> self.doublings[0]
            word |= word >> self.doublings[1]
            word |= word >> self.doublings[2]
            board = with_item(board, index, word)
            above = word & self.first_row
        return board

    @inline
    def full_rows(self, word: int) -> int:
        """The guards of a word's full rows."""
        return (word + self.first_column) & self.guards

    @inline
    def used_rows(self, word: int) -> int:
        """The guards of the rows in which a word has any cell."""
        return (word + self.cells) & self.guards

    def cleared(self, board: Board) -> Board:
        """The board without its full rows."""
        for start in range(len(board)):
            while self.full_rows(board[start]):
                kept = (1 << lowest_bit(self.full_rows(board[start])) - self.width) - 1
                lowered = self.lowered(board)
                for index in range(len(board)):
                    mask = -1 if index < start else kept if index == start else 0
                    board = with_item(board, index, board[index] & mask | lowered[index] & ~mask)
        return board
