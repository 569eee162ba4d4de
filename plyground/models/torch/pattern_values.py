"""A small pattern network's value as machine code, so that a whole search with it compiles."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.envs.cell_readers import cell_reader
from plyground.jit import Fixed, inline, is_compiled
from plyground.models.model import ModelInfo, ModelValues
from plyground.models.torch.architectures import BoardNetwork, Network
from plyground.models.torch.patterns import GAIN, LINE, add_row, fits_patterns

#: With more dense weights than this, torch's batched products are the quicker.
_MAX_DENSE = 1_024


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
        self.features = np.zeros((len(self.lookups.cells), self.table.shape[1]), np.float32)

    def value(self, state: Any, player: int) -> float:
        levels, views = self.levels, len(self.features)
        self.reader.write(state, levels)
        for cell in range(self.reader.rows * self.reader.cols):
            levels[cell] = min(levels[cell], self.lookups.levels - 1)
        for view in range(views):
            self.embed(view)
        total = 0.0
        for view in range(views):
            features = self.features[view]
            total += GAIN * float(self.dot(self.direct, features))
            for unit in range(len(self.hidden)):
                level = GAIN * self.dot(self.hidden[unit], features) + self.hidden_bias[unit]
                total += self.last[unit] * max(level, 0.0)
        return float(total / views + self.direct_bias[0] + self.last_bias[0])

    @inline
    def embed(self, view: int) -> None:
        lookups, features = self.lookups, self.features[view]
        for column in range(self.width):
            features[column] = 0
        for pattern in range(len(lookups.starts)):
            row, cells, places = lookups.starts[pattern], lookups.cells[view], lookups.places
            for place in range(LINE):
                row += places[pattern, place] * self.levels[cells[pattern, place]]
            add_row(features, self.table[np.uint64(row)], self.width)

    @inline
    def dot(self, weights: Any, features: Any) -> np.float32:
        a = b = c = d = np.float32(0)  # Four sums, so that no addition waits for the last.
        for first in range(0, self.width, 4):
            a += weights[first] * features[first]
            b += weights[first + 1] * features[first + 1]
            c += weights[first + 2] * features[first + 2]
            d += weights[first + 3] * features[first + 3]
        return (a + b) + (c + d)
