"""The scene of a game that only renders text, which the built-in games' scenes extend."""

from typing import Any, NamedTuple

from plyground.core.game import AnyGame, Array

DIRECTIONS = ("up", "right", "down", "left")
INK = "#1f2933"


class Cell(NamedTuple):
    colour: str
    text: str = ""
    ink: str = INK
    #: What a terminal with no colours shows, where that is not `text`.
    symbol: str = ""
    #: The action that a click here plays.
    action: int | None = None


class Scene:
    #: Whether a direction is itself a move. Otherwise it changes the selected action.
    moves_at_once = False
    controls: tuple[str, ...] = ("arrows or WASD choose", "enter plays")
    #: The policy that gives hints, analyses and opposes when none is named.
    adviser = "mcts"
    #: The size of a cell in a terminal, in characters and lines.
    cell_size = (2, 1)

    def __init__(self, game: AnyGame) -> None:
        self.game = game

    def describe(self) -> dict[str, Any]:
        """What the replay page needs beside the frames. `kind` picks its board."""
        return {"kind": "text"}

    def frame(self, state: Any) -> str:
        """A position, for the replay page."""
        return self.game.render_text(state)

    def cells(self, state: Any, selected: int | None = None) -> list[list[Cell]]:
        """The board, with the selected action marked. Empty for a game that is shown as text."""
        return []

    def moving(self, state: Any, score: float, action: int, fraction: float) -> Array | None:
        """An RGB frame from part of the way through a move, if the game has such a thing."""
        return None

    def first_choice(self, state: Any) -> int:
        return self.game.legal_actions(state)[0]

    def steer(self, state: Any, selected: int, direction: str) -> int:
        """The action that an arrow key leads to from the selected one."""
        legal = self.game.legal_actions(state)
        step = 1 if direction in ("right", "down") else -1
        return legal[(legal.index(selected) + step) % len(legal)]
