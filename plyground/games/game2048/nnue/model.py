"""The network as a model with a file, and as a value for searches."""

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

#: These few rows take nearly all the reads, so they are never rounded to 8 bits.
_COMMON_ROWS = 8_192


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
    """Row r of its first layer is `weights[places[r]]`, and `weights[0]` is all zeros.

    `layers` has the dense weights by name, as views of `dense`.
    """

    kind = "nnue"

    def __init__(self, info: ModelInfo, tensors: Mapping[str, Array]) -> None:
        self.info = info
        self.design = design = NNUEDesign.check(info.architecture, "The architecture")
        if (info.values, info.reward) != ("afterstates", "survival") or info.discount == 1:
            raise PlygroundError("An nnue network values afterstates, by discounted survival.")
        marks = _tensor(tensors, "kept", (2, -(-ROWS // 8))).astype(np.uint8)
        common, rare = map(np.flatnonzero, np.unpackbits(marks, axis=1, count=ROWS))
        count, width = len(common) + len(rare), design.embedding
        check_memory("This network", 9 * count * width)
        self.places = aligned_zeros(ROWS, np.int32)
        self.places[np.concatenate([common, rare])] = 1 + np.arange(count)
        self.weights = aligned_zeros((1 + count) * width, np.float32).reshape(-1, width)
        self.dense = aligned_zeros(design.dense_size, np.float32)
        self.layers = design.split(self.dense)
        rows = dict(
            zip(("common", "weights"), np.split(self.weights[1:], [len(common)]), strict=True)
        )
        unpacked = {"weights": unpack_weights(tensors, (len(rare), width), design.precision)}
        for name, own in (rows | self.layers).items():
            own[...] = _tensor({**tensors, **unpacked}, name, own.shape)
            if not np.isfinite(own).all():
                raise PlygroundError("The weights hold NaN or infinity.")
        self._tensors = dict(tensors)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        return cls(info, tensors)

    @classmethod
    def from_learner(cls, info: ModelInfo, table: Array, kept: Array, dense: Array) -> Self:
        """A copy in the file's precision. `kept` lists the rows to keep, the most trained first."""
        design = NNUEDesign.check(info.architecture, "The architecture")
        marks, common = np.zeros((2, ROWS), np.bool_), min(_COMMON_ROWS, len(kept) // 2)
        marks[0, kept[:common]] = marks[1, kept[common:]] = True
        fine: Precision = "float32" if design.precision == "float32" else "float16"
        tensors = pack_weights(table[marks[1]], design.precision) | design.split(dense.copy())
        tensors["common"] = pack_weights(table[marks[0]], fine)["weights"]
        return cls(info, tensors | {"kept": np.packbits(marks, axis=1)})

    def tensors(self) -> dict[str, Array]:
        return self._tensors

    def forward_pass(self) -> Network:
        """A new one over these weights, for one thread."""
        return Network(self.design, self.weights.reshape(-1), self.dense, self.places)

    def evaluator(self, game: AnyGame) -> "NNUEValues":
        return NNUEValues(standard_board(game), self.info, self.forward_pass())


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
