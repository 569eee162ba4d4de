"""2048 with all that it brings."""

from collections.abc import Mapping

from plyground.core.evaluator import Evaluator
from plyground.core.grid import Grid
from plyground.envs.named_heuristics import FeatureWeights
from plyground.envs.registry import register_game, register_heuristic
from plyground.games.game2048 import Bitboard2048, make_2048
from plyground.games.game2048.heuristics import HEURISTICS, WeightedFeatures
from plyground.games.game2048.layers import solve_2048
from plyground.games.game2048.line_search import SearchedLines
from plyground.games.game2048.parser import parse_2048
from plyground.games.game2048.rules import Board, Game2048
from plyground.games.game2048.stretches import stretches_2048
from plyground.games.game2048.view import View2048
from plyground.jit import inline


@inline
def _exponent(game: Game2048, state: Board, row: int, col: int) -> int:
    return game.exponent(state, row, col)


def _grid(game: Game2048) -> Grid:
    return Grid(levels=game.top_exponent + 1, read=_exponent, symmetries="all")


def _evaluator(game: Game2048, weights: Mapping[str, float]) -> Evaluator:
    general = WeightedFeatures(game, weights)
    has_tables = isinstance(game, Bitboard2048) and general.only_lines
    return SearchedLines(general) if has_tables else general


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
    for name, weights in HEURISTICS.items():
        register_heuristic("Game2048-v0", name, FeatureWeights(Game2048, _evaluator, weights))
