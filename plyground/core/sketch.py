"""A board as coloured cells, which pages, pictures, terminals and windows all draw."""

import functools
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from plyground.util.errors import PlygroundError, brief

BOARD, EMPTY, INK, MARK = "#c5ccd6", "#dde2e9", "#1f2933", "#f2c037"
#: Blue and orange first, which colour-blind readers can tell apart.
PIECE_COLOURS = (
    *("#1f6fb2", "#e07b24", "#59636f", "#13865f", "#a12c72", "#d9bb2b", "#6f4bc4", "#c42f2f"),
    *("#4cc3d9", "#7a4a1e", "#9ccc4f", "#f29cc0", "#14264f", "#ffffff", "#4d5c0f", "#b9aaf2"),
)
#: Lightness falls as tiles grow, so the order survives in greyscale.
TILE_COLOURS = (
    *(EMPTY, "#fdfaf0", "#fbf0cd", "#fbdc96", "#f9c068", "#f59e4c", "#e8703a", "#d9503f"),
    *("#c2375a", "#a12c72", "#7f2d88", "#59339a", "#3646a0", "#1f5f96", "#13707c", "#146b4f"),
    *("#33502a", INK),
)

Place = tuple[int, int]


class Cell(NamedTuple):
    """How one cell of a board looks. Colours are CSS names or hex, such as "gold" or "#1f6fb2".

    colour: of the square.
    text: a few characters, in an ink that shows against what is under them.
    piece: the colour of a disc on the square, if there is one.
    symbol: what a terminal shows and a pasted board has here, where that is not `text`.
    action: what a click here plays, where the game's `Grid` does not say.
    """

    colour: str = EMPTY
    text: str = ""
    piece: str = ""
    symbol: str = ""
    action: int | None = None

    @property
    def is_blank(self) -> bool:
        return not (self.text or self.piece)

    @property
    def mark(self) -> str:
        """The cell with no colours."""
        return self.symbol or self.text or ("O" if self.piece else ".")


Rows = Sequence[Sequence[Cell]]


def tile(level: int, text: str) -> Cell:
    colour = TILE_COLOURS[min(level, len(TILE_COLOURS) - 1)]
    return Cell(colour, text) if level else Cell()


@functools.lru_cache(4096)
def rgb(colour: str) -> str:
    """Any colour as hex, which every screen knows."""
    from PIL import ImageColor

    try:
        return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(colour))
    except (ValueError, TypeError, AttributeError):
        raise PlygroundError(f"{brief(colour)} is not a colour's name or hex.") from None


@functools.lru_cache(4096, typed=True)
def check_cell(cell: object) -> None:
    if not (isinstance(cell, Cell) and isinstance(cell.text, str) and isinstance(cell.symbol, str)):
        raise PlygroundError(f"A view's cell is a plyground.Cell of strings, not {brief(cell)}.")
    for colour in (cell.colour, cell.piece or cell.colour):
        rgb(colour)


def ink_for(cell: Cell) -> str:
    red, green, blue = bytes.fromhex(rgb(cell.piece or cell.colour)[1:])
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 150 else "#ffffff"


def lettered(rows: int, cols: int) -> tuple[list[str], list[str]]:
    """Labels for cells that are named from a1 at the top left."""
    return [str(row + 1) for row in range(rows)], list(string.ascii_lowercase[:cols])


@dataclass
class Sketch:
    rows: Rows
    #: Of the rows and of the columns. Either may be empty.
    labels: tuple[list[str], list[str]]
    background: str = BOARD
    #: "cells", "columns" or "rows", if that is what a click plays.
    clicks: str | None = None
    caption: str = ""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    def cells(self) -> Iterator[tuple[Place, Cell]]:
        for row, line in enumerate(self.rows):
            yield from (((row, col), cell) for col, cell in enumerate(line))

    def action_at(self, row: int, col: int) -> int | None:
        own = self.rows[row][col].action
        usual = {"cells": row * self.shape[1] + col, "columns": col, "rows": row}
        return usual.get(self.clicks or "") if own is None else own

    def places(self) -> dict[int | None, Place]:
        """Where each action is marked: on its last blank cell, as where a piece would drop."""
        blank_last = sorted(self.cells(), key=lambda item: item[1].is_blank)
        places = {self.action_at(*place): place for place, _ in blank_last}
        places.pop(None, None)
        return places

    def journeys(self, after: Rows, direction: str) -> dict[Place, Place]:
        """Where each tile slides to. One that is not next in line afterwards merges with the next.

        The replay page's script does the same.
        """
        rows, cols = self.shape
        lines = [[(row, col) for col in range(cols)] for row in range(rows)]
        if direction in ("up", "down"):
            lines = [list(line) for line in zip(*lines, strict=True)]
        journeys: dict[Place, Place] = {}
        for line in lines:
            line = line[::-1] if direction in ("down", "right") else line
            tiles = [(row, col) for row, col in line if not self.rows[row][col].is_blank]
            for row, col in (place for place in line if not after[place[0]][place[1]].is_blank):
                count = 1 if tiles and self.rows[tiles[0][0]][tiles[0][1]] == after[row][col] else 2
                journeys |= dict.fromkeys(tiles[:count], (row, col))
                del tiles[:count]
        return journeys
