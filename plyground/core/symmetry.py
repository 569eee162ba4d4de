"""The reflections and rotations of a board, and what each does to the usual kinds of action."""

import numpy as np

from plyground.core.game import Array
from plyground.util.errors import PlygroundError

DIRECTIONS = ("up", "right", "down", "left")
#: Each set of symmetries that can be declared, as places in the list of `symmetries`.
GROUPS = {
    "none": (0,),
    "mirror": (0, 2),
    "flip": (0, 1),
    "half_turn": (0, 3),
    "mirror_and_flip": (0, 1, 2, 3),
    "diagonal": (0, 4),
    "diagonals": (0, 3, 4, 7),
    "rotations": (0, 3, 5, 6),
    "all": tuple(range(8)),
}
SYMMETRY_NAMES = (
    "the identity",
    "the top-to-bottom flip",
    "the left-to-right mirror",
    "the half turn",
    "the reflection in the diagonal from the top left",
    "the quarter turn clockwise",
    "the quarter turn anticlockwise",
    "the reflection in the diagonal from the top right",
)
_AROUND_THE_CENTRE = dict(zip(DIRECTIONS, (1, 5, 7, 3), strict=True))  # Cells of a 3×3 board.


def symmetries(rows: int, cols: int) -> list[Array]:
    """Each way to turn the board that keeps its shape, as the cell that each cell is read from.

    Stored networks depend on this order.
    """
    cells = np.arange(rows * cols).reshape(rows, cols)
    flips = [cells, cells[::-1], cells[:, ::-1], cells[::-1, ::-1]]
    return flips + [flip.T for flip in flips] if rows == cols else flips


def turned_actions(kind: str | tuple[str, ...], shape: tuple[int, int], index: int) -> list[int]:
    """The action on the board itself for each action on one of its `symmetries`.

    `kind` is "cells", "columns", "rows", or the directions in the order of their actions.
    """
    if isinstance(kind, tuple):
        places = [_AROUND_THE_CENTRE[name] for name in kind]
        return [places.index(place) for place in symmetries(3, 3)[index].ravel()[places]]
    turned = symmetries(*shape)[index]
    if kind == "cells":
        return [int(cell) for cell in turned.flat]
    if index >= 4:
        raise PlygroundError(
            f"Actions that are {kind} have no image under {SYMMETRY_NAMES[index]}. "
            f"Declare symmetries={'mirror' if kind == 'columns' else 'flip'!r}."
        )
    lines = turned[0] % shape[1] if kind == "columns" else turned[:, 0] // shape[1]
    return [int(line) for line in lines]
