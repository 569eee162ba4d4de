"""Hand-written judgements of a 2048 board, alone or in weighted sums. See docs/heuristics.md."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.evaluator import Heuristic
from plyground.core.game import Array
from plyground.games.game2048.boards import Board
from plyground.games.game2048.nibbles import ONES, spread, transpose
from plyground.jit import inline
from plyground.jit.bits import popcount
from plyground.util.pages import aligned_zeros

FEATURES = (
    "rows",
    "monotonicity",
    "empty",
    "crowding",
    "corner",
    "log_corner",
    "corner_gradient",
    "top_row",
    "top_row_order",
    "max_tile",
    "gradient",
)
ROWS, MONOTONICITY, EMPTY, CROWDING, CORNER, LOG_CORNER = range(6)
CORNER_GRADIENT, TOP_ROW, TOP_ROW_ORDER, MAX_TILE, GRADIENT = range(6, 11)

HEURISTICS: dict[str, dict[str, float]] = {
    **{name: {name: 1.0} for name in FEATURES},
    "corner_strategy": {"crowding": 1.0, "corner": 1.0, "top_row": 4.0},
}

# The weights of `rows` are Robert Xiao's (nneonneo/2048-ai).
_LINE_BONUS, _EMPTY_BONUS, _MERGE_BONUS = 200_000.0, 270.0, 700.0
_DISORDER_COST, _WEIGHT_COST = 47.0, 11.0


class WeightedFeatures(Heuristic):
    game: Any

    def __init__(self, game: Any, weights: Mapping[str, float]) -> None:
        ranges = _ranges(game)
        lowest = sum(min(w * bound for bound in ranges[name]) for name, w in weights.items())
        super().__init__(game, floor=lowest - max(1.0, sum(map(abs, weights.values()))))
        self.weights = np.array([weights.get(name, 0.0) for name in FEATURES])
        self.only_lines = not self.weights[CROWDING:].any()
        self.heaviness = np.arange(64) ** 3.5

    def value(self, state: Board, player: int) -> float:
        game, weights, total = self.game, self.weights, 0.0
        if weights[ROWS] or weights[MONOTONICITY] or weights[EMPTY]:
            total += self.all_lines(state)
        if weights[CORNER_GRADIENT] or weights[GRADIENT]:
            total += self.slopes(state)
        if weights[CROWDING]:
            empty = popcount(game.empty_cells(state))
            total += weights[CROWDING] * (empty - 15 / (empty + 0.01))
        if weights[MAX_TILE]:
            total += weights[MAX_TILE] * game.statistic(state)
        corner = self.tile(state, 0, 0)
        if weights[LOG_CORNER]:
            total += weights[LOG_CORNER] * math.log1p(corner)
        for col in range(game.cols):
            total += weights[TOP_ROW] * 1.5 * self.tile(state, 0, col)
        # The differences between neighbours cancel, all but the two ends.
        total += weights[TOP_ROW_ORDER] * (corner - self.tile(state, 0, game.cols - 1))
        return float(total + weights[CORNER] * corner)

    @inline
    def tile(self, state: Board, row: int, col: int) -> int:
        return 1 << self.game.exponent(state, row, col) & ~1  # type: ignore[no-any-return]

    def slopes(self, state: Board) -> float:
        """The two gradients. Both are linear in the tiles' distances from the walls."""
        last_row, last_col = self.game.rows - 1, self.game.cols - 1
        mass = from_top = from_left = 0
        for row in range(self.game.rows):
            for col in range(self.game.cols):
                tile = self.tile(state, row, col)
                mass += tile
                from_top += tile * row
                from_left += tile * col
        from_bottom, from_right = mass * last_row - from_top, mass * last_col - from_left
        nearest = min(from_top, from_bottom) + min(from_left, from_right)
        gradient = mass * max(last_row, last_col) - nearest
        corner_gradient = (from_bottom + from_right) / (last_row + last_col)
        weights = self.weights
        return float(weights[GRADIENT] * gradient + weights[CORNER_GRADIENT] * corner_gradient)

    def all_lines(self, state: Board) -> float:
        game, total = self.game, 0.0
        for row in range(game.rows):
            line = 0
            for col in range(game.cols):
                line |= game.exponent(state, row, col) << 8 * col
            total += self.line_value(line, game.cols)
        for col in range(game.cols):
            line = 0
            for row in range(game.rows):
                line |= game.exponent(state, row, col) << 8 * row
            total += self.line_value(line, game.rows)
        return total

    def line_value(self, line: int, length: int) -> float:
        """One row's or column's share of the features that add up over lines."""
        empty = merges = run = last_tile = rises = falls = tile_rises = tile_falls = 0
        heaviness = 0.0
        for step in range(length):
            exponent = line >> 8 * step & 0xFF
            heaviness += self.heaviness[exponent]
            if exponent == 0:
                empty += 1
            else:  # A run of k equal tiles counts k merges, whatever gaps are in it.
                run = run + 1 if exponent == last_tile else 1
                merges += 2 if run == 2 else int(run > 2)
                last_tile = exponent
            if step:
                before = line >> 8 * (step - 1) & 0xFF
                change = exponent**4 - before**4
                rises, falls = rises + max(change, 0), falls + max(-change, 0)
                change = (1 << exponent & ~1) - (1 << before & ~1)
                tile_rises, tile_falls = tile_rises + max(change, 0), tile_falls + max(-change, 0)
        rows = _LINE_BONUS + _EMPTY_BONUS * empty + _MERGE_BONUS * merges
        rows -= _DISORDER_COST * min(rises, falls) + _WEIGHT_COST * heaviness
        return float(
            self.weights[ROWS] * rows
            - self.weights[MONOTONICITY] * min(tile_rises, tile_falls)
            + self.weights[EMPTY] * empty / 2  # Each cell is in two lines.
        )

    def tabulate(self, table: Array) -> None:
        for row in range(1 << 16):
            table[row] = self.line_value(spread(row), 4)


class TabulatedLines(Heuristic):
    """`WeightedFeatures` of lines alone on the 4×4 engine, in eight look-ups."""

    def __init__(self, general: WeightedFeatures) -> None:
        super().__init__(general.game, general.floor)
        self.general = general
        self.table = aligned_zeros(1 << 16, np.float64)
        general.tabulate(self.table)

    @inline
    def value(self, state: Board, player: int) -> float:
        if state[1] & ONES:
            return self.general.all_lines(state)
        return self.four_lines(state[0]) + self.four_lines(transpose(state[0]))

    @inline
    def four_lines(self, word: int) -> float:
        table = self.table
        top = table[word & 0xFFFF] + table[word >> 16 & 0xFFFF]
        return float(top + (table[word >> 32 & 0xFFFF] + table[word >> 48 & 0xFFFF]))


def _ranges(game: Any) -> dict[str, tuple[float, float]]:
    """Bounds on each feature, from which a sum gets a floor below all its live values."""
    cells, lines, top = game.rows * game.cols, game.rows + game.cols, game.top_exponent
    mass = 2.0 ** (top + 1)  # More than all the tiles together.
    # A line's smaller total of rises or falls is at most half the sum of its e^4, twice over.
    disorder, heaviness = cells * float(top) ** 4, 2 * cells * top**3.5
    worst_rows = lines * _LINE_BONUS - _DISORDER_COST * disorder - _WEIGHT_COST * heaviness
    return {
        "rows": (min(worst_rows, 0.0), lines * _LINE_BONUS + 2 * cells * _MERGE_BONUS),
        "monotonicity": (-2 * mass, 0),
        "empty": (0, cells),
        "crowding": (-1500, cells),
        "corner": (0, mass),
        "log_corner": (0, math.log1p(mass)),
        "corner_gradient": (0, mass),
        "top_row": (0, 1.5 * mass),
        "top_row_order": (-mass, mass),
        "max_tile": (0, mass),
        "gradient": (0, 7 * mass),
    }
