"""The network: 18 rows added up, a leaky ReLU, a dense layer, a leaky ReLU and a sigmoid.

Its output is the risk of a board: the mean of `discount` to the power of the moves still to come.
"""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from plyground.core.game import Array
from plyground.games.game2048.boards import Board
from plyground.games.game2048.nnue.features import INPUTS, ROWS, write_inputs
from plyground.jit import Compiled, Fixed, inline, jit
from plyground.jit.literals import literal
from plyground.jit.memory import prefetch, tail
from plyground.jit.vectors import Vector, items, load, maximum, multiply_add, splat, store
from plyground.util.settings import Count, Settings

#: A unit's slope below 0. With one, no unit can die.
LEAK = 0.05
_WIDTHS = (8, 16, 32, 64, 128)
_CACHE_LINE = 16


def _check_width(width: int) -> int:
    if width not in _WIDTHS:
        raise ValueError(f"a layer's width is one of {', '.join(map(str, _WIDTHS))}")
    return width


class Widths(Settings):
    """Of the two hidden layers. Each is held as one vector."""

    embedding: Annotated[Count, AfterValidator(_check_width)] = 64
    hidden: Annotated[Count, AfterValidator(_check_width)] = 32

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The dense weights, in the order in which they lie in one array."""
        return {
            "hidden_weights": (self.embedding, self.hidden),
            "embedding_bias": (self.embedding,),
            "hidden_bias": (self.hidden,),
            "output_weights": (self.hidden,),
            "output_bias": (1,),
        }

    @property
    def table_size(self) -> int:
        return ROWS * self.embedding

    @property
    def dense_size(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def split(self, dense: Array) -> dict[str, Array]:
        """Views of each part of such an array."""
        shapes = self.shapes()
        parts = np.split(dense, np.cumsum([math.prod(one) for one in shapes.values()])[:-1])
        return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


class Network(Compiled):
    """The forward pass. Each thread needs its own, and they may share the weights.

    A table that has only some of the first layer's rows comes with the `places` of them all.
    """

    def __init__(
        self, widths: Widths, table: Array, dense: Array, places: Array | None = None
    ) -> None:
        self.is_compact = Fixed(places is not None)
        self.places = np.zeros(0, np.int32) if places is None else places
        self.width, self.hidden = Fixed(widths.embedding), Fixed(widths.hidden)
        self.table, self.dense = table, dense
        #: Where each part of `dense` starts.
        self.embedding_bias = Fixed(self.width * self.hidden)
        self.hidden_bias = Fixed(self.embedding_bias + self.width)
        self.output_weights = Fixed(self.hidden_bias + self.hidden)
        self.output_bias = Fixed(self.output_weights + self.hidden)
        #: The two layers' activations in the last pass.
        self.first, self.second = (np.zeros(n, np.float32) for n in (self.width, self.hidden))
        self.terms = np.zeros(max(self.width, self.hidden), np.float32)

    @inline
    def locate(self, board: Board, inputs: Any, at: int) -> None:
        """Write a board's inputs from `at` on, and start to load their rows."""
        write_inputs(board, inputs, at)
        self.fetch(inputs, at)

    @inline
    def fetch(self, inputs: Any, at: int) -> None:
        """Find the rows of inputs that have just been written, and start to load them."""
        table, places = tail(self.table, 0), tail(self.places, 0)
        for nth in range(INPUTS):
            if self.is_compact:
                inputs[at + nth] = places[inputs[at + nth]]
            for line in range(0, self.width, _CACHE_LINE):
                prefetch(table, inputs[at + nth] * self.width + line)

    def logit(self, inputs: Any, at: int) -> float:
        """Of survival: the risk is the sigmoid of minus this."""
        table, dense, first = tail(self.table, 0), tail(self.dense, 0), tail(self.first, 0)
        width = literal(self, "width")
        hidden = literal(self, "hidden")
        sums = load(dense, self.embedding_bias, width)
        for nth in range(INPUTS):
            sums += load(table, inputs[at + nth] * width, width)
        store(first, 0, _leaky(sums))
        # Four sums, so that no addition waits for the last.
        a = load(dense, self.hidden_bias, hidden)
        b = c = d = splat(0.0, a, hidden)
        for unit in range(0, width, 4):
            a = multiply_add(first[unit], load(dense, unit * hidden, hidden), a)
            b = multiply_add(first[unit + 1], load(dense, (unit + 1) * hidden, hidden), b)
            c = multiply_add(first[unit + 2], load(dense, (unit + 2) * hidden, hidden), c)
            d = multiply_add(first[unit + 3], load(dense, (unit + 3) * hidden, hidden), d)
        second = _leaky((a + b) + (c + d))
        store(self.second, 0, second)
        terms = second * load(dense, self.output_weights, hidden)
        return float(self.add_up(terms, hidden) + dense[self.output_bias])

    @inline
    def add_up(self, vector: Vector, lanes: int) -> float:
        terms = tail(self.terms, 0)
        store(terms, 0, vector)
        sums = load(terms, 0, 8)
        for first in range(8, lanes, 8):
            sums += load(terms, first, 8)
        a, b, c, d, e, f, g, h = items(sums)
        total: float = ((a + e) + (c + g)) + ((b + f) + (d + h))
        return total


@jit
@inline
def _leaky(sums: Vector) -> Vector:
    return maximum(sums, LEAK * sums)


@jit
@inline
def risk_of(logit: float) -> float:
    return 1 / (1 + math.exp(min(logit, 700.0)))
