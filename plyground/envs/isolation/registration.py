"""Isolation with all that it brings."""

from plyground.core.grid import Grid
from plyground.envs.isolation import make_isolation
from plyground.envs.isolation.parser import parse_isolation
from plyground.envs.isolation.rules import Isolation, Position
from plyground.envs.isolation.view import IsolationView
from plyground.envs.registry import register_game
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
