"""JSON, arrays, lists of moves and boards of marks, as people type or paste them."""

import json
import re
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.util.errors import PlygroundError, brief

SEPARATOR = r"[\s,;|\"']"


def read_json(text: str) -> Any:
    """The JSON list or object that the text holds, perhaps below a title. Else None."""
    text = re.sub(r"""^\s*(['"])(\{".*\})\1\s*$""", r"\2", text)  # A browser's console quotes it.
    start = re.search(r"^[ \t]*[\[{]", text, re.MULTILINE)
    if not start:
        return None
    try:
        data = json.loads(text[start.start() :].strip().removesuffix("```"))
    except (ValueError, RecursionError) as error:
        if start[0].endswith("{"):
            raise PlygroundError(f"It is not valid JSON: {error}.") from None
        return None  # Perhaps rows in brackets, as NumPy prints them.
    return {key.strip().lower(): data[key] for key in data} if isinstance(data, dict) else data


def read_array(text: str) -> Array | None:
    """The numbers in the text's brackets, as JSON has them or as NumPy or torch prints them."""
    if not (found := re.search(r"\[[][\s,0-9.eE+-]*\]", text.replace("−", "-"))):
        return None
    listed = re.sub(r"(?<=[]0-9.])\s+(?=[-\[0-9])", ",", found[0])
    listed = re.sub(r"\.(?![0-9])|,(?=\s*\])", "", listed)
    try:
        return np.array(json.loads(listed), float)
    except (ValueError, RecursionError, OverflowError):
        return None


def read_moves(game: AnyGame, text: str, listed: list[Any] | None = None) -> list[Any]:
    """Actions from names such as d4 or numbers, after any title. Move numbers are left out.

    `listed` gives the words, if the text was JSON.
    """
    actions = {str(action): action for action in range(game.num_actions)}
    actions |= {game.action_name(action).lower(): action for action in range(game.num_actions)}
    moves = list(listed or [])
    for line in text.lower().split("\n") if listed is None else ():
        line = re.sub(r"^\s*moves\s*[:=]|\b[0-9]+\.(?![0-9])|\.0+\b|```.*", " ", line)
        words = re.sub(rf"{SEPARATOR}|[\[\]]", " ", line).split()
        are_moves = [word in actions or bool(re.fullmatch("[a-z]?[0-9]+", word)) for word in words]
        needed = len(words) / 2 if " " in line.strip() else 0  # `Opening 3` is a title.
        if moves or sum(are_moves) > needed or any(are_moves[:1]):
            moves += words
    for index, move in enumerate(moves):
        if isinstance(move, str):
            if (name := re.sub(r"^0+(?=[0-9])", "", move.strip().lower())) not in actions:
                first, last = game.action_name(0), game.action_name(game.num_actions - 1)
                raise PlygroundError(
                    f"Move {index + 1}, {brief(name)}, is not an action from {first} to {last}."
                )
            moves[index] = actions[name]
    return moves


def read_marks(text: str, rows: int, cols: int, marks: str) -> list[str]:
    """Rows of these capital marks, with or without row numbers. None if no line has only marks."""
    found: list[str] = []
    for number, line in enumerate(text.upper().split("\n"), 1):
        row = re.sub(rf"{SEPARATOR}|[\[\]]", "", line)
        if len(row) == rows * cols and set(row) <= {*marks, "_"} and set(row) != {"_"}:
            row = row.replace("_", ".")  # All the cells on one line.
            return [row[first : first + cols] for first in range(0, len(row), cols)]
        if re.fullmatch("[-+]*--[-+]*|(-[+])+-", row) and (len(row) != cols or "+" in row):
            continue  # A ruled line.
        for label in (len(found) + 1, len(found), rows - len(found)):
            row = row.removeprefix(str(label)) if len(row) > cols else row
        if (row := re.sub("[-_]", ".", row)) and set(row) <= set(marks):
            if len(row) != cols:
                raise PlygroundError(f"Line {number} has {len(row)} cells, not {cols}.")
            found.append(row)
    if found and len(found) != rows:
        raise PlygroundError(
            f"The board has {len(found)} rows of the marks {' '.join(marks)}, "
            f"but the game has {rows}."
        )
    return found
