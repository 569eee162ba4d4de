"""The config's `tuples` as lists of cells: as it gives them, or chosen to fit the game."""

import itertools
import math
import random
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.core.grid import FittedGrid
from plyground.core.symmetry import symmetries
from plyground.train.td.survey import Survey
from plyground.util.errors import PlygroundError, brief
from plyground.util.limits import MAX_GRID_TUPLE_LENGTH, MAX_GRID_TUPLES

Cells = list[int]

#: "auto" takes about this many features, or four for each cell if that is more.
_FEATURES = 256
#: Half are short tuples, which learn soon, and half long ones, which go on learning. Each kind has
#: its range of lengths, and within it is the longest whose table has at most so many entries.
_KINDS = ((range(4, 7), 4**5), (range(5, 9), 4**8))
#: With more levels than this, a tuple is too short to be grown, and is a line or a block.
_FEW_LEVELS = 8
#: A board with up to this many positions is one tuple, which can learn any values exactly.
_WHOLE_BOARD = 1 << 18


def tile_tuples(tuples: Any, shape: tuple[int, int], sets: Mapping[str, str]) -> Any:
    """For a game that brings its own reader, with the sets that it names."""

    def named(word: str) -> list[Cells]:
        if word == "auto" and word not in sets:
            return _rectangles(shape, np.reshape(symmetries(*shape), (-1, math.prod(shape))))
        return [_hexadecimal(cells) for cells in sets.get(word, word).split()]

    names = ", ".join(name for name in sets if name != "auto")
    return _parse(tuples, named, f"'4x6 0123' that name a set ({names})")


def grid_tuples(tuples: Any, grid: FittedGrid, survey: Survey) -> Any:
    """For any other game. The word 100x8 is 100 tuples of 8 cells."""
    draws = random.Random(0)

    def named(word: str) -> list[Cells]:
        if word == "auto":
            return _fitted(grid, survey, draws)
        if not (sizes := re.fullmatch(r"(\d{1,9})x(\d{1,9})", word)):
            return [_hexadecimal(word)]
        count, length = map(int, sizes.groups())
        longest = min(MAX_GRID_TUPLE_LENGTH, math.prod(grid.shape))
        if not (1 <= count <= MAX_GRID_TUPLES and 1 <= length <= longest):
            raise PlygroundError(
                f"tuples: {word} must be 1 to {MAX_GRID_TUPLES:,} tuples of 1 to {longest} cells."
            )
        return _grown(grid, survey, count, length, draws)

    return _parse(tuples, named, "'100x8 0123' that ask for 100 tuples of 8 cells")


def _parse(tuples: Any, named: Callable[[str], list[Cells]], example: str) -> Any:
    try:
        if isinstance(tuples, str):
            words = tuples.lower().replace("×", "x").split()
            every = (cells for word in words for cells in named(word))
            return list(itertools.islice(every, MAX_GRID_TUPLES + 1))
        return [_hexadecimal(cells) if isinstance(cells, str) else cells for cells in tuples]
    except PlygroundError:
        raise
    except (ValueError, TypeError):
        raise PlygroundError(
            f"tuples must be 'auto', words such as {example} or give hexadecimal cells, "
            f"or lists of cell numbers, not {brief(tuples)}."
        ) from None


def _hexadecimal(word: str) -> Cells:
    return [int(digit, 16) for digit in word]


def _fitted(grid: FittedGrid, survey: Survey, draws: random.Random) -> list[Cells]:
    turns, cells = grid.cell_maps.shape
    if 4 * cells > MAX_GRID_TUPLES * turns:
        raise PlygroundError(f"A grid of {cells:,} cells is too large for 'auto': list its tuples.")
    if cells <= MAX_GRID_TUPLE_LENGTH and grid.levels**cells <= _WHOLE_BOARD:
        return [list(range(cells))]
    if grid.levels > _FEW_LEVELS:
        small = _blocks(grid.shape, [(2, 2)])
        return _distinct([*_rectangles(grid.shape, grid.cell_maps), *small], grid.cell_maps)
    count, chosen = max(_FEATURES, 4 * cells) // (len(_KINDS) * turns), []
    for lengths, entries in _KINDS:
        length = max((n for n in lengths if grid.levels**n <= entries), default=lengths[0])
        chosen += _grown(grid, survey, count, length, draws)
    return _distinct(chosen, grid.cell_maps)


def _rectangles(shape: tuple[int, int], cell_maps: Array) -> list[Cells]:
    """Every short line and block, less those that symmetry already covers."""
    blocks = [(1, 4), (4, 1), *([(2, 3), (3, 2)] if math.prod(shape) <= 16 else [(2, 2)])]
    return _distinct(_blocks(shape, blocks), cell_maps)


def _blocks(shape: tuple[int, int], sizes: list[tuple[int, int]]) -> Iterator[Cells]:
    board = np.arange(math.prod(shape)).reshape(shape)
    for size in sizes:
        height, width = np.minimum(size, shape)
        for row, col in np.ndindex(shape[0] - height + 1, shape[1] - width + 1):
            yield board[row : row + height, col : col + width].ravel().tolist()


def _lines(shape: tuple[int, int], length: int) -> Iterator[Cells]:
    """Each straight run of this many cells, and each whole line that is one cell shorter."""
    board = np.arange(math.prod(shape)).reshape(shape)
    slants = [side.diagonal(k) for side in (board, board[::-1]) for k in range(-shape[0], shape[1])]
    for line in (*board, *board.T, *slants):
        if len(line) >= max(length - 1, 1):
            for first in range(max(len(line) - length, 0) + 1):
                yield line[first : first + length].tolist()


def _distinct(tuples: Iterable[Cells], cell_maps: Array, most: int | None = None) -> list[Cells]:
    chosen: list[Cells] = []
    covered: set[frozenset[int]] = set()
    for cells in tuples:
        if frozenset(cells) not in covered and len(chosen) != most:
            chosen.append(cells)
            covered |= set(map(frozenset, cell_maps[:, cells].tolist()))
    return chosen


def _grown(
    grid: FittedGrid, survey: Survey, count: int, length: int, draws: random.Random
) -> list[Cells]:
    """Up to `count` different tuples, each grown at random from a line or from a cell.

    If the game's moves link cells all over the board, as a knight's do, three tuples in four grow
    along those links. The others take each line in turn, and grow by the cells beside it.
    """
    rows, cols = grid.shape
    beside = [
        [
            r * cols + c
            for r in range(max(row - 1, 0), min(row + 2, rows))
            for c in range(max(col - 1, 0), min(col + 2, cols))
        ]
        for row, col in np.ndindex(grid.shape)
    ]
    linked = survey.links()
    lines = [
        line
        for run in (5, 4, 4)
        for line in sorted(
            _distinct(_lines(grid.shape, min(run, length)), grid.cell_maps),
            key=lambda _: draws.random(),
        )
    ]
    starts = itertools.cycle(lines or [[cell] for cell in range(rows * cols)])
    origins = itertools.cycle(sorted(linked, key=lambda _: draws.random()))

    def candidates() -> Iterator[Cells]:
        for index in range(4 * count):  # A small board may not have so many.
            if linked and index % 4:
                cells = _grow([next(origins)], linked, length, draws)
            else:
                cells = list(next(starts))
            yield sorted(_grow(cells, beside, length, draws))

    return _distinct(candidates(), grid.cell_maps, count)


def _grow(
    cells: Cells, around: Sequence[Cells] | Mapping[int, Cells], length: int, draws: random.Random
) -> Cells:
    """A cell is the likelier to join, the more of the tuple's cells it is `around`."""
    while len(cells) < length:
        near = [other for cell in cells for other in around[cell] if other not in cells]
        if not near:
            break
        cells.append(near[int(draws.random() * len(near))])
    return cells
