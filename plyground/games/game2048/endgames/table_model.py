"""What the models of endgame tables and of beam tables share."""

import zlib
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array
from plyground.games.game2048 import Bitboard2048
from plyground.models.model import Model, ModelInfo
from plyground.util.errors import PlygroundError


def standard_board(game: AnyGame) -> Bitboard2048:
    if type(game) is not Bitboard2048:
        name = f"{game.env_id} {dict(game.arguments) or ''}".strip()
        raise PlygroundError(f"Endgame tables are for 2048 on the 4×4 board, not for {name}.")
    return game


class TableModel(Model):
    """Tables and a network. Their file is mapped, and so shared by workers."""

    player = "endgame"
    four_probability: float

    def __init__(self, info: ModelInfo, arrays: Mapping[str, Array]) -> None:
        self.info = info
        self._arrays = dict(arrays)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array], info: ModelInfo) -> Self:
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
        if (fours := standard_board(game).four_probability) != self.four_probability:
            raise PlygroundError(
                f"These tables were built for four_probability={self.four_probability:g}, "
                f"so their chances are wrong for {fours:g}."
            )


def named(arrays: Mapping[str, Array], names: Iterable[str]) -> dict[str, Array]:
    """These tensors of a file, in this order."""
    try:
        return {name: arrays[name] for name in names}
    except KeyError as error:
        raise PlygroundError(f"The tensor {error} is missing.") from None
