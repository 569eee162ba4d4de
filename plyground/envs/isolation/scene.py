"""Isolation. A frame is the game's own marks, row by row."""

from typing import Any

from plyground.core.scene import DIRECTIONS, Cell, Scene
from plyground.envs.isolation.rules import Isolation

_STEPS = dict(zip(DIRECTIONS, [(-1, 0), (0, 1), (1, 0), (0, -1)], strict=True))
_MARKS = {
    ".": Cell("#dde2e9", symbol="."),
    "#": Cell("#59636f", symbol="#"),
    "0": Cell("#1f6fb2", "P0", "#ffffff"),
    "1": Cell("#e07b24", "P1", "#ffffff"),
}


class IsolationScene(Scene):
    game: Isolation
    adviser = "alphabeta:seconds=0.3"
    cell_size = (5, 1)

    def describe(self) -> dict[str, Any]:
        return {"kind": "isolation", "rows": self.game.height, "cols": self.game.width}

    def frame(self, state: Any) -> str:
        return "".join(self.game.marks(state))

    def cells(self, state: Any, selected: int | None = None) -> list[list[Cell]]:
        cells, width = [], self.game.width
        for action, mark in enumerate(self.frame(state)):
            name = self.game.action_name(action)
            if action == selected:
                cells.append(Cell("#f2c037", f"[{name}]", action=action))
            else:
                cells.append(_MARKS.get(mark) or Cell("#ffffff", name, action=action))
        return [cells[first : first + width] for first in range(0, len(cells), width)]

    def steer(self, state: Any, selected: int, direction: str) -> int:
        """The nearest legal cell that way."""
        down, right = _STEPS[direction]
        row, col = divmod(selected, self.game.width)
        ahead = []
        for action in self.game.legal_actions(state):
            rows, cols = action // self.game.width - row, action % self.game.width - col
            if (along := rows * down + cols * right) > 0:
                ahead.append((along + 2 * abs(rows * right + cols * down), action))
        # With nothing that way, go on in reading order.
        return min(ahead)[1] if ahead else super().steer(state, selected, direction)
