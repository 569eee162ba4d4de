"""The network as a model with a file, and as a value for searches."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np

from plyground.core.game import AnyGame, Array
from plyground.games.game2048 import Bitboard2048
from plyground.games.game2048.boards import Board
from plyground.games.game2048.nnue.features import INPUTS, ROWS
from plyground.games.game2048.nnue.network import Network, Widths, risk_of
from plyground.jit.memory import tail
from plyground.models.model import Model, ModelInfo, ModelValues
from plyground.models.ntuple.storage import Precision, pack_weights, unpack_weights
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_memory
from plyground.util.pages import aligned_zeros


class NNUEDesign(Widths):
    #: Of the first layer in the file. The dense layers, and all weights in memory, are float32.
    precision: Precision = "int8"


def standard_board(game: AnyGame) -> Bitboard2048:
    if type(game) is not Bitboard2048:
        name = f"{game.env_id} {dict(game.arguments) or ''}".strip()
        raise PlygroundError(
            f"valuenet and other nnue networks are for 2048 on the 4×4 board, not for {name}. "
            "For that, train value-net-general or td-general."
        )
    return game


class NNUEModel(Model):
    """Of its first layer it holds the rows that are `kept`, in `weights`, after one of zeros.

    `layers` has the dense weights by name, as views of `dense`.
    """

    kind = "nnue"

    def __init__(self, info: ModelInfo, tensors: Mapping[str, Array]) -> None:
        self.info = info
        self.design = design = NNUEDesign.check(info.architecture, "The architecture")
        if (info.values, info.reward) != ("afterstates", "survival") or info.discount == 1:
            raise PlygroundError("An nnue network values afterstates, by discounted survival.")
        bits = _tensor(tensors, "kept", (-(-ROWS // 8),))
        self.kept = np.unpackbits(bits.astype(np.uint8), count=ROWS).view(np.bool_)
        self.places = np.cumsum(self.kept, dtype=np.int32) * self.kept
        shape = int(self.kept.sum()), design.embedding
        check_memory("This network", 9 * math.prod(shape))
        self.weights = aligned_zeros((shape[0] + 1) * shape[1], np.float32).reshape(-1, shape[1])
        self.dense = aligned_zeros(design.dense_size, np.float32)
        self.layers = design.split(self.dense)
        unpacked = {**tensors, "weights": unpack_weights(tensors, shape, design.precision)}
        for name, own in {"weights": self.weights[1:], **self.layers}.items():
            own[...] = _tensor(unpacked, name, own.shape)
            if not np.isfinite(own).all():
                raise PlygroundError("The weights hold NaN or infinity.")
        self._tensors = dict(tensors)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        return cls(info, tensors)

    @classmethod
    def from_learner(cls, info: ModelInfo, table: Array, kept: Array, dense: Array) -> Self:
        """A copy of the dense weights and of these rows, in the precision of the file."""
        design = NNUEDesign.check(info.architecture, "The architecture")
        rows = pack_weights(table.reshape(ROWS, -1)[kept], design.precision)
        return cls(info, rows | design.split(dense.copy()) | {"kept": np.packbits(kept)})

    def tensors(self) -> dict[str, Array]:
        return self._tensors

    def evaluator(self, game: AnyGame) -> "NNUEValues":
        network = Network(self.design, self.weights.reshape(-1), self.dense, self.places)
        return NNUEValues(standard_board(game), self.info, network)


def _tensor(tensors: Mapping[str, Array], name: str, shape: tuple[int, ...]) -> Array:
    if name not in tensors or tensors[name].shape != shape:
        raise PlygroundError(f"It needs a tensor {name!r} of shape {shape}.")
    return tensors[name]


class NNUEValues(ModelValues):
    """An afterstate's value is the discounted number of moves still to come."""

    def __init__(self, game: Bitboard2048, info: ModelInfo, network: Network) -> None:
        super().__init__(game, info)
        self.network = network
        self.horizon = info.reward_scale / (1 - info.discount)
        self.inputs = np.zeros(INPUTS, np.int32)

    def value(self, state: Board, player: int) -> float:
        inputs = tail(self.inputs, 0)
        self.network.locate(state, inputs, 0)
        return self.horizon * (1 - risk_of(self.network.logit(inputs, 0)))
