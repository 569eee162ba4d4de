"""A game's position from text. docs/watching.md lists the spellings."""

import json
import re
import unicodedata
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, TERMINAL, AnyGame
from plyground.envs.game2048.boards import MAX_EXPONENT, top_exponent
from plyground.envs.game2048.rules import Game2048
from plyground.envs.isolation.rules import Isolation
from plyground.envs.pasting.fields import cell_number
from plyground.envs.pasting.numbers import read_numbers
from plyground.envs.tetris.rules import Tetris
from plyground.util.errors import PlygroundError, brief, check_int

_SEPARATOR = r"[\s,;|\"']"
_TETRIS_CELLS = str.maketrans("0-_1xX█", "...####")
_TILES = {0, *(2**exponent for exponent in range(1, MAX_EXPONENT + 1))}


def parse_position(game: AnyGame, text: str, source: str = "The position") -> Any:
    """The state that `text` shows, in which a player is to move."""
    text = unicodedata.normalize("NFKC", re.sub("[\ufeff\u200b\x1a]", "", text))
    try:
        if not text.strip():
            raise PlygroundError("It is empty.")
        state = _parse(game, text, _json_in(text))
        if game.to_move(state) == TERMINAL:
            raise PlygroundError("The game is over in this position: no action is legal.")
        if game.to_move(state) == CHANCE:
            raise PlygroundError("Chance moves next in this position, and not a player.")
    except PlygroundError as error:
        raise PlygroundError(f"{source}: {error}") from None
    return state


def _json_in(text: str) -> Any:
    """The JSON list or object that the text holds, perhaps below a title. Else None."""
    text = re.sub(r"""^\s*(['"])(\{".*\})\1\s*$""", r"\2", text)  # A browser's console quotes it.
    start = re.search(r"^[ \t]*[\[{]", text, re.MULTILINE)
    if not start:
        return None
    try:
        return json.loads(text[start.start() :].strip().removesuffix("```"))
    except (ValueError, RecursionError) as error:
        if start[0].endswith("{"):
            raise PlygroundError(f"It is not valid JSON: {error}.") from None
        return None  # Perhaps rows in brackets, as NumPy prints them.


def _parse(game: AnyGame, text: str, data: Any) -> Any:
    if isinstance(data, dict):
        data = {key.strip().lower(): value for key, value in data.items()}
    if isinstance(game, Game2048):
        return _parse_2048(game, text, data)
    if isinstance(game, Isolation):
        return _parse_isolation(game, text, data)
    if isinstance(game, Tetris):
        return _parse_tetris(game, text, data)
    return _parse_other(game, data)


def _parse_2048(game: Game2048, text: str, data: Any) -> Any:
    cells = game.rows * game.cols
    if isinstance(data, dict):
        data = data["board"] if "board" in data else _saved_2048(data.get("grid", data))
        if not isinstance(data, list):
            raise PlygroundError('A JSON object needs "board": a list of rows of tile values.')
    try:
        if data is None:
            resize = "For another size, add --env size=ROWSxCOLS."
            data = read_numbers(text, game.rows, game.cols, _TILES, resize)
        elif len(data) == cells and not any(isinstance(one, list) for one in data):
            data = [data[first : first + game.cols] for first in range(0, cells, game.cols)]
        data = [list(map(_tile, row)) if isinstance(row, list) else row for row in data]
        return game.from_tiles(data)
    except PlygroundError as error:
        raise PlygroundError(f"{error}{_hint_2048(text, data, cells)}") from None


def _saved_2048(grid: Any) -> list[list[Any]] | None:
    """The rows of the original game's `gameState`, which lists its cells column by column."""
    columns = grid.get("cells") if isinstance(grid, dict) else None
    if not isinstance(columns, list):
        return None
    for x, column in enumerate(columns):
        if not isinstance(column, list) or len(column) != len(columns[0]):
            raise PlygroundError('The saved game\'s "cells" must be lists of one length.')
        for y, tile in enumerate(column):
            place = {"x": x, "y": y}
            is_tile = isinstance(tile, dict) and "value" in tile and tile.get("position") == place
            if tile is not None and not is_tile:
                raise PlygroundError(
                    f"The saved game's cells[{x}][{y}] must be null, or a tile with a value and "
                    f"the position {json.dumps(place)}, not {brief(tile)}."
                )
    return [[tile["value"] if tile else 0 for tile in row] for row in zip(*columns, strict=True)]


def _hint_2048(text: str, rows: Any, cells: int) -> str:
    """Exponents are never read: 2, 4 and 8 are tiles too, and programs pack hex from either end."""
    fix = "Write the tiles' values: 2 for 1, 4 for 2, and 1024 for"
    tiles = [tile for row in rows or [] if isinstance(row, list) for tile in row]
    small = all(tile in range(top_exponent(cells) + 1) for tile in tiles)
    if small and not _TILES.issuperset(tiles):
        return f" These look like exponents. {fix} 10."
    digits = re.sub(r"(?im)0x|u?ll$|[\W_]", "", text)
    packed = len(digits) == cells or (len(digits) < cells and "0x" in text.lower())
    unlike_tiles = not tiles and re.search(f"(?i)[a-f]|0x|[0-9]{{{cells}}}", text)
    if packed and unlike_tiles and re.fullmatch("(?i)[0-9a-f]+", digits):
        return f" This looks like hex, with an exponent in each digit. {fix} a."
    return ""


def _tile(value: Any) -> Any:
    number = cell_number(str(value).strip()) if value is None or isinstance(value, str) else None
    return value if number is None else number


def _parse_isolation(game: Isolation, text: str, data: Any) -> Any:
    if isinstance(data, dict):
        if not isinstance(data.get("moves"), list):
            raise PlygroundError('A JSON object needs "moves": a list of both players\' moves.')
        data = data["moves"]
    actions = {game.action_name(action): action for action in range(game.num_actions)}
    if data is None:
        if re.search(r"(^|[\s,;|])[.#+]($|[\s,;|])[.#+01]|[.#+]{2}[.#+01]*$", text, re.M) and (
            marks := _isolation_marks(game, text)
        ):
            return _isolation_board(game, marks)
        data = _listed_moves(text)
    moves = []
    for number, move in enumerate(data, 1):
        if isinstance(move, str):
            name = move.strip().lower()
            move = int(name) if re.fullmatch("[0-9]{1,9}", name) else actions.get(name)
            if move is None:
                raise PlygroundError(
                    f"Move {number}, {brief(name)}, is not a cell from a1 to {[*actions][-1]}."
                )
        moves.append(move)
    return game.from_options({"moves": moves})


def _listed_moves(text: str) -> list[str]:
    """Words such as d4 or 24, after any title. Move numbers such as `1.` are left out."""
    moves: list[str] = []
    for line in text.split("\n"):
        line = re.sub(r"(?i)^\s*moves\s*[:=]|\b[0-9]+\.(?![0-9])|\.0+\b|```.*", " ", line)
        words = re.sub(rf"{_SEPARATOR}|[\[\]]", " ", line).split()
        are_moves = [bool(re.fullmatch("[A-Za-z]?[0-9]+", word)) for word in words]
        needed = len(words) / 2 if " " in line.strip() else 0  # `Opening 3` is a title.
        if moves or sum(are_moves) > needed or any(are_moves[:1]):
            moves += words
    if not moves:
        raise PlygroundError("Give both players' moves, as in `d4 c2 b3`, or [] for the start.")
    return moves


def _isolation_marks(game: Isolation, text: str) -> str:
    """The cells of a board as `render_text` draws it, with or without its row numbers."""
    rows: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        row = re.sub(_SEPARATOR, "", line).replace("-", ".")
        if len(row) > game.width:
            row = row.removeprefix(str(len(rows) + 1))
        if re.fullmatch("[.#+01]+", row):
            if len(row) != game.width:
                raise PlygroundError(f"Line {number} has {len(row)} cells, not {game.width}.")
            rows.append(row)
    if rows and len(rows) != game.height:
        raise PlygroundError(
            f"The board has {len(rows)} rows of the marks . # 0 1, but the game has {game.height}."
        )
    return "".join(rows)


def _isolation_board(game: Isolation, marks: str) -> Any:
    cells = np.array(list(marks)).reshape(game.height, game.width)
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


def _parse_tetris(game: Tetris, text: str, data: Any) -> Any:
    options = data if isinstance(data, dict) else {"board": data or _tetris_rows(game, text)}
    if not isinstance(data, dict):
        piece = rf"^{_SEPARATOR}*([IOTSZJL]){_SEPARATOR}*$|\bpiece\W*([A-Z])\b"
        if named := re.search(piece, text, re.IGNORECASE | re.MULTILINE):
            options["piece"] = named[1] or named[2]
        if lines := re.search(r"\blines\W*([0-9]{1,15})", text, re.IGNORECASE):
            options["lines"] = int(lines[1])
    if options.get("piece") is None:
        raise PlygroundError("Name the piece to place, with a line such as `piece T`.")
    return game.from_options(options)


def _tetris_rows(game: Tetris, text: str) -> list[str]:
    rows: list[str] = []
    ended_at = 0
    for number, line in enumerate(text.split("\n"), 1):
        fields = [field.strip(' "') for field in re.split("[,;\t|]", line.strip(" "))]
        if len(fields) == game.width:
            line = "".join(field or "." for field in fields)
        row = re.sub(rf"{_SEPARATOR}|[\[\]]", "", line).translate(_TETRIS_CELLS)
        marks = row.count(".") + row.count("#")
        if 2 * marks <= len(row) or (not rows and re.search("[a-z]{3}", row)):
            ended_at = ended_at or number * bool(row and rows)  # A title, a note or a blank line.
        elif ended_at or marks != len(row) or len(row) != game.width:
            raise PlygroundError(
                f"Line {ended_at or number} is not a row of {game.width} cells, each . or #."
            )
        else:
            rows.append(row)
    return rows


def _parse_other(game: AnyGame, data: Any) -> Any:
    if isinstance(data, dict) and game.offers("from_options"):
        return game.from_options(data)
    if isinstance(data, dict) and isinstance(data.get("moves"), list):
        return _after_moves(game, data["moves"])
    if isinstance(data, list) and game.offers("from_observation"):
        space = game.observation_space
        try:
            observation = np.array(data, space.dtype)
            if np.allclose(observation, data) and space.contains(observation):
                return game.from_observation(observation)
        except (ValueError, TypeError, OverflowError):
            pass
        raise PlygroundError(f"The list is not an observation in {brief(space)}.")
    forms = "its reset options" if game.offers("from_options") else '{"moves": [0, 1, ...]}'
    forms += ", or an observation as a list" * game.offers("from_observation")
    raise PlygroundError(f"A position of {game.env_id} is JSON: {forms}.")


def _after_moves(game: AnyGame, moves: list[Any]) -> Any:
    state = game.initial_state()
    for number, move in enumerate(moves, 1):
        action = check_int(f"Move {number}", move, 0, game.num_actions - 1)
        if game.to_move(state) == CHANCE:
            raise PlygroundError("Moves do not fix a game with chance. Give it from_options.")
        if action not in game.legal_actions(state):
            raise PlygroundError(f"Move {number}, action {action}, is illegal.")
        state, _ = game.apply(state, action)
    return state
