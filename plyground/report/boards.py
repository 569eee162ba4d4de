"""Single boards, for a page to draw with no script."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from plyground.core.sketch import rgb
from plyground.util.errors import PlygroundError


class Square(NamedTuple):
    colour: str
    text: str
    piece: str
    ink: str


class TableLine(NamedTuple):
    """Of the small table under a board."""

    name: str
    value: str
    #: "best", "played" or nothing. The cell, if there is one, is marked alike.
    role: str = ""
    cell: int | None = None


@dataclass
class Board:
    heading: str
    place: str
    lines: list[TableLine]
    #: Row by row. With none, `text` is the game's own picture, and otherwise its caption.
    squares: list[Square] = field(default_factory=list)
    text: str = ""
    cols: int = 0
    background: str = ""
    #: The colour of the pieces of the player to move, if it has any.
    mover: str = ""

    @classmethod
    def of(
        cls,
        scene: dict[str, Any],
        frame: str,
        player: int,
        heading: str,
        place: str,
        lines: list[TableLine],
    ) -> "Board":
        """From a frame as runs/records/scenes.py stores it."""
        if scene.get("kind") != "cells":
            return cls(heading, place, lines, text=frame)
        try:
            count, cols = scene["rows"] * scene["cols"], int(scene["cols"])
            looks = (scene["palette"][ord(frame[at]) - ord("0")] for at in range(count))
            squares = [
                Square(rgb(colour), str(text), piece and rgb(piece), rgb(ink))
                for colour, text, piece, ink, _ in looks
            ]
            background = rgb(scene["background"])
            pieces = [rgb(one) for one in scene["pieces"][player]] if "pieces" in scene else []
        except (LookupError, TypeError, ValueError) as error:
            raise PlygroundError(f"A stored board is damaged: {error!r}.") from None
        return cls(heading, place, lines, squares, frame[count:], cols, background, *pieces[:1])


@dataclass
class Gallery:
    title: str
    note: str
    #: By their headings.
    groups: dict[str, list[Board]]
