"""A grid's cells for compiled code."""

import functools
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.grid import CELLS_MERGE, CellReading, FittedGrid, Grid
from plyground.core.seam import NOTHING, seam_state
from plyground.envs.users_code import compiling, jit_helper
from plyground.jit import Compiled, Fixed, inline, is_compiled
from plyground.jit.exports import Out, export
from plyground.jit.functions import is_ours
from plyground.util.errors import PlygroundError


class CellReader(Compiled):
    """Reads cells from the observation. It has scratch space, so each thread needs its own."""

    def __init__(self, grid: FittedGrid, strict: bool) -> None:
        self.game = grid.game
        self.rows, self.cols = map(Fixed, grid.shape)
        self.levels, self.strict = grid.levels, Fixed(strict)
        planes = grid.planes
        is_read = (planes.weights != 0) | (planes.counters != 0)
        self.places = grid.places[is_read]
        self.weights, self.counters = planes.weights[is_read], planes.counters[is_read]
        self.tally_mask, self.tally = planes.tally_mask, planes.tally
        self.flat_places, self.binary_places = grid.places[planes.flat], grid.places[planes.binary]
        self.observation = grid.game.observation(grid.game.initial_state())
        self.flat = self.observation.reshape(-1)

    @inline
    def level(self, number: int) -> int:
        """Always in range, so that a wrong grid cannot lead a kernel out of its tables."""
        level = number + self.levels if number < 0 else number
        if self.strict and not 0 <= level < self.levels:
            raise PlygroundError(CELLS_MERGE)
        return min(max(level, 0), self.levels - 1)

    def write(self, state: Any, out: Array) -> None:
        """Write each cell's level into `out`, row by row."""
        flat, places, weights, counters = self.flat, self.places, self.weights, self.counters
        for index in range(len(flat)):
            flat[index] = 0
        self.game.observe(state, self.observation)
        faults = 0
        for cell in range(self.rows * self.cols):
            number = tally = 0
            for plane in range(len(weights)):
                shown = flat[np.uint64(places[plane, cell])]
                number += weights[plane] * int(shown)
                tally += counters[plane] * int(shown)
                faults |= shown != int(shown)
            faults |= tally & self.tally_mask ^ self.tally
            out[cell] = self.level(number)
        if self.strict and (faults or self.breaks_a_plane()):
            raise PlygroundError(CELLS_MERGE)

    @inline
    def breaks_a_plane(self) -> bool:
        """Whether a plane that was taken to be flat, or to hold only 0 and 1, is not so."""
        flat, is_broken = self.flat, False
        for places in self.flat_places:
            for place in places:
                is_broken |= flat[place] != flat[places[0]]
        for place in self.binary_places.flat:
            is_broken |= not 0 <= flat[place] <= 1
        return is_broken

    def __reduce__(self) -> tuple[Any, ...]:
        return cell_reader, (self.game, bool(self.strict))


class _PythonReader(CellReader):
    def __init__(self, grid: FittedGrid, strict: bool) -> None:
        super().__init__(grid, strict)
        self.grid = grid

    def write(self, state: Any, out: Array) -> None:
        out[: self.rows * self.cols] = self.grid.cells(state, bool(self.strict)).ravel()


class _ReaderByAddress(CellReader):
    """A user's `read` behind the seam, so that learners do not compile again after an edit."""

    def __init__(self, grid: FittedGrid, own: CellReader, state: Any) -> None:
        super().__init__(grid, bool(own.strict))
        self.found = np.zeros(self.rows * self.cols, np.uint8)
        self.write_own = export(
            own, "write", (NOTHING, state, Out(self.found.shape, self.found.dtype))
        )

    @inline
    def write(self, state: Any, out: Array) -> None:
        self.write_own(state, self.found)
        for cell in range(self.rows * self.cols):
            out[cell] = self.found[cell]


def cell_reader(game: AnyGame, strict: bool = True) -> CellReader:
    """A new reader of a game's grid, which is compiled if the game is.

    If it is `strict`, it raises at a cell that has no level of its own.
    """
    grid = Grid.of(game)
    strict = strict and not (grid.read and is_ours(grid.read))
    if not is_compiled(game):
        return _PythonReader(grid, strict)
    reader = (_reader_class(grid.read) if grid.read else CellReader)(grid, strict)
    with compiling("The grid's read", "Leave it out to read cells from the observation."):
        if grid.read and (state := seam_state(game)) is not None:
            reader = _ReaderByAddress(grid, reader, state)
        reader.write(game.initial_state(), np.zeros(grid.cell_maps.shape[1], np.uint8))
    return reader


@functools.cache
def _reader_class(reading: CellReading) -> type[CellReader]:
    read: Any = getattr(reading, "py_func", reading)
    jit_helper(read)

    class OwnReader(CellReader):
        _inlines_rules = True

        @inline
        def write(self, state: Any, out: Array) -> None:
            for row in range(self.rows):
                for col in range(self.cols):
                    out[row * self.cols + col] = self.level(int(read(self.game, state, row, col)))

    return OwnReader
