"""Linear layers over a few rows at a time. layers.py says how each kind keeps its weights.

An output has the same bits whether its row was alone or in a tile, and whether or not zero inputs
were skipped: its products are added in one order.
"""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.jit import Compiled, inline
from plyground.jit.bits import lowest_bit
from plyground.jit.memory import tail
from plyground.jit.vectors import (
    LANES,
    Vector,
    convert,
    largest_item,
    load,
    mask_bits,
    maximum,
    multiply_add,
    multiply_pairs,
    reinterpret,
    splat,
    store,
    sum_items,
)
from plyground.models.dense.layers import LINE, PANEL
from plyground.util.pages import aligned_copy

#: A multiple of four.
ROWS = 16
#: The outputs that a tile of four rows keeps in registers.
_TILE = 64 if LANES == 64 else 16
_TILE_PAIRS, _PANEL_PAIRS = 2 * _TILE, 2 * PANEL
#: Adding this rounds a float to a whole number, which it leaves in the lowest bits.
_ROUNDER = np.float32(3 << 22)
#: The bits of 2**-100. A row is scaled as if it had an input this large, so that zeros can be.
_LEAST_SIZE = 27 << 23


class Products(Compiled):
    """`rows` holds ROWS rows of `width` floats, in which each layer has its own place."""

    def __init__(self, weights: Array, integers: Array, width: int) -> None:
        self.weights, self.integers = aligned_copy(weights), aligned_copy(integers)
        self.width = width
        self.rows = aligned_copy(np.zeros(ROWS * width, np.float32))
        #: The places of one row's inputs that are not zero.
        self.places = np.zeros(width, np.uint32)
        #: A layer's inputs as int16s, the same in pairs, and the largest input of each row.
        self.rounded = aligned_copy(np.zeros(ROWS * width, np.int16))
        self.pairs = self.rounded.view(np.int32)
        self.sizes = np.zeros(ROWS, np.float32)

    @inline
    def row(self, row: int, start: int) -> Any:
        return tail(self.rows, row * self.width + start)

    def multiply(self, step: Any, count: int) -> None:
        """Four rows share each load of weights, unless skipping zeros would save more."""
        is_dense = count >= 4 and 3 * self.list_nonzero(step, 0) >= step["inputs"]
        tiled = count - count % 4 if is_dense else 0
        self.multiply_tiles(step, tiled)
        for row in range(tiled, count):
            self.multiply_row(step, row)

    def multiply_tiles(self, step: Any, count: int) -> None:
        inputs, width = step["inputs"], self.width
        for column in range(0, step["outputs"] if count else 0, _TILE):
            inside = column & PANEL - 1
            weights = tail(self.weights, step["first"] + (column - inside) * (inputs + 1) + inside)
            for row in range(0, count, 4):
                x, out = self.row(row, step["source"]), self.row(row, step["target"] + column)
                a = b = c = d = load(weights, inputs * PANEL, _TILE)
                for at in range(inputs):
                    line = load(weights, at * PANEL, _TILE)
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
        for column in range(0, step["outputs"], PANEL):
            weights = tail(self.weights, step["first"] + column * (inputs + 1))
            total = load(weights, inputs * PANEL, PANEL)
            for nth in range(listed):
                at = int(places[nth])
                total = multiply_add(x[at], load(weights, at * PANEL, PANEL), total)
            store(self.row(row, step["target"]), column, total)

    def list_nonzero(self, step: Any, row: int) -> int:
        x, places, listed = self.row(row, step["source"]), tail(self.places, 0), 0
        for first in range(0, step["inputs"], PANEL):
            bits = mask_bits(load(x, first, PANEL) != 0)
            if step["inputs"] - first < PANEL:
                bits &= (1 << step["inputs"] - first) - 1
            while bits:
                places[listed] = first + lowest_bit(bits)
                listed, bits = listed + 1, bits & bits - 1
        return listed

    def multiply_few(self, step: Any, count: int) -> None:
        """Too few outputs to fill a vector, so the lanes share out the inputs."""
        length, width = step["inputs"] + LINE - 1 & -LINE, self.width
        for output in range(step["outputs"]):
            weights = tail(self.weights, step["first"] + output * length)
            bias = self.weights[step["first"] + step["outputs"] * length + output]
            for row in range(0, count, 4):  # Spare rows take no longer.
                x, out = self.row(row, step["source"]), self.row(row, step["target"] + output)
                a = b = c = d = splat(0, np.float32, LINE)
                for at in range(0, length, LINE):
                    line = load(weights, at, LINE)
                    a = multiply_add(load(x, at, LINE), line, a)
                    b = multiply_add(load(x, at + width, LINE), line, b)
                    c = multiply_add(load(x, at + 2 * width, LINE), line, c)
                    d = multiply_add(load(x, at + 3 * width, LINE), line, d)
                out[0], out[width] = bias + sum_items(a), bias + sum_items(b)
                out[2 * width], out[3 * width] = bias + sum_items(c), bias + sum_items(d)

    def multiply_integers(self, step: Any, count: int) -> None:
        """In int16, where one instruction takes two inputs."""
        pairs, apart, tiled = step["inputs"] + 1 >> 1, self.width >> 1, count - count % 4
        for row in range(count):
            self.round_row(step, row)
        for column in range(0, step["outputs"] if tiled else 0, _TILE):
            inside = column & PANEL - 1
            weights = tail(
                self.integers, step["integers"] + 2 * ((column - inside) * pairs + inside)
            )
            for row in range(0, tiled, 4):
                x = tail(self.pairs, row * apart)
                a = b = c = d = splat(0, np.int32, _TILE)
                for at in range(pairs):
                    line = load(weights, 2 * PANEL * at, _TILE_PAIRS)
                    a += multiply_pairs(line, x[at])
                    b += multiply_pairs(line, x[at + apart])
                    c += multiply_pairs(line, x[at + 2 * apart])
                    d += multiply_pairs(line, x[at + 3 * apart])
                floats = tail(self.weights, step["first"] + 2 * column - inside)
                scales, biases = load(floats, 0, _TILE), load(floats, PANEL, _TILE)
                self.put(step, row, column, a, scales, biases)
                self.put(step, row + 1, column, b, scales, biases)
                self.put(step, row + 2, column, c, scales, biases)
                self.put(step, row + 3, column, d, scales, biases)
        for row in range(tiled, count):
            x = tail(self.pairs, row * apart)
            for column in range(0, step["outputs"], PANEL):
                weights = tail(self.integers, step["integers"] + 2 * column * pairs)
                total = splat(0, np.int32, PANEL)
                for at in range(pairs):
                    total += multiply_pairs(load(weights, 2 * PANEL * at, _PANEL_PAIRS), x[at])
                floats = tail(self.weights, step["first"] + 2 * column)
                self.put(
                    step, row, column, total, load(floats, 0, PANEL), load(floats, PANEL, PANEL)
                )

    @inline
    def round_row(self, step: Any, row: int) -> None:
        """Scale the largest input to the step's `number`. NaN or infinity spoils the row's size."""
        x, sizes = self.row(row, step["source"]), splat(_LEAST_SIZE, np.int32, LINE)
        for at in range(0, step["inputs"], LINE):  # Without their signs, floats sort as their bits.
            sizes = maximum(sizes, reinterpret(load(x, at, LINE), np.int32) & 0x7FFFFFFF)
        size = np.int32(largest_item(sizes)).view(np.float32)
        self.sizes[row], factor = size, step["number"] / size
        for at in range(0, step["inputs"], LINE):
            whole = multiply_add(load(x, at, LINE), factor, _ROUNDER)
            store(self.rounded, row * self.width + at, reinterpret(whole, np.int32))

    @inline
    def put(
        self, step: Any, row: int, column: int, sums: Vector, scales: Vector, biases: Vector
    ) -> None:
        outputs = multiply_add(convert(sums, np.float32), scales * self.sizes[row], biases)
        store(self.row(row, step["target"]), column, outputs)
