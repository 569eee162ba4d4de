"""Tables of a board's shape. A set of cells is a word, with bit row × width + column for each."""

from collections.abc import Iterable

import numpy as np

from plyground.core.game import Array
from plyground.core.symmetry import symmetries
from plyground.jit import inline, jit
from plyground.jit.bits import signed

MAX_CELLS, MAX_SIDE = 64, 16
#: The cell of a piece that is not yet on the board.
NOWHERE = MAX_CELLS

#: Steps as (rows, columns). In both lists the first four lead to higher cells.
KNIGHT_STEPS = ((1, -2), (1, 2), (2, -1), (2, 1), (-1, 2), (-1, -2), (-2, 1), (-2, -1))
QUEEN_STEPS = ((0, 1), (1, -1), (1, 0), (1, 1), (0, -1), (-1, 1), (-1, 0), (-1, -1))

Steps = tuple[tuple[int, int], ...]

_A_BYTE_EACH = np.array([sum((n >> bit & 1) << 8 * bit for bit in range(8)) for n in range(256)])


def cell_set(cells: Iterable[int]) -> int:
    return signed(sum(1 << int(cell) for cell in cells))


@jit
@inline
def write_cells(cells: int, count: int, out: Array, start: int) -> None:
    """A 0 or a 1 for each of `count` cells. Into bytes, each eight compile to one store."""
    flat = out.flat
    for eighth in range(count >> 3):
        spread = _A_BYTE_EACH[cells >> 8 * eighth & 0xFF]
        for byte in range(8):
            flat[start + 8 * eighth + byte] = spread >> 8 * byte & 0xFF
    for cell in range(count & ~7, count):
        flat[start + cell] = cells >> cell & 1


def rays(width: int, height: int, steps: Steps, length: int) -> Array:
    """For each cell and step, the cells that up to `length` such steps pass through."""
    table = np.zeros((NOWHERE + 1, len(steps)), np.int64)
    for cell in range(width * height):
        row, col = divmod(cell, width)
        for index, (down, right) in enumerate(steps):
            line = [(row + n * down, col + n * right) for n in range(1, length + 1)]
            inside = (r * width + c for r, c in line if 0 <= r < height and 0 <= c < width)
            table[cell, index] = cell_set(inside)
    return table


def shifts(width: int, height: int, steps: Steps) -> Array:
    """For each of the four steps to higher cells: how far it shifts a set, and from which cells."""
    table, single = np.zeros((4, 2), np.int64), rays(width, height, steps, 1)
    for index, (down, right) in enumerate(steps[:4]):
        if sources := cell_set(np.flatnonzero(single[:, index])):
            table[index] = down * width + right, sources
    return table


def images(width: int, height: int) -> Array:
    """For each reflection and rotation that fits the board, the image of each cell."""
    turned = np.reshape(symmetries(height, width), (-1, width * height))
    return np.pad(turned, ((0, 0), (0, NOWHERE + 1 - width * height)), constant_values=NOWHERE)
