"""Isolation with all that it brings."""

from plyground.core.grid import Grid
from plyground.envs.named_heuristics import FeatureWeights
from plyground.envs.registry import register_game, register_heuristic
from plyground.games.isolation import make_isolation
from plyground.games.isolation.heuristics import HEURISTICS, IsolationHeuristic
from plyground.games.isolation.parser import parse_isolation
from plyground.games.isolation.rules import Isolation, Position
from plyground.games.isolation.view import IsolationView
from plyground.jit import inline


@inline
def _level(game: Isolation, state: Position, row: int, col: int) -> int:
    """0 free, 1 visited, 2 the piece to move, 3 the other piece."""
    cell = row * game.width + col
    return (state[0] >> cell & 1) + (cell == state[1] & 0xFF) + 2 * (cell == state[1] >> 8)


def register() -> None:
    grid = Grid(levels=4, read=_level, symmetries="all", actions="cells")
    register_game(
        "Isolation-v0", make_isolation, grid=grid, view=IsolationView, parser=parse_isolation
    )
    for name, weights in HEURISTICS.items():
        register_heuristic(
            "Isolation-v0", name, FeatureWeights(Isolation, IsolationHeuristic, weights)
        )
