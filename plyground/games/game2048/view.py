"""2048's tiles."""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.core.sketch import Cell, tile
from plyground.core.view import GameView
from plyground.games.game2048.rules import Game2048


class View2048(GameView):
    game: Game2048
    adviser = "expectimax:depth=3"

    def cell(self, level: int) -> Cell:
        return tile(level, str(2**level))

    def _numbers(self, state: Any) -> Array:
        """In one compiled call, since a replay has up to 50,000 boards."""
        exponents = np.zeros((self.game.rows, self.game.cols), np.uint8)
        self.game.observe(state, exponents)
        return exponents
