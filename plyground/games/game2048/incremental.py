"""Heuristics that add up over lines, one move ahead on the 4×4 engine, sharing work."""

from typing import Any

import numpy as np

from plyground.core.evaluator import best_move
from plyground.games.game2048.boards import Board
from plyground.games.game2048.heuristics import TabulatedLines, WeightedFeatures
from plyground.games.game2048.nibbles import may_overflow, transpose
from plyground.jit import inline
from plyground.jit.bits import lowest_bit, popcount
from plyground.jit.vectors import Vector, from_items, items, select
from plyground.util.pages import aligned_zeros

#: A row slid each way and stood up as the first column, and what it is then worth.
_SLIDES = np.dtype([("left", "i8"), ("right", "i8"), ("left_value", "f8"), ("right_value", "f8")])


class IncrementalLines(TabulatedLines):
    """A spawn changes one row and one column, so the moves after it share most of their work.

    A board and its transpose are worth the same, so up and down are left and right again. The
    four moves are the four lanes of a vector.
    """

    game: Any  # The 4×4 engine.

    def __init__(self, general: WeightedFeatures) -> None:
        super().__init__(general)
        self.slides = aligned_zeros(1 << 16, _SLIDES)
        for side, rows in (("left", self.game.table), ("right", self.game.table >> 16)):
            self.slides[side] = sum((rows >> 4 * cell & 15) << 16 * cell for cell in range(4))
            self.slides[f"{side}_value"] = self.table[rows & 0xFFFF]

    def last_layer(self, afterstate: Board, limit: float) -> tuple[bool, float, int]:
        word, flipped = afterstate[0], transpose(afterstate[0])
        empty, four = self.game.empty_cells(afterstate), self.game.four_probability
        count = popcount(empty)
        if afterstate[1] != 1 << 1 or may_overflow(word) or max(four, 1 - four) >= limit * count:
            return False, 0.0, 0
        slid, values = self.slid(word, flipped)
        unmoved, total = from_items((flipped, flipped, word, word)), 0.0
        while empty:
            place = lowest_bit(empty) & 63
            empty &= empty - 1
            down, across = place >> 2 & 12, place & 12  # The cell's row and column, times 4.
            row, col = word >> 4 * down & 0xFFFF, flipped >> 4 * across & 0xFFFF
            shifts = from_items((down, down, across, across))
            spots = from_items((4 * across + down, 4 * across + down, place, place))
            old, old_values = self.rows(row, col)
            for tile in range(1, 3):
                new, new_values = self.rows(row | tile << across, col | tile << down)
                boards, spawned = slid ^ (old ^ new) << shifts, unmoved | tile << spots
                best = self.best(boards, values - old_values + new_values, spawned)
                total += (four if tile == 2 else 1 - four) * max(best, self.final_value)
        return True, total / count, 2 * count

    @inline
    def best_value(self, state: Board, player: int) -> float:
        word, flipped = state[0], transpose(state[0])
        if state[1] or may_overflow(word):
            return best_move(self, state, player, None)[1]
        boards, values = self.slid(word, flipped)
        return self.best(boards, values, from_items((flipped, flipped, word, word)))

    @inline
    def best(self, boards: Vector, values: Vector, unmoved: Vector) -> float:
        """The best of four moves, or -inf. Valuing illegal ones too spares a branch."""
        a, b, c, d = items(boards)
        lines = self.four_lines
        values += from_items((lines(a), lines(b), lines(c), lines(d)))
        left, right, up, down = items(select(boards == unmoved, -np.inf, values))
        return float(max(max(left, up), max(right, down)))

    @inline
    def slid(self, first: int, second: int) -> tuple[Vector, Vector]:
        """Two boards slid left and right and transposed, and the values of their rows."""
        boards, values = self.rows(first & 0xFFFF, second & 0xFFFF)
        for row in range(1, 4):
            slid, worths = self.rows(first >> 16 * row & 0xFFFF, second >> 16 * row & 0xFFFF)
            boards, values = boards ^ slid << 4 * row, values + worths
        return boards, values

    @inline
    def rows(self, first: int, second: int) -> tuple[Vector, Vector]:
        """The same for two rows."""
        a, b = self.slides[np.uint64(first)], self.slides[np.uint64(second)]
        return (
            from_items((a["left"], a["right"], b["left"], b["right"])),
            from_items((a["left_value"], a["right_value"], b["left_value"], b["right_value"])),
        )
