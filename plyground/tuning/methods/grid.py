"""Every combination of listed weights."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, field_validator

from plyground.runs.records.tuning import Weights
from plyground.tuning.config import MAX_CANDIDATES, Games, TuneConfig, Weight, check_names
from plyground.tuning.methods.tuner import Tuner


class GridConfig(TuneConfig):
    games: Games = 10
    #: The values to try for each heuristic.
    weights: dict[str, Annotated[list[Weight], Field(min_length=1)]]

    @field_validator("weights")
    @classmethod
    def _is_feasible(cls, weights: dict[str, list[float]]) -> dict[str, list[float]]:
        distinct = [list(dict.fromkeys(values)) for values in weights.values()]
        names = check_names(list(weights))
        if (size := math.prod(map(len, distinct))) > MAX_CANDIDATES:
            raise ValueError(f"{size:,} combinations are over the limit of {MAX_CANDIDATES:,}")
        return dict(zip(names, distinct, strict=True))

    @property
    def names(self) -> list[str]:
        return list(self.weights)


class GridTuner(Tuner):
    """One generation, so that every combination plays the same seeds."""

    def __init__(self, config: GridConfig) -> None:
        self.untried = list(itertools.product(*config.weights.values()))

    def ask(self) -> list[Weights]:
        return self.untried

    def tell(self, means: Sequence[float]) -> None:
        self.untried = []
