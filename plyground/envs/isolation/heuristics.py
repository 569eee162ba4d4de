"""Judgements of an Isolation position, alone or in weighted sums. See docs/isolation.md."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from plyground.envs.evaluator import Heuristic
from plyground.envs.isolation.geometry import NOWHERE
from plyground.jit import inline
from plyground.jit.bits import popcount

if TYPE_CHECKING:
    from plyground.envs.isolation.rules import Isolation, Position

FEATURES = ("open", "opponent_open", "center", "reach", "territory")

HEURISTICS: dict[str, dict[str, float]] = {
    "null": {},
    "improved": {"open": 1.0, "opponent_open": -1.0},
    "aggressive": {"open": 1.0, "opponent_open": -2.0},
    **{name: {name: 1.0} for name in FEATURES},
}


class WeightedFeatures(Heuristic):
    game: Isolation

    def __init__(self, game: Isolation, weights: Mapping[str, float]) -> None:
        rows, cols = np.divmod(np.arange(game.num_actions), game.width)
        distances = np.zeros(NOWHERE + 1)
        distances[: game.num_actions] = (rows - game.height / 2) ** 2 + (cols - game.width / 2) ** 2
        largest = max(game.num_actions, distances.max())  # No feature is larger in size.
        super().__init__(game, floor=-1 - largest * sum(map(abs, weights.values())))
        own, other, center, reach, territory = (float(weights.get(name, 0)) for name in FEATURES)
        self.own_weight, self.other_weight = own, other
        self.reach_weight, self.territory_weight = reach, territory
        self.cell_values = center * distances

    @inline
    def value(self, state: Position, player: int) -> float:
        game, visited = self.game, state[0]
        cell = game.cell_of(state, player)
        own = game.moves_from(cell, visited)
        other = game.moves_from(game.cell_of(state, 1 - player), visited)
        total = self.own_weight * popcount(own) + self.other_weight * popcount(other)
        if self.reach_weight:
            lead = popcount(game.neighbours(own) & ~visited)
            total += self.reach_weight * (lead - popcount(game.neighbours(other) & ~visited))
        if self.territory_weight:
            total += self.territory_weight * self.territory(own, other, visited)
        return float(total + self.cell_values[cell])

    def territory(self, own: int, other: int, visited: int) -> int:
        """The cells that one piece reaches in fewer steps than the other, less the reverse."""
        lead, seen = 0, visited
        while own | other:
            lead += popcount(own) - popcount(other)
            seen |= own | other
            own, other = self.game.neighbours(own) & ~seen, self.game.neighbours(other) & ~seen
        return lead
