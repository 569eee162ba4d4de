"""Judgements of an Isolation position, alone or in weighted sums. See docs/isolation.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.evaluator import Heuristic
from plyground.games.isolation.geometry import NOWHERE
from plyground.jit import inline
from plyground.jit.bits import popcount

FEATURES = ("open", "opponent_open", "center", "territory")

HEURISTICS: dict[str, dict[str, float]] = {
    "null": {},
    "improved": {"open": 1.0, "opponent_open": -1.0},
    "aggressive": {"open": 1.0, "opponent_open": -2.0},
    **{name: {name: 1.0} for name in FEATURES},
}


class IsolationHeuristic(Heuristic):
    game: Any

    def __init__(self, game: Any, weights: Mapping[str, float]) -> None:
        rows, cols = np.divmod(np.arange(game.num_actions), game.width)
        distances = np.zeros(NOWHERE + 1)
        distances[: game.num_actions] = (rows - game.height / 2) ** 2 + (cols - game.width / 2) ** 2
        largest = max(game.num_actions, distances.max())  # No feature is larger in size.
        super().__init__(game, floor=-1 - largest * sum(map(abs, weights.values())))
        own, other, center, territory = (float(weights.get(name, 0)) for name in FEATURES)
        self.own_weight, self.other_weight, self.territory_weight = own, other, territory
        self.cell_values = center * distances

    @inline
    def value(self, state: tuple[int, int], player: int) -> float:
        game, visited = self.game, state[0]
        cell = game.cell_of(state, player)
        own = game.moves_from(cell, visited)
        other = game.moves_from(game.cell_of(state, 1 - player), visited)
        total = self.own_weight * popcount(own) + self.other_weight * popcount(other)
        if self.territory_weight:
            if game.seat(state) == player:
                total += self.territory_weight * self.territory(own, other, visited)
            else:
                total -= self.territory_weight * self.territory(other, own, visited)
        return float(total + self.cell_values[cell])

    @inline
    def territory(self, mover: int, waiter: int, visited: int) -> float:
        """The mover's lead as a share of the land, if both spread in turn from their moves."""
        taken, own, other = visited, 0, 0
        while mover | waiter:
            waiter &= ~(taken | mover)
            taken |= mover | waiter
            own, other = own + popcount(mover), other + popcount(waiter)
            mover = self.game.neighbours(mover) & ~taken
            waiter = self.game.neighbours(waiter) & ~taken
        return (own - other) / (own + other + 2)
