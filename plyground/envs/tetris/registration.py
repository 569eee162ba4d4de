"""Tetris with all that it brings."""

from plyground.core.grid import Grid
from plyground.envs.registry import register_game
from plyground.envs.tetris import make_tetris
from plyground.envs.tetris.parser import parse_tetris
from plyground.envs.tetris.rules import State, Tetris
from plyground.envs.tetris.view import TetrisView
from plyground.jit import inline


@inline
def _filled(game: Tetris, state: State, row: int, col: int) -> int:
    word, row_in_word = divmod(game.height - 1 - row, game.rows.rows_in_word)
    return state[2 + word] >> row_in_word * game.rows.stride + col & 1


def _grid(game: Tetris) -> Grid:
    """With no mirror, since that would change the piece to place."""
    return Grid((game.height, game.width), 2, read=_filled)


def register() -> None:
    register_game("Tetris-v0", make_tetris, grid=_grid, view=TetrisView, parser=parse_tetris)
