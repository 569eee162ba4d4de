"""The position that a user's list of moves leads to."""

from collections.abc import Iterable
from typing import Any

from plyground.core.game import CHANCE, AnyGame
from plyground.util.errors import PlygroundError, brief, check_int


def after_moves(game: AnyGame, moves: Iterable[Any], instead: str = "") -> Any:
    """From the start, with each move checked. `instead` says what to do in a game with chance."""
    state = game.initial_state()
    for number, move in enumerate(moves, 1):
        action = check_int(f"Move {number}", move, 0, game.num_actions - 1)
        if (mover := game.to_move(state)) == CHANCE:
            raise has_chance(game, instead)
        if mover < 0 or not game.is_legal(state, action):
            legal = brief(game.legal_actions(state))
            reason = "The game is over" if mover < 0 else f"The legal actions, from 0, are {legal}"
            raise PlygroundError(f"Move {number}, action {action}, is illegal. {reason}.")
        state, _ = game.apply(state, action)
    return state


def has_chance(game: AnyGame, instead: str = "") -> PlygroundError:
    text = f"{game.env_id} has chance, so moves alone do not give a position. {instead}"
    return PlygroundError(text.rstrip())
