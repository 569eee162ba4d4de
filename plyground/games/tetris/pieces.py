"""The seven pieces and their distinct rotations."""

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.bool_]

#: Rotation 0 of each piece, top row first. Each further rotation is a quarter turn clockwise.
_UNTURNED = {
    "I": ("####",),
    "O": ("##", "##"),
    "T": (".#.", "###"),
    "S": (".##", "##."),
    "Z": ("##.", ".##"),
    "J": ("#..", "###"),
    "L": ("..#", "###"),
}
#: No piece is wider or taller, and none has more rotations.
SPAN = 4


def _rotations(rows: tuple[str, ...]) -> list[Cells]:
    shapes = [np.array([[cell == "#" for cell in row] for row in rows])]
    while not np.array_equal(turned := np.rot90(shapes[-1], -1), shapes[0]):
        shapes.append(turned)
    return shapes


PIECE_NAMES = tuple(_UNTURNED)
PIECES = len(PIECE_NAMES)
#: By piece and rotation, top row first.
SHAPES = tuple(_rotations(rows) for rows in _UNTURNED.values())
