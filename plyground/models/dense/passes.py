"""The forward pass of a dense network, over a few rows at a time.

An output is its bias plus each input's product, added in order. So it has the same bits whether
its row was alone or in a tile, and whether or not zero inputs were skipped.
"""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.jit import Compiled, inline
from plyground.jit.bits import lowest_bit
from plyground.jit.memory import tail
from plyground.jit.vectors import load, mask_bits, multiply_add, store
from plyground.models.dense.activations import activate
from plyground.models.dense.layers import (
    AFFINE,
    COPY,
    LINEAR,
    NARROW,
    NORMALIZE,
    ONE_HOT,
    WIDE,
)
from plyground.util.errors import PlygroundError

#: A multiple of four.
ROWS = 16
_CACHE_LINE = 64


class DensePass(Compiled):
    """Runs a `Program` on rows that each begin with an observation."""

    def __init__(self, steps: Array, weights: Array, width: int) -> None:
        self.steps = steps
        self.weights = _aligned(weights)
        self.width = width
        self.rows = _aligned(np.zeros(ROWS * width, np.float32))
        #: The places of one row's inputs that are not zero.
        self.places = np.zeros(width, np.uint32)

    def __reduce__(self) -> tuple[Any, ...]:
        return DensePass, (self.steps, self.weights, self.width)

    @inline
    def row(self, row: int, start: int) -> Any:
        return tail(self.rows, row * self.width + start)

    def run(self, count: int, unwanted: int) -> None:
        """Take the first `count` rows through every branch but the `unwanted` one."""
        for index in range(len(self.steps)):
            step = self.steps[index]
            if step["branch"] == unwanted:
                continue
            if step["kind"] == LINEAR:
                self.multiply(step, count)
            else:
                self.transform(step, count)

    def multiply(self, step: Any, count: int) -> None:
        """Four rows share each load of weights, unless skipping zeros would save more."""
        if step["outputs"] <= NARROW:  # Then spare rows in a tile take no longer.
            panel, tiled = NARROW, count
        else:
            is_dense = count >= 4 and 3 * self.list_nonzero(step, 0) >= step["inputs"]
            panel, tiled = WIDE, count - count % 4 if is_dense else 0
        self.multiply_tiles(step, tiled, panel)
        for row in range(tiled, count):
            self.multiply_row(step, row)

    def multiply_tiles(self, step: Any, count: int, panel: int) -> None:
        inputs, width = step["inputs"], self.width
        for column in range(0, step["outputs"] if count else 0, NARROW):
            inside = column & panel - 1
            weights = tail(self.weights, step["first"] + (column - inside) * (inputs + 1) + inside)
            for row in range(0, count, 4):
                x, out = self.row(row, step["source"]), self.row(row, step["target"] + column)
                a = b = c = d = load(weights, inputs * panel, NARROW)
                for at in range(inputs):
                    line = load(weights, at * panel, NARROW)
                    a = multiply_add(x[at], line, a)
                    b = multiply_add(x[at + width], line, b)
                    c = multiply_add(x[at + 2 * width], line, c)
                    d = multiply_add(x[at + 3 * width], line, d)
                store(out, 0, a)
                store(out, width, b)
                store(out, 2 * width, c)
                store(out, 3 * width, d)

    def multiply_row(self, step: Any, row: int) -> None:
        inputs, places = step["inputs"], tail(self.places, 0)
        x, listed = self.row(row, step["source"]), self.list_nonzero(step, row)
        for column in range(0, step["outputs"], WIDE):
            weights = tail(self.weights, step["first"] + column * (inputs + 1))
            total = load(weights, inputs * WIDE, WIDE)
            for nth in range(listed):
                at = int(places[nth])
                total = multiply_add(x[at], load(weights, at * WIDE, WIDE), total)
            store(self.row(row, step["target"]), column, total)

    def list_nonzero(self, step: Any, row: int) -> int:
        x, places, listed = self.row(row, step["source"]), tail(self.places, 0), 0
        for first in range(0, step["inputs"], WIDE):
            bits = mask_bits(load(x, first, WIDE) != 0)
            if step["inputs"] - first < WIDE:
                bits &= (1 << step["inputs"] - first) - 1
            while bits:
                places[listed] = first + lowest_bit(bits)
                listed, bits = listed + 1, bits & bits - 1
        return listed

    def transform(self, step: Any, count: int) -> None:
        kind, size, weights = step["kind"], step["inputs"], tail(self.weights, step["first"])
        for row in range(count):
            x, out = self.row(row, step["source"]), self.row(row, step["target"])
            if kind == COPY:
                for at in range(size):
                    out[at] = x[at]
            elif kind == AFFINE:
                for at in range(size):
                    x[at] = x[at] * weights[at] + weights[size + at]
            elif kind == NORMALIZE:
                self.normalize(x, size, step["number"])
            elif kind == ONE_HOT:
                self.spread(x, size, weights, out)
            else:
                activate(kind, step["number"], x, size)

    @inline
    def normalize(self, x: Any, size: int, epsilon: float) -> None:
        total = squares = 0.0
        for at in range(size):
            offset = np.float64(x[at]) - x[0]  # Which keeps a large mean out of the squares.
            total, squares = total + offset, squares + offset * offset
        mean, variance = np.float32(x[0] + total / size), squares / size - (total / size) ** 2
        scale = np.float32(1 / np.sqrt(max(variance, 0.0) + epsilon))
        for at in range(size):
            x[at] = (x[at] - mean) * scale

    @inline
    def spread(self, x: Any, size: int, classes: Any, out: Any) -> None:
        start = 0
        for at in range(size):
            if not 0 <= x[at] < classes[at]:
                raise PlygroundError("An observation is outside its space. Run check_game.")
            for level in range(int(classes[at])):
                out[start + level] = level == int(x[at])
            start += int(classes[at])


def _aligned(floats: Array) -> Array:
    """A copy that starts a cache line. A vector that straddles two takes twice as long to load."""
    room = np.empty(len(floats) + _CACHE_LINE, np.float32)
    copy = room[-room.ctypes.data % _CACHE_LINE // 4 :][: len(floats)]
    copy[:] = floats
    return copy
