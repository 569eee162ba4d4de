"""A game's position from text. docs/watching.md lists the spellings."""

import re
import unicodedata
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame, extras_of
from plyground.envs.move_lists import after_moves
from plyground.envs.pasting.shown_boards import read_board
from plyground.envs.pasting.spellings import read_json, read_moves
from plyground.util.errors import PlygroundError, brief

_WITH_CHANCE = "Give it from_options."


def parse_position(game: AnyGame, text: str, source: str = "The position") -> Any:
    """The state that `text` shows, in which a player is to move."""
    text = unicodedata.normalize("NFKC", re.sub("[\ufeff\u200b\x1a]", "", text))
    try:
        if not text.strip():
            raise PlygroundError("It is empty.")
        own = extras_of(game).get("parser")
        if not own or (state := own(game, text)) is None:
            state = _parse(game, text)
        if game.to_move(state) == TERMINAL:
            raise PlygroundError("The game is over in this position: no action is legal.")
        if game.to_move(state) == CHANCE:
            raise PlygroundError("Chance moves next in this position, and not a player.")
    except ValueError as error:  # Which is what `int` raises in a user's parser.
        raise PlygroundError(f"{source}: {error}") from None
    return state


def _parse(game: AnyGame, text: str) -> Any:
    data, space = read_json(text), game.observation_space
    if isinstance(data, dict):
        if game.offers("from_options"):
            return game.from_options(data)
        if isinstance(data.get("moves"), list):
            return after_moves(game, read_moves(game, text, data["moves"]), _WITH_CHANCE)
    elif game.offers("from_observation") and np.shape(np.array(data, object)) == space.shape != ():
        return _from_list(game, data)
    elif (state := read_board(game, text)) is not None:
        return state
    elif (moves := read_moves(game, text, data)) or data == []:
        return after_moves(game, moves, _WITH_CHANCE)
    forms = ["the moves so far"] * (not game.offers("outcome") and not game.offers("sample"))
    forms += ["its reset options as JSON"] * game.offers("from_options")
    forms += ["its board, or an observation as JSON"] * game.offers("from_observation")
    if not forms:
        raise PlygroundError(f"{game.env_id} needs from_observation, from_options or a parser.")
    raise PlygroundError(f"A position of {game.env_id} is {', or '.join(forms)}.")


def _from_list(game: AnyGame, data: list[Any]) -> Any:
    space = game.observation_space
    try:
        observation = np.array(data, space.dtype)
        if np.allclose(observation, data) and space.contains(observation):
            return game.from_observation(observation)
    except (ValueError, TypeError, OverflowError):
        pass
    raise PlygroundError(f"The list is not an observation in {brief(space)}.")
