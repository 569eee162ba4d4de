"""A small pattern network's value as machine code, so that a whole search with it compiles."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba.core import types
from torch import Tensor, nn

from plyground.core.game import AnyGame, Array
from plyground.envs.cell_readers import cell_reader
from plyground.jit import Fixed, inline, is_compiled
from plyground.jit.callback import call_python
from plyground.jit.fallbacks import with_fallback
from plyground.jit.memory import tail
from plyground.jit.vectors import Vector, load, maximum, multiply_add, splat, store
from plyground.models.dense.original import NetworkSync
from plyground.models.model import ModelInfo, ModelValues
from plyground.models.torch.architectures import BoardNetwork, Network
from plyground.models.torch.dense_layers import forward_of
from plyground.models.torch.modules import evaluating
from plyground.models.torch.patterns import GAIN, LINE, WIDTH_STEP, PatternEmbedding, fits_patterns

#: With more dense weights than this, torch's batched products are the quicker.
_MAX_DENSE = 1_024
#: The most symmetries that a board has.
_SYMMETRIES = 8
#: The address of each of the network's tensors, or else of the `_Addresses` to call.
TENSORS = "table", "direct", "direct_bias", "hidden", "hidden_bias", "last", "last_bias"
_ROUTE = np.dtype([(name, "i8") for name in (*TENSORS, "detour")] + [("value", "f8")])


def pattern_values(game: AnyGame, network: Network, info: ModelInfo) -> "PatternValues | None":
    """None for a network that is better left to torch."""
    design = network.architecture
    is_small = len(design.layers) == 1 and design.embedding * design.layers[0] <= _MAX_DENSE
    if not (isinstance(network, BoardNetwork) and design.head == "value" and is_small):
        return None
    if game.players > 1:  # It takes no account of whose value is asked for.
        return None
    if not (is_compiled(game) and fits_patterns(game) and tensors_of(network)):
        return None
    return values if is_compiled(values := PatternValues(game, network, info)) else None


def tensors_of(network: BoardNetwork) -> list[Tensor] | None:
    """In the order of `TENSORS`. None unless a kernel can read them, and they are all it needs."""
    design, embedding, tower = network.architecture, network.embedding, network.tower
    is_plain = forward_of(network) is BoardNetwork.forward and tower is not None and len(tower) == 3
    if not (tower and is_plain and forward_of(embedding) is PatternEmbedding.forward):
        return None
    hidden, _, last = tower
    linear = (
        one._parameters.get(name)
        for one in (network.direct, hidden, last)
        for name in ("weight", "bias")
    )
    width, units = design.embedding, design.layers[0]
    shapes = embedding.table_shape, (1, width), (1,), (units, width), (units,), (1, units), (1,)
    tensors: list[Tensor] = []
    for one, shape in zip([embedding._parameters.get("table"), *linear], shapes, strict=True):
        if not (type(one) is nn.Parameter and one.is_cpu and one.dtype is torch.float32):
            return None
        if one.shape != shape or not one.is_contiguous():
            return None
        tensors.append(one.detach())
    return tensors


class _Addresses(NetworkSync):
    """Finds the weights anew before each call, since torch may move them and free the old."""

    def __init__(self, network: BoardNetwork, levels: Array) -> None:
        self.network, self.levels = network, levels
        self.route = np.zeros(1, _ROUTE)

    def refresh(self) -> None:
        self.held = tensors_of(self.network)  # Which keeps them alive through the call.
        if self.held:
            self.route[0] = (*(tensor.data_ptr() for tensor in self.held), 0, 0.0)
        else:
            self.fall_back()

    def __call__(self) -> int:
        """The value of the board in `levels`, by the network itself."""
        embedding = self.network.embedding
        board = torch.tensor(self.levels, device=embedding.table.device).view(1, *embedding.shape)
        with evaluating(self.network):
            self.route["value"] = self.network(board).item()
        return 0


def _floats_at(typing_context: Any, address: Any) -> Any:
    kind = types.CPointer(types.float32)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(kind))

    return kind(types.int64), emit


def _only_compiled(address: int) -> Any:
    raise NotImplementedError("pattern_values leaves an interpreted search to torch.")


floats_at: Callable[[int], Any] = with_fallback(_floats_at, _only_compiled)


class PatternValues(ModelValues):
    """The same function as `BoardNetwork.forward`, reading the same memory."""

    def __init__(self, game: AnyGame, network: BoardNetwork, info: ModelInfo) -> None:
        super().__init__(game, info)
        self.lookups = network.embedding.lookups
        self.width = Fixed(network.architecture.embedding)
        self.hidden_units = network.architecture.layers[0]
        self.reader = cell_reader(game)
        self.levels = np.zeros(np.prod(network.embedding.shape), np.int32)
        self.addresses = _Addresses(network, self.levels)
        self.route = self.addresses.route
        self.rows = np.zeros(self.lookups.cells.shape[:2], np.int64)
        self.turns, self.patterns = map(Fixed, self.rows.shape)
        #: A row for each feature and a column for each symmetry, so that one vector has them all.
        self.features = np.zeros((network.architecture.embedding, _SYMMETRIES), np.float32)
        self.sums = np.zeros(_SYMMETRIES, np.float32)

    def value(self, state: Any, player: int) -> float:
        route = self.route[0]
        self.reader.write(state, self.levels)
        if route["detour"]:
            call_python(route["detour"])
            return float(route["value"])
        self.locate()
        self.embed(floats_at(route["table"]))
        width, features, last = self.width, tail(self.features, 0), floats_at(route["last"])
        hidden, hidden_bias = floats_at(route["hidden"]), floats_at(route["hidden_bias"])
        sums = self.dot(floats_at(route["direct"]), 0, features, 0.0)
        for unit in range(self.hidden_units):
            level = self.dot(hidden, unit * width, features, hidden_bias[unit])
            sums = multiply_add(last[unit], maximum(0.0, level), sums)
        store(self.sums, 0, sums)
        total = 0.0
        for turn in range(self.turns):
            total += self.sums[turn]
        direct_bias, last_bias = floats_at(route["direct_bias"]), floats_at(route["last_bias"])
        return float(total / self.turns + direct_bias[0] + last_bias[0])

    @inline
    def locate(self) -> None:
        """Find all the rows before any is read, so that their cache misses overlap."""
        lookups, levels, rows = self.lookups, tail(self.levels, 0), tail(self.rows, 0)
        top, cells, places = lookups.levels - 1, tail(lookups.cells, 0), tail(lookups.places, 0)
        for cell in range(self.reader.rows * self.reader.cols):
            levels[cell] = min(levels[cell], top)
        for pattern in range(self.patterns):
            start = lookups.starts[pattern]
            for turn in range(self.turns):
                row, at = start, turn * self.patterns + pattern
                for place in range(LINE):
                    row += places[pattern * LINE + place] * levels[cells[at * LINE + place]]
                rows[at] = row * self.width

    @inline
    def embed(self, table: Any) -> None:
        rows, features = tail(self.rows, 0), tail(self.features, 0)
        for turn in range(self.turns):
            for first in range(0, self.width, WIDTH_STEP):
                total = splat(0.0, np.float32, WIDTH_STEP)
                for pattern in range(self.patterns):
                    total = total + load(
                        table, rows[turn * self.patterns + pattern] + first, WIDTH_STEP
                    )
                store(self.sums, 0, GAIN * total)
                for feature in range(WIDTH_STEP):
                    features[(first + feature) * _SYMMETRIES + turn] = self.sums[feature]

    @inline
    def dot(self, weights: Any, first: int, features: Any, bias: float) -> Vector:
        total = splat(bias, np.float32, _SYMMETRIES)
        for at in range(self.width):
            total = multiply_add(
                weights[first + at], load(features, at * _SYMMETRIES, _SYMMETRIES), total
            )
        return total
