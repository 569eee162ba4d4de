"""A torch layer that embeds a board like 2048's by its lines and 2×2 blocks, in each symmetry."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from plyground.core.game import AnyGame, Array
from plyground.core.grid import Grid, NoGrid
from plyground.core.planes import random_states
from plyground.core.symmetry import DIRECTIONS, symmetries
from plyground.jit import Compiled, Fixed, inline, jit

#: An embedding's width is a multiple of this.
WIDTH_STEP = 4
LINE = 4
MAX_SIDE, _MAX_LEVELS = 8, 16
#: A row is seen far less often than a dense weight, so it has to learn this much faster.
GAIN = 4.0
#: It lacks annotations, and TorchScript would read a comment that tells mypy so.
_jit: Any = torch.jit


def fits_patterns(game: AnyGame) -> bool:
    """Whether its grid has every symmetry and the four directions, and is observed as levels."""
    try:
        grid = Grid.of(game)
    except NoGrid:
        return False
    if grid.actions != DIRECTIONS or len(grid.symmetries) < len(symmetries(*grid.shape)):
        return False
    states = list(islice(random_states(game), 40))
    shown = as_levels(torch.as_tensor(np.array([game.observation(state) for state in states])))
    return np.array_equal(shown, [grid.cells(state) for state in states])


def as_levels(observations: Tensor) -> Tensor:
    """Boards with a number for each cell, from those or from a plane for each level."""
    if observations.dim() != 4:
        return observations
    planes = torch.arange(observations.shape[1], device=observations.device)
    return (observations * planes[:, None, None]).sum(1)


def patterns(rows: int, cols: int) -> list[list[int]]:
    """Straight lines of up to four cells and 2×2 blocks, one of each up to symmetry."""
    cells, turns = np.arange(rows * cols).reshape(rows, cols), symmetries(rows, cols)
    found: dict[tuple[int, ...], list[int]] = {}
    for shape in [(1, min(cols, LINE)), (min(rows, LINE), 1), (2, 2)]:
        windows = np.lib.stride_tricks.sliding_window_view(cells, shape)
        for window in windows.reshape(-1, shape[0] * shape[1]):
            key = min(tuple(sorted(turn.ravel()[window])) for turn in turns)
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
    for first in range(0, width, WIDTH_STEP):
        # Reading all before writing any lets the compiler use one vector instruction.
        a, b = total[first] + row[first], total[first + 1] + row[first + 1]
        c, d = total[first + 2] + row[first + 2], total[first + 3] + row[first + 3]
        total[first], total[first + 1], total[first + 2], total[first + 3] = a, b, c, d


class _Lookups(Compiled):
    """On a CPU these loops are several times faster than torch's embedding bags."""

    def __init__(self, rows: int, cols: int, width: int) -> None:
        shapes, turns = patterns(rows, cols), symmetries(rows, cols)
        self.levels = levels = _levels(rows, cols)
        self.width = Fixed(width)
        self.starts = np.cumsum([0] + [levels ** len(shape) for shape in shapes[:-1]])
        # A short pattern is padded with cells whose place value is 0.
        self.cells = np.zeros((len(turns), len(shapes), LINE), np.uint64)
        self.places = np.zeros((len(shapes), LINE), np.int32)
        for index, shape in enumerate(shapes):
            self.cells[:, index, : len(shape)] = [turn.ravel()[shape] for turn in turns]
            self.places[index, : len(shape)] = levels ** np.arange(len(shape))

    def locate(self, columns: Array, out: Array) -> None:
        """Each pattern's row in the table, in each symmetry. Boards run along the last axis."""
        for turn in range(len(self.cells)):
            for pattern in range(len(self.starts)):
                rows = out[turn, pattern]
                for board in range(len(rows)):
                    rows[board] = self.starts[pattern]
                for place in range(LINE):
                    exponents, top = columns[self.cells[turn, pattern, place]], self.levels - 1
                    worth = self.places[pattern, place]
                    for board in range(len(rows)):
                        rows[board] += worth * np.int32(min(exponents[board], top))

    def gather(self, table: Array, rows: Array, out: Array) -> None:
        """Add up the rows of each symmetry. One pattern at a time keeps its table in the cache."""
        for pattern in range(rows.shape[1]):
            for turn in range(len(rows)):
                for board in range(rows.shape[2]):
                    add_row(
                        out[turn, board], table[np.uint64(rows[turn, pattern, board])], self.width
                    )

    def scatter(self, gradient: Array, rows: Array, out: Array) -> None:
        for pattern in range(rows.shape[1]):
            for turn in range(len(rows)):
                for board in range(rows.shape[2]):
                    add_row(
                        out[np.uint64(rows[turn, pattern, board])],
                        gradient[turn, board],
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

    __jit_unused_properties__ = ["is_compiled"]  # noqa: RUF012

    cells: Tensor
    places: Tensor
    starts: Tensor

    def __init__(self, rows: int, cols: int, width: int) -> None:
        super().__init__()
        self.shape = rows, cols
        self.lookups = _Lookups(rows, cols, width)
        self.turns, self.levels = len(self.lookups.cells), self.lookups.levels
        self.table_shape = table_rows(rows, cols), width
        self.table = nn.Parameter(torch.zeros(self.table_shape))
        self.gain = GAIN
        for name in ("cells", "places", "starts"):
            indices = torch.as_tensor(getattr(self.lookups, name).astype(np.int64))
            self.register_buffer(name, indices, persistent=False)

    @property
    def is_compiled(self) -> bool:
        table = self.table
        return table.is_cpu and table.dtype == torch.float32 and table.shape == self.table_shape

    def forward(self, observations: Tensor) -> Tensor:
        boards = as_levels(observations).flatten(1)
        # An exporter records torch's operations alone, and would take a kernel for a constant.
        if _jit.is_scripting() or _jit.is_tracing():
            return self.gain * self.exported_sums(boards)
        return self.gain * self._eager_sums(observations, boards)

    @torch.jit.unused
    def _eager_sums(self, observations: Tensor, boards: Tensor) -> Tensor:
        if observations.shape[-2:] != self.shape or observations.ndim not in (3, 4):
            raise ValueError(f"Expected a batch of {self.shape} boards, not {observations.shape}.")
        # Whatever follows torch's operations, as torch.export and rows.py do, must see them all.
        if torch.compiler.is_compiling() or is_in_torch_dispatch_mode():
            return self.exported_sums(boards)
        boards = boards.to(torch.uint8)
        return self.compiled_sums(boards) if self.is_compiled else self.portable_sums(boards)

    def compiled_sums(self, boards: Tensor) -> Tensor:
        rows = np.empty((self.turns, len(self.lookups.starts), len(boards)), np.int32)
        self.lookups.locate(np.ascontiguousarray(boards.numpy().T), rows)
        if not torch.is_grad_enabled():
            return _gathered(self.table, rows, self.lookups)
        sums: Tensor = _SumRows.apply(self.table, rows, self.lookups)  # type: ignore[no-untyped-call]
        return sums

    def portable_sums(self, boards: Tensor) -> Tensor:
        rows = self._rows(boards)
        sums = nn.functional.embedding_bag(rows.flatten(0, 1), self.table, mode="sum")
        return sums.view(*rows.shape[:2], self.table.shape[1]).transpose(0, 1)

    def exported_sums(self, boards: Tensor) -> Tensor:
        """With no embedding bag, which ONNX makes into a loop."""
        return nn.functional.embedding(self._rows(boards), self.table).sum(2).transpose(0, 1)

    def _rows(self, boards: Tensor) -> Tensor:
        levels = boards.long().clamp(max=self.levels - 1)
        return (levels[:, self.cells] * self.places).sum(-1) + self.starts
