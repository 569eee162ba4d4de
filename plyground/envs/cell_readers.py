"""A grid's cells for compiled code."""

import functools
from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.core.grid import CellReading, FittedGrid, Grid
from plyground.envs.users_code import compiling, jit_helper
from plyground.jit import Compiled, Fixed, inline, is_compiled


class CellReader(Compiled):
    """Reads cells from the observation. It has scratch space, so each thread needs its own."""

    def __init__(self, grid: FittedGrid) -> None:
        self.game = grid.game
        self.rows, self.cols = map(Fixed, grid.shape)
        self.levels = grid.levels
        self.places = grid.places[grid.weights != 0]
        self.weights = grid.weights[grid.weights != 0]
        self.observation = grid.game.observation(grid.game.initial_state())
        self.flat = self.observation.reshape(-1)

    @inline
    def level(self, number: int) -> int:
        """Always in range, so that a wrong grid cannot lead a kernel out of its tables."""
        return min(max(number + self.levels if number < 0 else number, 0), self.levels - 1)

    def write(self, state: Any, out: Array) -> None:
        """Write each cell's level into `out`, row by row."""
        flat, places, weights = self.flat, self.places, self.weights
        for index in range(len(flat)):
            flat[index] = 0
        self.game.observe(state, self.observation)
        for cell in range(self.rows * self.cols):
            number = 0
            for plane in range(len(weights)):
                number += weights[plane] * int(flat[np.uint64(places[plane, cell])])
            out[cell] = self.level(number)

    def __reduce__(self) -> tuple[Any, ...]:
        return cell_reader, (self.game,)


class _PythonReader(CellReader):
    def __init__(self, grid: FittedGrid) -> None:
        super().__init__(grid)
        self.grid = grid

    def write(self, state: Any, out: Array) -> None:
        out[: self.rows * self.cols] = self.grid.cells(state).ravel()


def cell_reader(game: AnyGame) -> CellReader:
    """A new reader of a game's grid, which is compiled if the game is."""
    grid = Grid.of(game)
    if not is_compiled(game):
        return _PythonReader(grid)
    reader = (_reader_class(grid.read) if grid.read else CellReader)(grid)
    with compiling("The grid's read", "Leave it out to read cells from the observation."):
        reader.write(game.initial_state(), np.zeros(grid.cell_maps.shape[1], np.uint8))
    return reader


@functools.cache
def _reader_class(reading: CellReading) -> type[CellReader]:
    read: Any = getattr(reading, "py_func", reading)
    jit_helper(read)

    class OwnReader(CellReader):
        @inline
        def write(self, state: Any, out: Array) -> None:
            for row in range(self.rows):
                for col in range(self.cols):
                    out[row * self.cols + col] = self.level(int(read(self.game, state, row, col)))

    return OwnReader
