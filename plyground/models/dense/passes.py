"""The forward pass of a dense network, over a few rows at a time."""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.jit import inline
from plyground.jit.memory import tail
from plyground.jit.vectors import convert, load, splat, sum_items
from plyground.models.dense.activations import activate
from plyground.models.dense.layers import (
    AFFINE,
    COPY,
    FEW_OUTPUTS,
    IN_INTEGERS,
    LINE,
    LINEAR,
    NORMALIZE,
    ONE_HOT,
)
from plyground.models.dense.products import Products
from plyground.util.errors import PlygroundError


class DensePass(Products):
    """Runs a `Program` on rows that each begin with an observation."""

    def __init__(self, steps: Array, weights: Array, integers: Array, width: int) -> None:
        super().__init__(weights, integers, width)
        self.steps = steps

    def __reduce__(self) -> tuple[Any, ...]:
        return DensePass, (self.steps, self.weights, self.integers, self.width)

    def run(self, count: int, unwanted: int) -> None:
        """Take the first `count` rows through every branch but the `unwanted` one."""
        for index in range(len(self.steps)):
            step = self.steps[index]
            if step["branch"] == unwanted:
                continue
            if step["kind"] == LINEAR:
                self.multiply(step, count)
            elif step["kind"] == FEW_OUTPUTS:
                self.multiply_few(step, count)
            elif step["kind"] == IN_INTEGERS:
                self.multiply_integers(step, count)
            else:
                self.transform(step, count)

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
        sums = squared = splat(0, np.float64, LINE)
        for at in range(0, size & -LINE, LINE):
            # Starting from the first input keeps a large mean out of the squares.
            offsets = convert(load(x, at, LINE), np.float64) - x[0]
            sums, squared = sums + offsets, squared + offsets * offsets
        total, squares = sum_items(sums), sum_items(squared)
        for at in range(size & -LINE, size):
            offset = np.float64(x[at]) - x[0]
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
