"""2048's tiles."""

from plyground.core.sketch import Cell, tile
from plyground.core.view import GameView


class View2048(GameView):
    adviser = "expectimax:depth=3"

    def cell(self, level: int) -> Cell:
        return tile(level, str(2**level))
