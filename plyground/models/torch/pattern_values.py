"""A small pattern network's value as machine code, so that a whole search with it compiles."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.envs.cell_readers import cell_reader
from plyground.jit import Fixed, inline, is_compiled
from plyground.jit.memory import tail
from plyground.jit.vectors import Vector, load, maximum, multiply_add, splat, store
from plyground.models.model import ModelInfo, ModelValues
from plyground.models.torch.architectures import BoardNetwork, Network
from plyground.models.torch.patterns import GAIN, LANES, LINE, fits_patterns

#: With more dense weights than this, torch's batched products are the quicker.
_MAX_DENSE = 1_024
#: The most symmetries that a board has.
_VIEWS = 8


def pattern_values(game: AnyGame, network: Network, info: ModelInfo) -> "PatternValues | None":
    """None for a network that is better left to torch."""
    design = network.architecture
    is_small = len(design.layers) == 1 and design.embedding * design.layers[0] <= _MAX_DENSE
    if not (isinstance(network, BoardNetwork) and design.head == "value" and is_small):
        return None
    return PatternValues(game, network, info) if is_compiled(game) and fits_patterns(game) else None


class PatternValues(ModelValues):
    """The same function as `BoardNetwork.forward`, reading the same memory."""

    def __init__(self, game: AnyGame, network: BoardNetwork, info: ModelInfo) -> None:
        super().__init__(game, info)
        weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        self.lookups = network.embedding.lookups
        self.table = weights["embedding.table"]
        self.direct, self.direct_bias = weights["direct.weight"][0], weights["direct.bias"]
        self.hidden, self.hidden_bias = weights["tower.0.weight"], weights["tower.0.bias"]
        self.last, self.last_bias = weights["tower.2.weight"][0], weights["tower.2.bias"]
        self.width = Fixed(self.table.shape[1])
        self.reader = cell_reader(game)
        self.levels = np.zeros(np.prod(network.embedding.shape), np.int32)
        self.rows = np.zeros(self.lookups.cells.shape[:2], np.int64)
        self.views, self.patterns = map(Fixed, self.rows.shape)
        #: A row for each feature and a column for each view, so that one vector has every view.
        self.features = np.zeros((self.table.shape[1], _VIEWS), np.float32)
        self.sums = np.zeros(_VIEWS, np.float32)

    def value(self, state: Any, player: int) -> float:
        self.locate(state)
        self.embed()
        width, features, hidden = self.width, tail(self.features, 0), tail(self.hidden, 0)
        sums = self.dot(tail(self.direct, 0), 0, features, 0.0)
        for unit in range(len(self.last)):
            level = self.dot(hidden, unit * width, features, self.hidden_bias[unit])
            sums = multiply_add(self.last[unit], maximum(0.0, level), sums)
        store(self.sums, 0, sums)
        total = 0.0
        for view in range(self.views):
            total += self.sums[view]
        return float(total / self.views + self.direct_bias[0] + self.last_bias[0])

    @inline
    def locate(self, state: Any) -> None:
        """Find all the rows before any is read, so that their cache misses overlap."""
        lookups, levels, rows = self.lookups, tail(self.levels, 0), tail(self.rows, 0)
        self.reader.write(state, self.levels)
        top, cells, places = lookups.levels - 1, tail(lookups.cells, 0), tail(lookups.places, 0)
        for cell in range(self.reader.rows * self.reader.cols):
            levels[cell] = min(levels[cell], top)
        for pattern in range(self.patterns):
            start = lookups.starts[pattern]
            for view in range(self.views):
                row, at = start, view * self.patterns + pattern
                for place in range(LINE):
                    row += places[pattern * LINE + place] * levels[cells[at * LINE + place]]
                rows[at] = row * self.width

    @inline
    def embed(self) -> None:
        table, rows, features = tail(self.table, 0), tail(self.rows, 0), tail(self.features, 0)
        for view in range(self.views):
            for first in range(0, self.width, LANES):
                total = splat(0.0, np.float32, LANES)
                for pattern in range(self.patterns):
                    total = total + load(table, rows[view * self.patterns + pattern] + first, LANES)
                store(self.sums, 0, GAIN * total)
                for lane in range(LANES):
                    features[(first + lane) * _VIEWS + view] = self.sums[lane]

    @inline
    def dot(self, weights: Any, first: int, features: Any, bias: float) -> Vector:
        total = splat(bias, np.float32, _VIEWS)
        for at in range(self.width):
            total = multiply_add(weights[first + at], load(features, at * _VIEWS, _VIEWS), total)
        return total
