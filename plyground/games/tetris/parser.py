"""Tetris positions: rows of marks and the piece, or the reset options as JSON."""

import re
from typing import Any

from plyground.envs.pasting.spellings import SEPARATOR, read_json
from plyground.games.tetris.rules import Tetris
from plyground.util.errors import PlygroundError

_CELLS = str.maketrans("0-_1xX█", "...####")


def parse_tetris(game: Tetris, text: str) -> Any:
    data = read_json(text)
    options = data if isinstance(data, dict) else {"board": data or _rows(game, text)}
    if not isinstance(data, dict):
        piece = rf"^{SEPARATOR}*([IOTSZJL]){SEPARATOR}*$|\bpiece\W*([A-Z])\b"
        if named := re.search(piece, text, re.IGNORECASE | re.MULTILINE):
            options["piece"] = named[1] or named[2]
        if lines := re.search(r"\blines\W*([0-9]{1,15})", text, re.IGNORECASE):
            options["lines"] = int(lines[1])
    if options.get("piece") is None:
        raise PlygroundError("Name the piece to place, with a line such as `piece T`.")
    return game.from_options(options)


def _rows(game: Tetris, text: str) -> list[str]:
    rows: list[str] = []
    ended_at = 0
    for number, line in enumerate(text.split("\n"), 1):
        fields = [field.strip(' "') for field in re.split("[,;\t|]", line.strip(" "))]
        if len(fields) == game.width:
            line = "".join(field or "." for field in fields)
        row = re.sub(rf"{SEPARATOR}|[\[\]]", "", line).translate(_CELLS)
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
