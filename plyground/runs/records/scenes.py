"""Boards as a replay stores them.

A scene says what all of a replay's frames share. With `"kind": "text"` a frame is the game's text.
With `"cells"` it is a character for each cell, row by row, and then the caption. The characters
count from "0" through the scene's `palette` of [colour, text, piece, ink, action].
Its `pieces`, if it has them, list the colours of each player's.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.pieces import pieces_of
from plyground.core.sketch import (
    PIECE_COLOURS,
    Cell,
    Rows,
    Sketch,
    check_cell,
    ink_for,
    lettered,
    rgb,
    tile,
)
from plyground.core.symmetry import DIRECTIONS
from plyground.core.view import GameView, sketch_of, text_of, view_for
from plyground.util.errors import PlygroundError

#: The script indexes a frame by UTF-16 units, so its characters stay below the surrogates.
_MOST_LOOKS = 50_000
#: The kinds of scene in format 1, which had a board for each built-in game.
_OLD_KINDS = ("2048", "isolation", "tetris")
_OLD_MARKS = {
    ".": Cell("#f7f8fa"),
    "+": Cell("#d5ebf9"),
    "#": Cell("#59636f"),
    **{str(seat): Cell("#59636f", str(seat), PIECE_COLOURS[seat]) for seat in (0, 1)},
}
_OLD_ROWS_ABOVE = 4


class _Palette(dict[Cell, str]):
    """Gives each cell its character, and fills in the scene on the way."""

    def __init__(self, directions: Sequence[str]) -> None:
        self.scene: dict[str, Any] = {"kind": "text", "directions": list(directions)}

    def frame(self, sketch: Sketch) -> str:
        (rows, cols), scene = sketch.shape, self.scene
        if "palette" not in scene:
            scene.update(kind="cells", rows=rows, cols=cols, palette=[], clicks=sketch.clicks)
            scene.update(labels=list(sketch.labels), background=rgb(sketch.background))
        return self.spell(sketch.rows) + sketch.caption

    def spell(self, rows: Rows) -> str:
        marks = "".join(map(self.__getitem__, itertools.chain(*rows)))
        if len(marks) != self.scene["rows"] * self.scene["cols"]:
            raise PlygroundError("A view's cells must have the same size in every state.")
        return marks

    def __missing__(self, cell: Cell) -> str:
        check_cell(cell)
        if len(self) == _MOST_LOOKS:
            raise PlygroundError(f"A replay holds at most {_MOST_LOOKS:,} different cells.")
        piece, action = cell.piece and rgb(cell.piece), cell.action and int(cell.action)
        self.scene["palette"].append([rgb(cell.colour), cell.text, piece, ink_for(cell), action])
        return self.setdefault(cell, chr(ord("0") + len(self)))


class Scene:
    """Turns one game's states into frames. `description` is complete for the frames so far."""

    def __init__(self, game: AnyGame, view: GameView | None = None) -> None:
        self.view = view or view_for(game)
        self._palette = _Palette(self.view.directions)
        self.description = self._palette.scene
        if any(pieces := pieces_of(self.view)):
            self.description["pieces"] = [[rgb(cell.piece) for cell in own] for own in pieces]
        #: Whether a frame depends on the action that is played from it.
        self.shows_actions = type(self.view).preview is not GameView.preview

    def frame(self, state: Any, action: int | None = None) -> str:
        if self._palette and action is None:  # The short way, once the scene is known.
            return self._palette.spell(self.view.cells(state)) + str(self.view.caption(state))
        sketch = sketch_of(self.view, state, action)
        return self._palette.frame(sketch) if sketch else text_of(self.view, state)


def upgraded(
    scene: dict[str, Any], frames: list[str], actions: list[int]
) -> tuple[dict[str, Any], list[str]]:
    """A scene and its frames in today's form, which they may have already."""
    if scene.get("kind") not in _OLD_KINDS:
        scene.setdefault("directions", [])
        return scene, frames
    palette = _Palette(DIRECTIONS if scene["kind"] == "2048" else ())
    pairs = zip(frames, [*actions, None], strict=True)
    try:
        return palette.scene, [palette.frame(_old_sketch(scene, *pair)) for pair in pairs]
    except (LookupError, TypeError, ArithmeticError) as error:
        raise PlygroundError(f"A replay's board is damaged: {error!r}.") from None


def _old_sketch(scene: dict[str, Any], frame: str, action: int | None) -> Sketch:
    rows, cols = scene["rows"], scene["cols"]
    marks, piece = frame[: rows * cols], frame[rows * cols :]
    if scene["kind"] == "2048":
        cells = [tile(int(mark, 32), str(2 ** int(mark, 32))) for mark in marks]
    else:
        cells = [_OLD_MARKS[mark] for mark in marks]
    if scene["kind"] == "tetris":
        cells[:0] = [Cell()] * _OLD_ROWS_ABOVE * cols
        rotation, left = divmod(action or 0, cols)
        for shape in scene["shapes"][piece][rotation : rotation + 1] if action is not None else ():
            if all(left + col < cols for _, col in shape):
                start = at = [(_OLD_ROWS_ABOVE - 1 - up) * cols + left + col for up, col in shape]
                while all(i + cols < len(cells) and cells[i + cols] != _OLD_MARKS["#"] for i in at):
                    at = [index + cols for index in at]
                for index in (*at, *start):
                    cells[index] = Cell("#d55e00" if index in start else "#f3bf92")
    lines = [cells[first : first + cols] for first in range(0, len(cells), cols)]
    if scene["kind"] == "isolation":
        return Sketch(lines, lettered(rows, cols), clicks="cells")
    return Sketch(lines, ([], []))
