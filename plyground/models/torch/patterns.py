"""A torch layer that embeds a board like 2048's by its lines and 2×2 blocks, in each symmetry."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plyground.core.game import AnyGame, Array
from plyground.core.grid import Grid, NoGrid
from plyground.core.planes import random_states
from plyground.core.symmetry import DIRECTIONS, symmetries
from plyground.jit import Compiled, Fixed, inline, jit

#: An embedding's width is a multiple of this.
LANES = 4
LINE = 4
MAX_SIDE, _MAX_LEVELS = 8, 16
#: A row is seen far less often than a dense weight, so it has to learn this much faster.
GAIN = 4.0


def fits_patterns(game: AnyGame) -> bool:
    """Whether its grid has every symmetry and the four directions, and is observed as levels."""
    try:
        grid = Grid.of(game)
    except NoGrid:
        return False
    if grid.actions != DIRECTIONS or len(grid.symmetries) < len(symmetries(*grid.shape)):
        return False
    states = list(islice(random_states(game), 40))
    shown = _as_levels(torch.as_tensor(np.array([game.observation(state) for state in states])))
    return np.array_equal(shown, [grid.cells(state) for state in states])


def _as_levels(observations: Tensor) -> Tensor:
    """Boards with a number for each cell, from those or from a plane for each level."""
    if observations.ndim != 4:
        return observations
    planes = torch.arange(observations.shape[1], device=observations.device)
    return (observations * planes[:, None, None]).sum(1)


def patterns(rows: int, cols: int) -> list[list[int]]:
    """Straight lines of up to four cells and 2×2 blocks, one of each up to symmetry."""
    cells, views = np.arange(rows * cols).reshape(rows, cols), symmetries(rows, cols)
    found: dict[tuple[int, ...], list[int]] = {}
    for shape in [(1, min(cols, LINE)), (min(rows, LINE), 1), (2, 2)]:
        windows = np.lib.stride_tricks.sliding_window_view(cells, shape)
        for window in windows.reshape(-1, shape[0] * shape[1]):
            key = min(tuple(sorted(view.ravel()[window])) for view in views)
            found.setdefault(key, window.tolist())
    return list(found.values())


def table_rows(rows: int, cols: int) -> int:
    return sum(_levels(rows, cols) ** len(pattern) for pattern in patterns(rows, cols))


def _levels(rows: int, cols: int) -> int:
    """How many exponents a pattern tells apart. Larger tiles count as the last."""
    return min(rows * cols + 2, _MAX_LEVELS)


@jit
@inline
def add_row(total: Array, row: Array, width: int) -> None:
    for first in range(0, width, LANES):
        # Reading all before writing any lets the compiler use one vector instruction.
        a, b = total[first] + row[first], total[first + 1] + row[first + 1]
        c, d = total[first + 2] + row[first + 2], total[first + 3] + row[first + 3]
        total[first], total[first + 1], total[first + 2], total[first + 3] = a, b, c, d


class _Lookups(Compiled):
    """On a CPU these loops are several times faster than torch's embedding bags."""

    def __init__(self, rows: int, cols: int, width: int) -> None:
        shapes, views = patterns(rows, cols), symmetries(rows, cols)
        self.levels = levels = _levels(rows, cols)
        self.width = Fixed(width)
        self.starts = np.cumsum([0] + [levels ** len(shape) for shape in shapes[:-1]])
        # A short pattern is padded with cells whose place value is 0.
        self.cells = np.zeros((len(views), len(shapes), LINE), np.uint64)
        self.places = np.zeros((len(shapes), LINE), np.int32)
        for index, shape in enumerate(shapes):
            self.cells[:, index, : len(shape)] = [view.ravel()[shape] for view in views]
            self.places[index, : len(shape)] = levels ** np.arange(len(shape))

    def locate(self, columns: Array, out: Array) -> None:
        """Each pattern's row in the table, in each view. Boards run along the last axis."""
        for view in range(len(self.cells)):
            for pattern in range(len(self.starts)):
                rows = out[view, pattern]
                for board in range(len(rows)):
                    rows[board] = self.starts[pattern]
                for place in range(LINE):
                    exponents, top = columns[self.cells[view, pattern, place]], self.levels - 1
                    worth = self.places[pattern, place]
                    for board in range(len(rows)):
                        rows[board] += worth * np.int32(min(exponents[board], top))

    def gather(self, table: Array, rows: Array, out: Array) -> None:
        """Add up the rows of each view. One pattern at a time keeps its table in the cache."""
        for pattern in range(rows.shape[1]):
            for view in range(len(rows)):
                for board in range(rows.shape[2]):
                    add_row(
                        out[view, board], table[np.uint64(rows[view, pattern, board])], self.width
                    )

    def scatter(self, gradient: Array, rows: Array, out: Array) -> None:
        for pattern in range(rows.shape[1]):
            for view in range(len(rows)):
                for board in range(rows.shape[2]):
                    add_row(
                        out[np.uint64(rows[view, pattern, board])],
                        gradient[view, board],
                        self.width,
                    )


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, table: Tensor, rows: Array, lookups: _Lookups) -> Tensor:
        context.saved = table.shape, rows, lookups
        return _gathered(table, rows, lookups)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        shape, rows, lookups = context.saved
        out = np.zeros(shape, np.float32)
        lookups.scatter(gradients[0].contiguous().numpy(), rows, out)
        return torch.from_numpy(out), None, None


def _gathered(table: Tensor, rows: Array, lookups: _Lookups) -> Tensor:
    out = np.zeros((len(rows), rows.shape[2], table.shape[1]), np.float32)
    lookups.gather(table.detach().numpy(), rows, out)
    return torch.from_numpy(out)


class PatternEmbedding(nn.Module):
    """From boards, one-hot or as exponents, to (symmetries, boards, width) features."""

    def __init__(self, rows: int, cols: int, width: int) -> None:
        super().__init__()
        self.shape = rows, cols
        self.lookups = _Lookups(rows, cols, width)
        self.views = len(self.lookups.cells)
        self.table = nn.Parameter(torch.zeros(table_rows(rows, cols), width))

    @property
    def is_compiled(self) -> bool:
        return self.table.is_cpu and self.table.dtype == torch.float32

    def forward(self, observations: Tensor) -> Tensor:
        if observations.shape[-2:] != self.shape or observations.ndim not in (3, 4):
            raise ValueError(f"Expected a batch of {self.shape} boards, not {observations.shape}.")
        boards = _as_levels(observations).flatten(1).to(torch.uint8)
        sums = self.compiled_sums(boards) if self.is_compiled else self.portable_sums(boards)
        return GAIN * sums

    def compiled_sums(self, boards: Tensor) -> Tensor:
        rows = np.empty((self.views, len(self.lookups.starts), len(boards)), np.int32)
        self.lookups.locate(np.ascontiguousarray(boards.numpy().T), rows)
        if not torch.is_grad_enabled():
            return _gathered(self.table, rows, self.lookups)
        sums: Tensor = _SumRows.apply(self.table, rows, self.lookups)  # type: ignore[no-untyped-call]
        return sums

    def portable_sums(self, boards: Tensor) -> Tensor:
        lookups = self.lookups
        cells, places, starts = (
            torch.as_tensor(array.astype(np.int64), device=boards.device)
            for array in (lookups.cells, lookups.places, lookups.starts)
        )
        rows = (boards.long().clamp(max=lookups.levels - 1)[:, cells] * places).sum(-1) + starts
        sums = nn.functional.embedding_bag(rows.flatten(0, 1), self.table, mode="sum")
        return sums.view(*rows.shape[:2], self.table.shape[1]).transpose(0, 1)
