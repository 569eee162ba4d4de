"""2048. A frame has one base-32 digit for each cell's exponent, row by row."""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.core.scene import INK, Cell, Scene
from plyground.envs.game2048.rules import Game2048

#: By exponent. Lightness falls as tiles grow, so the order survives in greyscale.
TILE_COLOURS = (
    *("#dde2e9", "#fdfaf0", "#fbf0cd", "#fbdc96", "#f9c068", "#f59e4c", "#e8703a", "#d9503f"),
    *("#c2375a", "#a12c72", "#7f2d88", "#59339a", "#3646a0", "#1f5f96", "#13707c", "#146b4f"),
    *("#33502a", "#1f2933"),
)
_LIGHT_TILES = 6
_DIGITS = b"0123456789abcdefghijklmnopqrstuv".ljust(256, b"v")


def tile_cell(value: int) -> Cell:
    exponent = max(value.bit_length() - 1, 0)
    colour = TILE_COLOURS[min(exponent, len(TILE_COLOURS) - 1)]
    ink = INK if exponent < _LIGHT_TILES else "#ffffff"
    return Cell(colour, str(value or ""), ink, str(value or "."))


class Scene2048(Scene):
    game: Game2048
    moves_at_once = True
    controls = ("arrows or WASD move",)
    adviser = "expectimax:depth=3"
    cell_size = (8, 3)

    def describe(self) -> dict[str, Any]:
        size = {"rows": self.game.rows, "cols": self.game.cols}
        return {"kind": "2048", **size, "colours": TILE_COLOURS, "light": _LIGHT_TILES}

    def frame(self, state: Any) -> str:
        exponents = np.zeros((self.game.rows, self.game.cols), np.uint8)
        self.game.observe(state, exponents)
        return exponents.tobytes().translate(_DIGITS).decode()

    def cells(self, state: Any, selected: int | None = None) -> list[list[Cell]]:
        return [[tile_cell(tile) for tile in row] for row in self.game.tiles(state)]

    def moving(self, state: Any, score: float, action: int, fraction: float) -> Array:
        from plyground.envs.game2048.picture import draw_sliding

        return draw_sliding(self.game.tiles(state), score, action, fraction)
