"""Tetris. A frame is . or # for each cell from the top, and then the piece's letter."""

from typing import Any

import numpy as np

from plyground.core.scene import Cell, Scene
from plyground.envs.tetris.pieces import PIECE_NAMES, SHAPES, SPAN
from plyground.envs.tetris.rules import Tetris

_MARKS = b".".ljust(256, b"#")
_ABOVE, _EMPTY, _FILLED = Cell("#f7f8fa"), Cell("#dde2e9", symbol="."), Cell("#59636f", symbol="#")
_PIECE, _LANDING = Cell("#e07b24", symbol="@"), Cell("#f3bf92", symbol="o")


class TetrisScene(Scene):
    game: Tetris
    adviser = "greedy"
    controls = ("left and right move", "up and down turn", "enter drops")

    def describe(self) -> dict[str, Any]:
        # Each cell of each rotation, as its height above the lowest and its column.
        shapes = {
            name: [np.argwhere(shape[::-1]).tolist() for shape in rotations]
            for name, rotations in zip(PIECE_NAMES, SHAPES, strict=True)
        }
        size = {"rows": self.game.height, "cols": self.game.width}
        return {"kind": "tetris", **size, "shapes": shapes}

    def frame(self, state: Any) -> str:
        marks = self.game.cells(state).tobytes().translate(_MARKS).decode()
        return marks + (self.game.piece(state) or "")

    def cells(self, state: Any, selected: int | None = None) -> list[list[Cell]]:
        rows = [[_ABOVE] * self.game.width for _ in range(SPAN)]
        rows += [[_FILLED if cell else _EMPTY for cell in row] for row in self.game.cells(state)]
        if selected is not None and self.game.is_legal(state, selected):
            landing = self.game.landing_cells(state, selected)
            lowest = max(row for row, _ in landing)
            for row, col in landing:
                rows[SPAN + row][col] = _LANDING
            for row, col in landing:
                rows[SPAN - 1 + row - lowest][col] = _PIECE
        return rows

    def first_choice(self, state: Any) -> int:
        return self._nearest(state, 0, self.game.width // 2 - 1)

    def steer(self, state: Any, selected: int, direction: str) -> int:
        rotation, column = divmod(selected, self.game.width)
        rotations = self.game.legal_actions(state)[-1] // self.game.width + 1
        rotation += (direction == "up") - (direction == "down")
        column += (direction == "right") - (direction == "left")
        return self._nearest(state, rotation % rotations, column)

    def _nearest(self, state: Any, rotation: int, column: int) -> int:
        width = self.game.width
        turned = [a for a in self.game.legal_actions(state) if a // width == rotation]
        return min(turned, key=lambda action: abs(action % width - column))
