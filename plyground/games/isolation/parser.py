"""Isolation positions: both players' moves, or the board as it is printed."""

import re
from typing import Any

import numpy as np

from plyground.envs.pasting.spellings import read_json, read_marks, read_moves
from plyground.games.isolation.rules import Isolation
from plyground.util.errors import PlygroundError

#: Marks that numbered moves, such as `1. 10 11`, do not have.
_BOARD = re.compile(r"(^|[\s,;|])[.#+]($|[\s,;|])[.#+01]|[.#+]{2}[.#+01]*$", re.MULTILINE)


def parse_isolation(game: Isolation, text: str) -> Any:
    data = read_json(text)
    if isinstance(data, dict) and not isinstance(data := data.get("moves"), list):
        raise PlygroundError('A JSON object needs "moves": a list of both players\' moves.')
    is_board = data is None and _BOARD.search(text)
    if is_board and (marks := read_marks(text, game.height, game.width, ".#+01")):
        return _from_marks(game, marks)
    if not (moves := read_moves(game, text, data)) and data is None:
        raise PlygroundError("Give both players' moves, as in `d4 c2 b3`, or [] for the start.")
    return game.from_options({"moves": moves})


def _from_marks(game: Isolation, marks: list[str]) -> Any:
    cells = np.array([list(row) for row in marks])
    visited = np.isin(cells, list("#01"))
    seat = int(visited.sum()) % 2
    planes = [visited, cells == str(seat), cells == str(1 - seat), np.full(cells.shape, seat)]
    try:
        return game.from_observation(np.array(planes, np.int8))
    except PlygroundError:
        raise PlygroundError(
            "The board needs one 0 for the first player's piece and one 1 for the second's, "
            "once each has moved."
        ) from None
