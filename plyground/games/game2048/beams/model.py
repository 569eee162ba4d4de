"""The beam tables and their network as one model."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator

from plyground.core.game import AnyGame, Array
from plyground.games.game2048.beams.building import Beam
from plyground.games.game2048.beams.guide import Guide
from plyground.games.game2048.beams.table import BeamTable
from plyground.games.game2048.endgames.ranks import Ranks
from plyground.games.game2048.endgames.table_model import TableModel, named, standard_board
from plyground.games.game2048.nnue.model import NNUEDesign, NNUEModel
from plyground.models.model import ModelInfo
from plyground.util.settings import Fraction


def _check_stretches(beams: list[Beam]) -> list[Beam]:
    if len({beam.stretch for beam in beams}) < len(beams):
        raise ValueError("a stretch can have only one table")
    return beams


Beams = Annotated[list[Beam], AfterValidator(_check_stretches)]


class BeamDesign(NNUEDesign):
    beams: Beams
    four_probability: Fraction


class BeamModel(TableModel):
    """`network` is a model in its own right, and `tables` are by stretch."""

    kind = "beams"

    def __init__(self, info: ModelInfo, arrays: Mapping[str, Array]) -> None:
        self.design = BeamDesign.check(info.architecture, "The architecture")
        stretches = [beam.stretch for beam in self.design.beams]
        names = [f"table{n}.{part}" for n in stretches for part in ("words", "risks")]
        own = sorted(name for name in arrays if name.startswith("network."))
        super().__init__(info, named(arrays, own + names))
        self.four_probability = self.design.four_probability
        self.tables = {
            n: BeamTable(n, arrays[f"table{n}.words"], arrays[f"table{n}.risks"]) for n in stretches
        }
        architecture = self.design.model_dump(mode="json", include={*NNUEDesign.model_fields})
        self.network = NNUEModel(
            info.model_copy(update={"kind": NNUEModel.kind, "architecture": architecture}),
            {name.removeprefix("network."): arrays[name] for name in own},
        )

    @classmethod
    def from_parts(
        cls, network: NNUEModel, tables: Mapping[Beam, BeamTable], four_probability: float
    ) -> Self:
        design: dict[str, Any] = {"beams": [beam.model_dump() for beam in tables]}
        design |= network.info.architecture | {"four_probability": four_probability}
        arrays = {f"network.{name}": array for name, array in network.tensors().items()}
        info = network.info.model_copy(update={"kind": cls.kind, "architecture": design})
        return cls(info, arrays | table_arrays(tables))


def table_arrays(tables: Mapping[Beam, BeamTable]) -> dict[str, Array]:
    return {
        f"table{beam.stretch}.{part}": getattr(table, part)
        for beam, table in tables.items()
        for part in ("words", "risks")
    }


def guide_of(model: NNUEModel, game: AnyGame) -> Guide:
    return Guide(Ranks(standard_board(game)), model.forward_pass(), model.info.discount)
