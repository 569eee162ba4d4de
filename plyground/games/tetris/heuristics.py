"""The bots: weighted sums of afterstate features. docs/tetris.md says whose weights they are."""

from collections.abc import Mapping
from typing import Any

from plyground.core.evaluator import Heuristic
from plyground.games.tetris.features import FEATURES, BoardFeatures
from plyground.games.tetris.pieces import SPAN
from plyground.jit import inline
from plyground.util.errors import unknown

_PUBLISHED_NAMES = ("dellacherie", "bcts", "dt10", "dt20")
_PUBLISHED_WEIGHTS = {
    "landing_height": (-1, -12.63, -2.18, -2.68),
    "eroded_cells": (1, 6.60, 2.42, 1.38),
    "row_transitions": (-1, -9.22, -2.17, -2.41),
    "column_transitions": (-1, -19.77, -3.31, -6.32),
    "holes": (-4, -13.08, 0.95, 2.03),
    "wells": (-1, -10.49, 0, 0),
    "deep_wells": (0, 0, -2.22, -2.71),
    "hole_depth": (0, -1.61, -0.81, -0.43),
    "rows_with_holes": (0, -24.04, -9.65, -9.48),
    "diversity": (0, 0, 1.27, 0.89),
}


def named_weights(width: int) -> dict[str, dict[str, float]]:
    published = {
        name: {feature: float(row[bot]) for feature, row in _PUBLISHED_WEIGHTS.items() if row[bot]}
        for bot, name in enumerate(_PUBLISHED_NAMES)
    }
    return {
        **{name: {name: 1.0} for name in FEATURES},
        "average_height": {"column_heights": -1 / width},
        "aggregate_height": {"height": -1.0},
        "aggregate_height_lines": {"height": -1.0, "lines": 10.0},
        **published,
        # A search sees the placement features of its last move only, so this does without them.
        "bcts_board": published["bcts"] | {"landing_height": 0, "eroded_cells": 0, "height": -1},
    }


#: The sum is split here: two short loops unroll, and bcts weighs none of the later features.
_USUAL = FEATURES.index("deep_wells")


class TetrisHeuristic(Heuristic):
    """The weights are data, so that trying others compiles nothing."""

    def __init__(self, game: Any, weights: Mapping[str, float]) -> None:
        for name in weights.keys() - FEATURES:
            raise unknown("feature", name, FEATURES)
        largest = _upper_bounds(game)
        lowest = sum(min(weight, 0) * largest[name] for name, weight in weights.items())
        super().__init__(game, floor=lowest - max(1.0, sum(map(abs, weights.values()))))
        self.weights = tuple(float(weights.get(name, 0)) for name in FEATURES)
        self.weighs_the_rest = any(self.weights[_USUAL:])
        self.features = BoardFeatures(game.rows, game.height, [n for n in weights if weights[n]])

    @inline
    def value(self, state: tuple[int, ...], player: int) -> float:
        measured, total = self.features.measure(state), 0.0
        for index in range(_USUAL):
            total += self.weights[index] * measured[index]
        if self.weighs_the_rest:
            for index in range(_USUAL, len(measured)):
                total += self.weights[index] * measured[index]
        return total


def _upper_bounds(game: Any) -> dict[str, float]:
    """No feature is negative, and none exceeds this in a game that is not over."""
    width, height = game.width, game.height
    column_of_depths = height * (height + 1) / 2
    return {
        **dict.fromkeys(FEATURES, (width + 1) * (height + 1)),
        **dict.fromkeys(("wells", "deep_wells", "height"), width * column_of_depths),
        **dict.fromkeys(("landing_height", "rows_with_holes", "max_height"), height + SPAN),
        "lines": SPAN,
        "eroded_cells": SPAN * SPAN,
        "score": game.max_points,
        "diversity": 5,
    }
