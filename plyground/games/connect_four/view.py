"""The board as a person sees it, and types it."""

import re

from plyground.core.game import TERMINAL
from plyground.core.sketch import Cell
from plyground.core.view import GameView
from plyground.games.connect_four.rules import ConnectFour, Position, marks, status
from plyground.util.errors import PlygroundError

_LOOKS = {
    ".": Cell("#f7f8fa", symbol="."),
    "X": Cell("#f7f8fa", piece="#1f6fb2", symbol="X"),
    "O": Cell("#f7f8fa", piece="#e07b24", symbol="O"),
}


class ConnectFourView(GameView):
    game: ConnectFour
    adviser = "alphabeta:seconds=0.3"

    def cells(self, state: Position) -> list[list[Cell]]:
        return [[_LOOKS[mark] for mark in row] for row in marks(self.game, state)]

    def caption(self, state: Position) -> str:
        return status(self.game, state) if self.game.to_move(state) == TERMINAL else ""


def refuse_run_of_digits(game: ConnectFour, text: str) -> None:
    """Solvers write a game as 4453, with columns from 1. All else is for the default parser."""
    if re.fullmatch(r"[0-7]{2,41}", text.strip()):
        raise PlygroundError(
            "Write the moves apart, with columns from 0: a solver's 4453 is 3 3 4 2."
        )
