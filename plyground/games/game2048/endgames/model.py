"""The endgame tables and their network as one model."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field

from plyground.core.game import Array
from plyground.games.game2048.endgames.formation import Formation
from plyground.games.game2048.endgames.network import Steering, SteeringNetwork
from plyground.games.game2048.endgames.table import Shelf, Table
from plyground.games.game2048.endgames.table_model import TableModel, named
from plyground.models.model import ModelInfo
from plyground.util.limits import available_memory, count_cores
from plyground.util.pages import aligned_zeros
from plyground.util.settings import Fraction

#: In order of preference.
Formations = Annotated[list[Formation], Field(min_length=1, max_length=12)]


class EndgameDesign(Steering):
    tables: Formations
    four_probability: Fraction


class EndgameModel(TableModel):
    kind = "endgames"

    def __init__(self, info: ModelInfo, arrays: Mapping[str, Array]) -> None:
        self.design = EndgameDesign.check(info.architecture, "The architecture")
        places = range(len(self.design.tables))
        names = ["weights", *(f"table{n}.{part}" for n in places for part in ("kept", "risks"))]
        super().__init__(info, named(arrays, names))
        self.four_probability = self.design.four_probability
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
        return super().from_tensors(tensors, info)


def _in_huge_pages(weights: Array) -> Array:
    """A search reads a copy about 1.4 times as fast, but every core must have room for one."""
    if 2 * count_cores() * weights.nbytes > available_memory():
        return weights
    copy = aligned_zeros(weights.size, weights.dtype).reshape(weights.shape)
    copy[...] = weights
    return copy
