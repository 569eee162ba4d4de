"""2048 positions: a table of tiles, JSON, or the original game's saved state."""

import json
import re
from typing import Any

from plyground.envs.pasting.numbers import cell_number, read_numbers
from plyground.envs.pasting.spellings import read_json
from plyground.games.game2048.boards import MAX_EXPONENT, top_exponent
from plyground.games.game2048.rules import Game2048
from plyground.util.errors import PlygroundError, brief

_TILES = {0, *(2**exponent for exponent in range(1, MAX_EXPONENT + 1))}


def parse_2048(game: Game2048, text: str) -> Any:
    cells, data = game.rows * game.cols, read_json(text)
    if isinstance(data, dict):
        data = data["board"] if "board" in data else _saved_rows(data.get("grid", data))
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
        raise PlygroundError(f"{error}{_hint(text, data, cells)}") from None


def _saved_rows(grid: Any) -> list[list[Any]] | None:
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


def _hint(text: str, rows: Any, cells: int) -> str:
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
