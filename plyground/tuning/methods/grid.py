"""Every combination of listed weights."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, field_validator

from plyground.tuning.methods.method import (
    MAX_CANDIDATES,
    Games,
    Method,
    TuneConfig,
    Weight,
    Weights,
    check_names,
)


class Config(TuneConfig):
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


class Tuner(Method):
    """One generation, so that every combination plays the same seeds."""

    def __init__(self, config: Config) -> None:
        self.untried = list(itertools.product(*config.weights.values()))

    def ask(self) -> list[Weights]:
        return self.untried

    def tell(self, means: Sequence[float]) -> None:
        self.untried = []
