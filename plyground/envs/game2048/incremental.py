"""Heuristics that add up over lines, one move ahead on the 4×4 engine, sharing work."""

from typing import Any

import numpy as np

from plyground.core.evaluator import best_move
from plyground.envs.game2048.boards import Board
from plyground.envs.game2048.heuristics import TabulatedLines, WeightedFeatures
from plyground.envs.game2048.nibbles import COLUMN, may_overflow, transpose
from plyground.jit import inline
from plyground.jit.bits import deposit, lowest_bit, popcount

#: A row slid each way and stood up as the first column, and what it is then worth.
_SLIDES = np.dtype([("left", "i8"), ("right", "i8"), ("left_value", "f8"), ("right_value", "f8")])
#: Valuing an illegal move too is cheaper than a branch that cannot be predicted.
_UNLESS_LEGAL = np.array([-np.inf, 0.0])

#: The same four fields for a whole board: slid, transposed, and the value of its rows.
_Slid = tuple[int, int, float, float]


class IncrementalLines(TabulatedLines):
    """A spawn changes one row and one column, so the moves after it share most of their work.

    A board and its transpose are worth the same, so up and down are left and right again.
    """

    game: Any  # The 4×4 engine, which imports this module.

    def __init__(self, general: WeightedFeatures) -> None:
        super().__init__(general)
        self.slides = np.zeros(1 << 16, _SLIDES)
        four = self.game.four_probability
        self.chances = np.array([1 - four, four])
        self.tabulate_slides()

    def tabulate_slides(self) -> None:
        for row in range(1 << 16):
            left, right = self.game.table[row] & 0xFFFF, self.game.table[row] >> 16 & 0xFFFF
            entry = self.slides[row]
            entry["left"], entry["right"] = deposit(left, COLUMN), deposit(right, COLUMN)
            entry["left_value"], entry["right_value"] = self.table[left], self.table[right]

    def last_layer(self, afterstate: Board, limit: float) -> tuple[bool, float, int]:
        word, flipped = afterstate[0], transpose(afterstate[0])
        empty, four = self.game.empty_cells(afterstate), self.game.four_probability
        count = popcount(empty)
        if afterstate[1] != 1 << 1 or may_overflow(word) or max(four, 1 - four) >= limit * count:
            return False, 0.0, 0
        rows, cols = self.slid(word), self.slid(flipped)
        spawns, total = 3 * empty, 0.0  # The bits of a 2 and of a 4 in each empty cell.
        while spawns:
            place = lowest_bit(spawns) & 63
            spawns &= spawns - 1
            row, col, is_four = place >> 4, place >> 2 & 3, place & 1
            spawned = word | 1 << place
            spawned_flipped = flipped | 1 << 16 * col + 4 * row + is_four
            across = self.better(self.replaced(rows, row, word, spawned), spawned_flipped)
            along = self.better(self.replaced(cols, col, flipped, spawned_flipped), spawned)
            total += self.chances[is_four] * max(across, along, self.final_value)
        return True, total / count, 2 * count

    @inline
    def best_value(self, state: Board, player: int) -> float:
        word, flipped = state[0], transpose(state[0])
        if state[1] or may_overflow(word):
            return best_move(self, state, player)[1]
        return max(self.better(self.slid(word), flipped), self.better(self.slid(flipped), word))

    @inline
    def slid(self, word: int) -> _Slid:
        slid = (0, 0, 0.0, 0.0)
        for row in range(4):
            slid = self.toggled(slid, row, self.slides[word >> 16 * row & 0xFFFF], 1.0)
        return slid

    @inline
    def toggled(self, slid: _Slid, row: int, entry: Any, sign: float) -> _Slid:
        """With a row put in, or if `sign` is -1, taken out."""
        return (
            slid[0] ^ entry["left"] << 4 * row,
            slid[1] ^ entry["right"] << 4 * row,
            slid[2] + sign * entry["left_value"],
            slid[3] + sign * entry["right_value"],
        )

    @inline
    def replaced(self, slid: _Slid, row: int, old: int, new: int) -> _Slid:
        """With one row of the board `old` replaced by that of `new`."""
        others = self.toggled(slid, row, self.slides[old >> 16 * row & 0xFFFF], -1.0)
        return self.toggled(others, row, self.slides[new >> 16 * row & 0xFFFF], 1.0)

    @inline
    def better(self, slid: _Slid, unmoved: int) -> float:
        """The value of the better of left and right, or -inf if neither moves anything."""
        left = slid[2] + self.four_lines(slid[0]) + _UNLESS_LEGAL[int(slid[0] != unmoved)]
        right = slid[3] + self.four_lines(slid[1]) + _UNLESS_LEGAL[int(slid[1] != unmoved)]
        return float(max(left, right))
