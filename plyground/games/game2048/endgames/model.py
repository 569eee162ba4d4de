"""The tables and the network as one model, whose file is mapped and so shared by workers."""

import zlib
from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array
from plyground.games.game2048 import Bitboard2048
from plyground.games.game2048.endgames.formation import Formation
from plyground.games.game2048.endgames.network import Steering, SteeringNetwork
from plyground.games.game2048.endgames.table import Shelf, Table
from plyground.models.model import Model, ModelInfo
from plyground.util.errors import PlygroundError
from plyground.util.limits import available_memory, count_cores
from plyground.util.pages import aligned_zeros
from plyground.util.settings import Fraction

#: In order of preference.
Formations = Annotated[list[Formation], Field(min_length=1, max_length=12)]


class EndgameDesign(Steering):
    tables: Formations
    four_probability: Fraction


def standard_board(game: AnyGame) -> Bitboard2048:
    if type(game) is not Bitboard2048:
        name = f"{game.env_id} {dict(game.arguments) or ''}".strip()
        raise PlygroundError(f"Endgame tables are for 2048 on the 4×4 board, not for {name}.")
    return game


class EndgameModel(Model):
    kind = "endgames"
    player = "endgame"

    def __init__(self, info: ModelInfo, arrays: Mapping[str, Array]) -> None:
        self.info = info
        self.design = EndgameDesign.check(info.architecture, "The architecture")
        places = range(len(self.design.tables))
        names = ["weights", *(f"table{n}.{part}" for n in places for part in ("kept", "risks"))]
        for name in sorted(set(names) - arrays.keys()):
            raise PlygroundError(f"The tensor {name!r} is missing.")
        self._arrays = {name: arrays[name] for name in names}
        self.network = SteeringNetwork(self.design, arrays["weights"])
        self.shelf = Shelf(
            [
                Table(formation, arrays[f"table{n}.kept"], arrays[f"table{n}.risks"])
                for n, formation in enumerate(self.design.tables)
            ]
        )

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
        if "weights" in tensors:
            tensors = {**tensors, "weights": _in_huge_pages(tensors["weights"])}
        model = cls(info, tensors)
        if not np.array_equal(tensors.get("checksum", ()), model._checksum()):
            raise PlygroundError("It is damaged: its checksum is wrong. Copy or train it again.")
        return model

    def tensors(self) -> dict[str, Array]:
        return self._arrays | {"checksum": self._checksum()}

    def _checksum(self) -> Array:
        """It covers the design too, which says what the numbers mean."""
        total = zlib.crc32(repr(sorted(self.info.architecture.items())).encode())
        for array in self._arrays.values():
            total = zlib.crc32(array.data, total)
        return np.array([total])

    def evaluator(self, game: AnyGame) -> Evaluator:
        raise PlygroundError(
            "Endgame tables and their network know chances and not scores, so they cannot be a "
            "planner's value. Give their folder as the policy, or as endgame:model=FOLDER,depth=3."
        )

    def check_env(self, game: AnyGame) -> None:
        if (fours := standard_board(game).four_probability) != self.design.four_probability:
            raise PlygroundError(
                f"These tables were built for four_probability={self.design.four_probability:g}, "
                f"so their chances are wrong for {fours:g}."
            )


def _in_huge_pages(weights: Array) -> Array:
    """A search reads a copy about 1.4 times as fast, but every core must have room for one."""
    if 2 * count_cores() * weights.nbytes > available_memory():
        return weights
    copy = aligned_zeros(weights.size, weights.dtype).reshape(weights.shape)
    copy[...] = weights
    return copy
