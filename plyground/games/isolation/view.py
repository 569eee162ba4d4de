"""Isolation's board, with the mover's legal cells tinted in its colour."""

from plyground.core.game import TERMINAL
from plyground.core.sketch import PIECE_COLOURS, Cell, Rows
from plyground.core.view import GameView
from plyground.games.isolation.rules import Isolation, Position

_VISITED, _TINTS = "#59636f", ("#b7dbf5", "#fad4b1")


class IsolationView(GameView):
    game: Isolation
    adviser = "alphabeta:seconds=0.3"

    def cells(self, state: Position) -> Rows:
        figure = "♛" if self.game.slides else "♞"
        looks = {
            ".": Cell("#f7f8fa"),
            "+": Cell(_TINTS[self.game.seat(state)], symbol="+"),
            "#": Cell(_VISITED, symbol="#"),
            "0": Cell(_VISITED, f"{figure}₀", PIECE_COLOURS[0], "P0"),
            "1": Cell(_VISITED, f"{figure}₁", PIECE_COLOURS[1], "P1"),
        }
        return [[looks[mark] for mark in row] for row in self.game.marks(state)]

    def caption(self, state: Position) -> str:
        return self.game.status(state) if self.game.to_move(state) == TERMINAL else ""
