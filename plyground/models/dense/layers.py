"""A network as lists of layers, and those laid out as steps over one row of numbers."""

import math
from typing import NamedTuple

import numpy as np

from plyground.core.game import Array

FLATTEN, COPY, LINEAR, ONE_HOT, AFFINE, NORMALIZE = range(6)
RELU, TANH, SIGMOID, SILU, ELU, GELU, GELU_BY_TANH = range(6, 13)
#: Two more ways to work out a LINEAR layer, which only steps have.
FEW_OUTPUTS, IN_INTEGERS = range(13, 15)
BODY, SCORES_HEAD, VALUE_HEAD, NO_BRANCH = range(4)
#: A linear layer's outputs are worked out in panels of this many, unless it has only a few.
PANEL, _FEW = 64, 12
#: The floats in a cache line.
LINE = 16
_MOST_16, _MOST_32 = 2**15 - 1, 2**31 - 1

#: `source` and `target` are places in the row, and `first` and `integers` in the two
#: arrays of weights.
STEP = np.dtype(
    [(name, "i8") for name in ("kind", "branch", "source", "target", "inputs", "outputs", "first")]
    + [("integers", "i8"), ("number", "f4")],
    align=True,
)


class NotDense(Exception):
    """A network does something that these layers cannot express."""


class Layer(NamedTuple):
    kind: int
    #: RELU's slope below 0, ELU's alpha, or NORMALIZE's epsilon.
    number: float = 0.0
    #: The shape of its input, if that matters.
    takes: tuple[int, ...] | None = None
    #: Contiguous float32. LINEAR's weights and biases as torch keeps them, AFFINE's scales and
    #: shifts, or ONE_HOT's number of classes for each input.
    arrays: tuple[Array, ...] = ()


class Branches(NamedTuple):
    """The outputs are the body's, or else those of a head for scores and a head for a value."""

    body: list[Layer]
    heads: tuple[list[Layer], ...] = ()
    #: Whether the scores are advantages, which the value turns into Q-values.
    is_dueling: bool = False

    def arrays(self) -> list[Array]:
        return [array for part in (self.body, *self.heads) for one in part for array in one.arrays]

    def outline(self) -> object:
        """All but the arrays."""
        return [[layer[:-1] for layer in part] for part in (self.body, *self.heads)]


class Program(NamedTuple):
    steps: Array
    weights: Array
    integers: Array
    #: Of the row, which begins with the observation.
    width: int
    #: The place and size of each output in the row.
    outputs: list[tuple[int, int]]


def one_hot(classes: list[int]) -> list[Layer]:
    return (
        [Layer(ONE_HOT, 0.0, (len(classes),), (np.array(classes, np.float32),))] if classes else []
    )


def lay_out(branches: Branches, shape: tuple[int, ...], int16: bool = False) -> Program:
    """The program for observations of this shape. Raises NotDense if the layers do not fit it.

    `int16` is for the linear layers in the middle. The first gains more by skipping zeros.
    """
    builder = _Builder(int16)
    trunk = builder.add(branches.body, BODY, builder.reserve(math.prod(shape)), shape)
    ends = []
    for branch, head in enumerate(branches.heads, SCORES_HEAD):
        # Activations work in place, and the other head needs the body's output too.
        is_safe = head and head[0].kind == LINEAR
        ends.append(builder.add(head if is_safe else [Layer(COPY), *head], branch, *trunk))
    outputs = [(place, math.prod(shape)) for place, shape in ends or [trunk]]
    # An odd number of cache lines keeps rows out of each other's way in the cache.
    width = (builder.width // LINE | 1) * LINE
    weights, integers = np.concatenate(builder.weights), np.concatenate(builder.integers)
    return Program(np.array(builder.steps, STEP), weights, integers, width, outputs)


class _Builder:
    def __init__(self, int16: bool) -> None:
        self.int16 = int16
        self.steps: list[tuple[float, ...]] = []
        self.weights = [np.zeros(0, np.float32)]
        self.integers = [np.zeros(0, np.int16)]
        self.width = 0

    def reserve(self, size: int) -> int:
        place, self.width = self.width, self.width + _rounded_up(size, PANEL)
        return place

    def add(
        self, layers: list[Layer], branch: int, place: int, shape: tuple[int, ...]
    ) -> tuple[int, tuple[int, ...]]:
        """Add layers whose input has this place and shape. Returns those of their output."""
        for kind, number, takes, arrays in layers:
            if takes not in (None, shape):
                raise NotDense
            inputs, target = math.prod(shape), place
            if kind == FLATTEN:
                shape = (inputs,)
                continue
            moves, integers = kind in (COPY, LINEAR, ONE_HOT), sum(map(len, self.integers))
            if kind == LINEAR:
                shape = (len(arrays[0]),)
                kind, number, arrays = self.linear(*arrays)
            elif kind == ONE_HOT:
                shape = (int(arrays[0].sum()),)
            outputs, first = math.prod(shape), sum(map(len, self.weights))
            if moves:
                target = self.reserve(outputs)
            self.steps.append(
                (kind, branch, place, target, inputs, outputs, first, integers, number)
            )
            self.weights += [array.ravel() for array in arrays]
            self.weights.append(np.zeros(-sum(map(len, self.weights)) % LINE, np.float32))
            place = target
        return place, shape

    def linear(self, weights: Array, biases: Array) -> tuple[int, float, tuple[Array, ...]]:
        """The kind of step that works out this layer, its number, and its floats."""
        if len(weights) <= _FEW:  # A row of whole cache lines for each output.
            return (
                FEW_OUTPUTS,
                0.0,
                (np.pad(weights, [(0, 0), (0, -weights.shape[1] % LINE)]), biases),
            )
        if not (self.int16 and any(step[0] in (LINEAR, FEW_OUTPUTS) for step in self.steps)):
            return LINEAR, 0.0, (_panels(np.column_stack([weights, biases])),)
        largest, whole, scales = _in_integers(weights)
        pairs = np.pad(whole, [(0, 0), (0, whole.shape[1] % 2)]).view(np.int32)
        self.integers.append(_panels(pairs).ravel().view(np.int16))
        return IN_INTEGERS, largest, (_panels(np.column_stack([scales, biases])),)


def _panels(rows: Array) -> Array:
    """From a row for each output to panels of outputs, each with a row for each column."""
    padded = np.pad(rows, [(0, -len(rows) % PANEL), (0, 0)])
    return padded.reshape(-1, PANEL, rows.shape[1]).transpose(0, 2, 1)


def _in_integers(weights: Array) -> tuple[int, Array, Array]:
    """How large an input may be, whole weights whose sums then fit in int32, and their scales."""
    inputs, sizes = weights.shape[1], np.abs(weights.astype(np.float64))
    largest = min(_MOST_16, math.isqrt(2 * _MOST_32 // inputs))
    room = _MOST_32 // largest - inputs  # Rounding may add to every weight.
    steps = np.maximum(sizes.max(1) / _MOST_16, sizes.sum(1) / room)
    with np.errstate(invalid="ignore"):  # A weight that is not finite shows in its scale.
        whole = np.nan_to_num(np.rint(weights / steps[:, None])).astype(np.int16, order="C")
    return largest, whole, (steps / largest).astype(np.float32)


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step
