"""CMA-ES, by Nikolaus Hansen's `cma` package."""

import math
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from plyground.core.streams import derive_seed
from plyground.runs.records.tuning import Weights
from plyground.tuning.config import MAX_CANDIDATES, EvolutionConfig, Games, Spread, Weight
from plyground.tuning.methods.tuner import Tuner, rounded
from plyground.util.errors import unknown
from plyground.util.settings import Count

#: The library's reasons to stop that concern its own arithmetic. The rest assume no noise.
_BREAKDOWNS = {"tolx", "tolfacupx", "tolconditioncov", "noeffectaxis", "noeffectcoord"}


class CmaesConfig(EvolutionConfig):
    games: Games = 20
    population: Annotated[Count, Field(ge=4, le=MAX_CANDIDATES)] = 32
    #: The centre of the first generation. A feature that is left out starts at 0.
    start: dict[str, Weight] = Field(default_factory=dict)
    #: The first generation's standard deviation.
    sigma: Annotated[Spread, Field(ge=1e-6)] = 1.0

    @model_validator(mode="after")
    def _starts_its_own_features(self) -> Self:
        for name in self.start.keys() - self.features:
            raise unknown("feature in start", name, self.features)
        return self


class CmaesTuner(Tuner):
    def __init__(self, config: CmaesConfig) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About its own optional plotting.
            import cma

        random = np.random.default_rng(derive_seed(config.seed, "cmaes"))
        options = {
            "popsize": config.population,
            # Our own generator, and no seed, keep it away from NumPy's global one.
            "randn": lambda *shape: random.standard_normal(shape),
            "seed": math.nan,
            "tolfacupx": 1e9,
            "verbose": -9,
        }
        start = [config.start.get(name, 0.0) for name in config.features]
        self.strategy = cma.CMAEvolutionStrategy(start, config.sigma, options)
        self.asked: list[Any] = []

    def ask(self) -> list[Weights]:
        self.asked = [] if _BREAKDOWNS & self.strategy.stop().keys() else self.strategy.ask()
        return [rounded(candidate) for candidate in self.asked]

    def tell(self, means: Sequence[float]) -> None:
        self.strategy.tell(self.asked, [-mean for mean in means])

    def favourite(self) -> Weights | None:
        """The distribution's centre. With noisy scores the best candidate is mostly lucky."""
        return rounded(self.strategy.result.xfavorite) if self.strategy.countiter else None
