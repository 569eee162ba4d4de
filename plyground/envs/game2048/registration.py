"""2048 with all that it brings."""

from plyground.core.grid import Grid
from plyground.envs.game2048 import make_2048
from plyground.envs.game2048.layers import solve_2048
from plyground.envs.game2048.parser import parse_2048
from plyground.envs.game2048.rules import Board, Game2048
from plyground.envs.game2048.stretches import stretches_2048
from plyground.envs.game2048.view import View2048
from plyground.envs.registry import register_game
from plyground.jit import inline


@inline
def _exponent(game: Game2048, state: Board, row: int, col: int) -> int:
    return game.exponent(state, row, col)


def _grid(game: Game2048) -> Grid:
    return Grid(levels=game.top_exponent + 1, read=_exponent, symmetries="all")


def register() -> None:
    register_game(
        "Game2048-v0",
        make_2048,
        grid=_grid,
        view=View2048,
        parser=parse_2048,
        solver=solve_2048,
        stretches=stretches_2048,
    )
