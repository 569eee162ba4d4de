"""Judgements of an Isolation position, alone or in weighted sums. See docs/isolation.md."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.evaluator import Heuristic
from plyground.games.isolation.geometry import NOWHERE
from plyground.jit import inline, jit
from plyground.jit.bits import popcount, shift_right

FEATURES = ("open", "opponent_open", "center", "territory", "links", "reach")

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
        own, other, center, territory, links, reach = (float(weights.get(n, 0)) for n in FEATURES)
        self.own_weight, self.other_weight, self.reach_weight = own, other, reach
        self.territory_weight, self.links_weight = territory, links
        self.cell_values = center * distances

    @inline
    def value(self, state: tuple[int, int], player: int) -> float:
        game, visited = self.game, state[0]
        cell = game.cell_of(state, player)
        own = game.moves_from(cell, visited)
        other = game.moves_from(game.cell_of(state, 1 - player), visited)
        total = self.own_weight * popcount(own) + self.other_weight * popcount(other)
        if self.territory_weight or self.links_weight:
            if game.seat(state) == player:
                total += self.land_value(own, other, visited)
            else:
                total -= self.land_value(other, own, visited)
        if self.reach_weight:
            own, other = game.neighbours(own) & ~visited, game.neighbours(other) & ~visited
            total += self.reach_weight * _lead(popcount(own), popcount(other), 2)
        return float(total + self.cell_values[cell])

    @inline
    def land_value(self, mover: int, waiter: int, visited: int) -> float:
        """To the mover, if both spread in turn from their moves and claim what they reach."""
        taken, own, other = visited, 0, 0
        while mover | waiter:
            waiter &= ~(taken | mover)
            taken |= mover | waiter
            own, other = own | mover, other | waiter
            mover = self.game.neighbours(mover) & ~taken
            waiter = self.game.neighbours(waiter) & ~taken
        total = self.territory_weight * _lead(popcount(own), popcount(other), 2)
        if self.links_weight:
            total += self.links_weight * self.links_lead(own, other, ~visited)
        return total

    @inline
    def links_lead(self, own: int, other: int, free: int) -> float:
        """By the jumps, or a queen's steps, from each side's cells to free ones."""
        own_links = other_links = 0
        for step in range(4):
            distance, sources = self.game.shifts[step, 0], self.game.shifts[step, 1]
            for linked in (free & sources) << distance, shift_right(free, distance) & sources:
                own_links += popcount(own & linked)
                other_links += popcount(other & linked)
        return _lead(own_links, other_links, 4)


@jit
@inline
def _lead(own: int, other: int, padding: int) -> float:
    return (own - other) / (own + other + padding)
