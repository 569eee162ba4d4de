"""A network as lists of layers, and those laid out as steps over one row of numbers."""

import math
from typing import NamedTuple

import numpy as np

from plyground.core.game import Array
from plyground.jit.vectors import LANES

FLATTEN, COPY, LINEAR, ONE_HOT, AFFINE, NORMALIZE = range(6)
RELU, TANH, SIGMOID, SILU, ELU, GELU, GELU_BY_TANH = range(6, 13)
BODY, SCORES_HEAD, VALUE_HEAD, NO_BRANCH = range(4)
#: A linear layer's outputs are worked out in panels of one of these widths. The narrow one
#: is two registers, so that four rows of it keep the processor busy.
NARROW, WIDE = max(16, LANES // 2), 64
#: The floats in a cache line.
_LINE = 16

#: `source` and `target` are places in the row, and `first` in the weights.
STEP = np.dtype(
    [(name, "i8") for name in ("kind", "branch", "source", "target", "inputs", "outputs", "first")]
    + [("number", "f4")],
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
    #: Of the row, which begins with the observation.
    width: int
    #: The place and size of each output in the row.
    outputs: list[tuple[int, int]]


def one_hot(classes: list[int]) -> list[Layer]:
    return (
        [Layer(ONE_HOT, 0.0, (len(classes),), (np.array(classes, np.float32),))] if classes else []
    )


def lay_out(branches: Branches, shape: tuple[int, ...]) -> Program:
    """The program for observations of this shape. Raises NotDense if the layers do not fit it."""
    builder = _Builder()
    trunk = builder.add(branches.body, BODY, builder.reserve(math.prod(shape)), shape)
    ends = []
    for branch, head in enumerate(branches.heads, SCORES_HEAD):
        # Activations work in place, and the other head needs the body's output too.
        is_safe = head and head[0].kind == LINEAR
        ends.append(builder.add(head if is_safe else [Layer(COPY), *head], branch, *trunk))
    outputs = [(place, math.prod(shape)) for place, shape in ends or [trunk]]
    # An odd number of cache lines keeps rows out of each other's way in the cache.
    width = (builder.width // _LINE | 1) * _LINE
    return Program(np.array(builder.steps, STEP), np.concatenate(builder.weights), width, outputs)


class _Builder:
    def __init__(self) -> None:
        self.steps: list[tuple[float, ...]] = []
        self.weights = [np.zeros(0, np.float32)]
        self.width = 0

    def reserve(self, size: int) -> int:
        place, self.width = self.width, self.width + _rounded_up(size, WIDE)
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
            if kind == LINEAR:
                shape, arrays = (len(arrays[0]),), (_panels(*arrays),)
            elif kind == ONE_HOT:
                shape = (int(arrays[0].sum()),)
            outputs, first = math.prod(shape), sum(map(len, self.weights))
            if kind in (COPY, LINEAR, ONE_HOT):
                target = self.reserve(outputs)
            self.steps.append((kind, branch, place, target, inputs, outputs, first, number))
            self.weights += [array.ravel() for array in arrays]
            self.weights.append(np.zeros(-sum(map(len, self.weights)) % _LINE, np.float32))
            place = target
        return place, shape


def _panels(weights: Array, biases: Array) -> Array:
    """For each panel of outputs: a row of weights for each input, and then a row of biases."""
    outputs, inputs = weights.shape
    panel = NARROW if outputs <= NARROW else WIDE
    padded = np.zeros((_rounded_up(outputs, panel), inputs + 1), np.float32)
    padded[:outputs, :-1], padded[:outputs, -1] = weights, biases
    return padded.reshape(-1, panel, inputs + 1).transpose(0, 2, 1)


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step
