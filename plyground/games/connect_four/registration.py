"""Connect Four with all that it brings."""

from plyground.core.grid import Grid
from plyground.envs.registry import register_game, register_heuristic
from plyground.games.connect_four import heuristics
from plyground.games.connect_four.rules import HEIGHT, WIDTH, ConnectFour, Position
from plyground.games.connect_four.view import ConnectFourView, refuse_run_of_digits

ID = "ConnectFour-v0"


def make_connect_four() -> ConnectFour:
    """Drop discs until four are in a line. Action: a column, from 0."""
    return ConnectFour()


def _level(game: ConnectFour, state: Position, row: int, col: int) -> int:
    """0 empty, 1 a disc of the player to move, 2 the other's, 3 empty and playable now."""
    bit = game.bit(row, col)
    return (state[0] >> bit & 1) + 2 * (state[1] >> bit & 1) + 3 * (game.playable(state) >> bit & 1)


def register() -> None:
    grid = Grid(levels=4, read=_level, symmetries="mirror", actions="columns")
    register_game(
        ID, make_connect_four, grid=grid, view=ConnectFourView, parser=refuse_run_of_digits
    )
    for judge, most in (
        (heuristics.lines, heuristics.MOST_LINES),
        (heuristics.threats, WIDTH * HEIGHT),
    ):
        register_heuristic(ID, judge.__name__, judge, bounds=(-most, most))
