"""A small pattern network's value as machine code, so that a whole search with it compiles."""

from typing import Any

import numpy as np

from plyground.envs.game2048 import Game2048
from plyground.jit import Fixed, inline
from plyground.models.learned import LearnedValues
from plyground.models.model import ModelInfo
from plyground.models.torch.networks import BoardNetwork
from plyground.models.torch.patterns import GAIN, LINE, add_row

#: With more dense weights than this, torch's batched products are the quicker.
_MAX_DENSE = 1_024


def can_compile(network: BoardNetwork) -> bool:
    shape = network.architecture
    is_small = len(shape.layers) == 1 and shape.embedding * shape.layers[0] <= _MAX_DENSE
    return shape.head == "value" and is_small and network.embedding.is_compiled


class PatternValues(LearnedValues):
    """The same function as `BoardNetwork.forward`, reading the same memory."""

    game: Game2048

    def __init__(self, game: Game2048, network: BoardNetwork, info: ModelInfo) -> None:
        super().__init__(game, info)
        weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
        self.lookups = network.embedding.lookups
        self.table = weights["embedding.table"]
        self.direct, self.direct_bias = weights["direct.weight"][0], weights["direct.bias"]
        self.hidden, self.hidden_bias = weights["tower.0.weight"], weights["tower.0.bias"]
        self.last, self.last_bias = weights["tower.2.weight"][0], weights["tower.2.bias"]
        self.width = Fixed(self.table.shape[1])
        self.exponents = np.zeros(game.rows * game.cols, np.int32)
        self.features = np.zeros((len(self.lookups.cells), self.table.shape[1]), np.float32)

    def value(self, state: Any, player: int) -> float:
        game, views = self.game, len(self.features)
        for row in range(game.rows):
            for col in range(game.cols):
                exponent = min(game.exponent(state, row, col), self.lookups.levels - 1)
                self.exponents[row * game.cols + col] = exponent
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
                row += places[pattern, place] * self.exponents[cells[pattern, place]]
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
