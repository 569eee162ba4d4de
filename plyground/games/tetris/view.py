"""Tetris's well, with the piece to place waiting above it."""

import functools

import numpy as np

from plyground.core.game import TERMINAL
from plyground.core.sketch import INK, Cell, Rows
from plyground.core.view import GameView
from plyground.games.tetris.pieces import SHAPES, SPAN
from plyground.games.tetris.rules import State, Tetris

_ABOVE, _EMPTY, _LANDING = Cell(INK, symbol=" "), Cell("#2e3a47"), Cell("#f7f8fa", symbol="o")
_PIECE_COLOURS = ("#22b8cf", "#f2c037", "#a55eda", "#4cb963", "#e5534b", "#4479e0", "#f58c3c")
#: The state does not say which piece a block came from, so the stack is shaded by height.
_FLOOR_TO_TOP = ((62, 140, 214), (64, 196, 180), (242, 192, 55), (229, 83, 75))


@functools.cache
def _block(share_of_height: float) -> Cell:
    stops = np.linspace(0, 1, len(_FLOOR_TO_TOP))
    channels = (np.interp(share_of_height, stops, c) for c in zip(*_FLOOR_TO_TOP, strict=True))
    return Cell("#" + bytes(map(round, channels)).hex(), symbol="#")


class TetrisView(GameView):
    game: Tetris
    background = INK
    adviser = "greedy"
    controls = ("left and right move", "up and down turn", "enter drops")

    def cells(self, state: State) -> Rows:
        return self._well(state, self.first_choice(state) if self.game.piece(state) else None)

    def preview(self, state: State, action: int) -> Rows:
        rows = self._well(state, action)
        for row, col in self.game.landing_cells(state, action):
            if rows[SPAN + row][col].symbol != "@":
                rows[SPAN + row][col] = _LANDING
        return rows

    def caption(self, state: State) -> str:
        piece = self.game.piece(state)
        over = "Game over. " * (self.game.to_move(state) == TERMINAL)
        return f"{f'Piece {piece}. ' if piece else over}Lines {self.game.statistic(state):,}"

    def labels(self, rows: int, cols: int) -> tuple[list[str], list[str]]:
        return [], []

    def first_choice(self, state: State) -> int:
        return self._nearest(state, 0, self.game.width // 2 - 1)

    def steer(self, state: State, selected: int, direction: str) -> int:
        rotation, column = divmod(selected, self.game.width)
        rotation += (direction == "up") - (direction == "down")
        column += (direction == "right") - (direction == "left")
        return self._nearest(state, rotation % len(SHAPES[state[0]]), column)

    def _nearest(self, state: State, rotation: int, column: int) -> int:
        last = self.game.width - SHAPES[state[0]][rotation].shape[1]
        return int(rotation * self.game.width + min(max(column, 0), last))

    def _well(self, state: State, action: int | None) -> list[list[Cell]]:
        rows = [[_ABOVE] * self.game.width for _ in range(SPAN)]
        for row, line in enumerate(self.game.cells(state).tolist()):
            block = _block(1 - row / (self.game.height - 1))
            rows.append([block if filled else _EMPTY for filled in line])
        if action is not None:
            rotation, left = divmod(action, self.game.width)
            for up, col in np.argwhere(SHAPES[state[0]][rotation][::-1]).tolist():
                rows[SPAN - 1 - up][left + col] = Cell(_PIECE_COLOURS[state[0]], symbol="@")
        return rows
