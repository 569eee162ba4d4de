"""A pattern network's forward and backward passes as machine code, for `value-net` on a CPU.

They compute what `BoardNetwork` does with one hidden layer, in the memory of its parameters.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plyground.core.batch import Batch
from plyground.core.game import AnyGame, Array
from plyground.envs.cell_readers import cell_reader
from plyground.jit import Compiled, Fixed, inline
from plyground.jit.literals import add_to, literal
from plyground.jit.memory import prefetch, tail
from plyground.jit.vectors import load, maximum, multiply_add, select, splat, store
from plyground.models.model import ModelInfo, ModelValues
from plyground.models.torch.patterns import GAIN, PatternEmbedding
from plyground.train.deep.sparse_rows import RowGradients

#: Boards whose rows are all found before any is read, so that their cache misses overlap.
_BLOCK = 8
_SYMMETRIES = 8


class PatternPasses(Compiled):
    """`weights` has flat arrays, by the names of `pattern_values.TENSORS`."""

    def __init__(self, embedding: PatternEmbedding, weights: Mapping[str, Array]) -> None:
        lookups, cells = embedding.lookups, embedding.shape[0] * embedding.shape[1]
        self.table, self.direct, self.hidden = (weights[n] for n in ("table", "direct", "hidden"))
        self.direct_bias, self.hidden_bias = weights["direct_bias"], weights["hidden_bias"]
        self.last, self.last_bias = weights["last"], weights["last_bias"]
        self.width, self.units = Fixed(len(self.direct)), Fixed(len(self.last))
        self.turns, self.patterns = map(Fixed, lookups.cells.shape[:2])
        self.cells, self.top, self.starts = Fixed(cells), embedding.levels - 1, lookups.starts
        #: What a level of each cell adds to each pattern's row, in each symmetry.
        self.places = np.zeros((self.patterns, cells, _SYMMETRIES), np.int32)
        for (turn, pattern, place), cell in np.ndenumerate(lookups.cells):
            self.places[pattern, cell, turn] += lookups.places[pattern, place]
        self.rows = np.zeros((_BLOCK, self.patterns, _SYMMETRIES), np.int32)
        #: The hidden weights with a row for each feature, as the forward pass reads them.
        self.by_feature = np.zeros(len(self.hidden), np.float32)
        #: Of the last board, in each symmetry.
        self.features = np.zeros((self.turns, self.width), np.float32)
        self.activations = np.zeros((self.turns, self.units), np.float32)
        self.terms = np.zeros(self.width + self.units, np.float32)

        self.row_gradients = RowGradients(*embedding.table_shape)
        self.direct_gradient = np.zeros(self.width, np.float32)
        self.hidden_gradient = np.zeros((self.width, self.units), np.float32)
        self.hidden_bias_gradient, self.last_gradient = np.zeros((2, self.units), np.float32)
        #: The two biases of the output have the same.
        self.bias_gradient = np.zeros(1, np.float32)

    def values(self, boards: Array, count: int, out: Array) -> None:
        """Of the first `count` rows of levels."""
        self.transpose()
        for first in range(0, count, _BLOCK):
            for board in range(first, min(first + _BLOCK, count)):
                self.locate(boards, board, board - first)
            for board in range(first, min(first + _BLOCK, count)):
                out[board] = self.forward(board - first)

    def add_gradients(self, boards: Array, targets: Array) -> float:
        """Of the mean squared error, which it returns."""
        self.transpose()
        total, count = 0.0, len(boards)
        for first in range(0, count, _BLOCK):
            for board in range(first, min(first + _BLOCK, count)):
                self.locate(boards, board, board - first)
            for board in range(first, min(first + _BLOCK, count)):
                error: Any = np.float32(self.forward(board - first) - targets[board])
                self.backward(board - first, 2 * error / count)
                total += error * error
        return total / count

    @inline
    def transpose(self) -> None:
        for unit in range(self.units):
            for at in range(self.width):
                self.by_feature[at * self.units + unit] = self.hidden[unit * self.width + at]

    def locate(self, boards: Array, board: int, slot: int) -> None:
        levels, places = tail(boards, board * self.cells), tail(self.places, 0)
        rows, table = tail(self.rows, slot * self.patterns * _SYMMETRIES), tail(self.table, 0)
        for pattern in range(self.patterns):
            found = splat(self.starts[pattern], np.int32, _SYMMETRIES)
            for cell in range(self.cells):
                worth = load(places, (pattern * self.cells + cell) * _SYMMETRIES, _SYMMETRIES)
                found += worth * min(levels[cell], self.top)
            store(rows, pattern * _SYMMETRIES, found)
        for at in range(self.patterns * _SYMMETRIES):
            prefetch(table, rows[at] * self.width)

    def forward(self, slot: int) -> float:
        width = literal(self, "width")
        units = literal(self, "units")
        rows, table = tail(self.rows, slot * self.patterns * _SYMMETRIES), tail(self.table, 0)
        features, by_feature = tail(self.features, 0), tail(self.by_feature, 0)
        all_features = splat(0.0, np.float32, width)
        all_activations = splat(0.0, np.float32, units)
        for turn in range(self.turns):
            total = splat(0.0, np.float32, width)
            for pattern in range(self.patterns):
                total += load(table, rows[pattern * _SYMMETRIES + turn] * width, width)
            store(features, turn * width, GAIN * total)
            all_features += GAIN * total
        for turn in range(self.turns):
            sums = load(self.hidden_bias, 0, units)
            for at in range(width):
                weights = load(by_feature, at * units, units)
                sums = multiply_add(features[turn * width + at], weights, sums)
            store(self.activations, turn * units, maximum(0.0, sums))
            all_activations += maximum(0.0, sums)
        terms, value = tail(self.terms, 0), 0.0
        store(terms, 0, all_features * load(self.direct, 0, width))
        store(terms, width, all_activations * load(self.last, 0, units))
        for at in range(0, width + units, 4):
            value += (terms[at] + terms[at + 1]) + (terms[at + 2] + terms[at + 3])
        return float(value / self.turns + self.direct_bias[0] + self.last_bias[0])

    def backward(self, slot: int, slope: float) -> None:
        """For the board of the last `forward`, given the loss's slope by its value."""
        width = literal(self, "width")
        units = literal(self, "units")
        rows, terms = tail(self.rows, slot * self.patterns * _SYMMETRIES), tail(self.terms, 0)
        features, hidden = tail(self.features, 0), tail(self.hidden, 0)
        gradient, share = tail(self.hidden_gradient, 0), slope / self.turns
        self.bias_gradient[0] += slope
        for turn in range(self.turns):
            activations = load(self.activations, turn * units, units)
            by_unit = select(activations > 0, share * load(self.last, 0, units), 0.0)
            add_to(self.direct_gradient, 0, share, load(features, turn * width, width), width)
            add_to(self.last_gradient, 0, share, activations, units)
            add_to(self.hidden_bias_gradient, 0, 1.0, by_unit, units)
            for at in range(width):
                add_to(gradient, at * units, features[turn * width + at], by_unit, units)
            store(terms, 0, by_unit)
            by_feature = share * load(self.direct, 0, width)
            for unit in range(units):
                by_feature = multiply_add(
                    terms[unit], load(hidden, unit * width, width), by_feature
                )
            for pattern in range(self.patterns):
                self.row_gradients.add(rows[pattern * _SYMMETRIES + turn], GAIN * by_feature)


class PassValues(ModelValues):
    """The network's values as it learns, in a game of one player."""

    def __init__(self, game: AnyGame, info: ModelInfo, passes: PatternPasses) -> None:
        super().__init__(game, info)
        self.passes = passes
        self.reader = cell_reader(game)
        self.boards = np.zeros((32 * _BLOCK, passes.cells), np.uint8)
        self.found = np.zeros(1)

    def value(self, state: Any, player: int) -> float:
        self.reader.write(state, self.boards[0])
        self.passes.values(self.boards, 1, self.found)
        return float(self.found[0])

    def evaluate_batch(self, batch: Batch) -> None:
        for first in range(0, batch.size[0], len(self.boards)):
            count = min(batch.size[0] - first, len(self.boards))
            for row in range(count):
                self.reader.write(batch.states.get(first + row), self.boards[row])
            self.passes.values(self.boards, count, batch.values[first:])
