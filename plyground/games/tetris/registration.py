"""Tetris with all that it brings."""

from functools import partial

from plyground.core.grid import Grid
from plyground.envs.named_heuristics import FeatureWeights
from plyground.envs.registry import register_game, register_heuristic
from plyground.games.tetris import make_tetris
from plyground.games.tetris.heuristics import TetrisHeuristic, named_weights
from plyground.games.tetris.parser import parse_tetris
from plyground.games.tetris.rules import State, Tetris
from plyground.games.tetris.view import TetrisView
from plyground.jit import inline


@inline
def _filled(game: Tetris, state: State, row: int, col: int) -> int:
    word, row_in_word = divmod(game.height - 1 - row, game.rows.rows_in_word)
    return state[2 + word] >> row_in_word * game.rows.stride + col & 1


def _grid(game: Tetris) -> Grid:
    """With no mirror, since that would change the piece to place."""
    return Grid((game.height, game.width), 2, read=_filled)


def _weights(name: str, game: Tetris) -> dict[str, float]:
    return named_weights(game.width)[name]


def register() -> None:
    register_game("Tetris-v0", make_tetris, grid=_grid, view=TetrisView, parser=parse_tetris)
    for name in named_weights(width=10):  # Every width has the same names.
        features = FeatureWeights(Tetris, TetrisHeuristic, partial(_weights, name))
        register_heuristic("Tetris-v0", name, features)
