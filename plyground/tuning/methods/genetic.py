"""The genetic algorithm that Saurabh Batra describes for NextGen-Tetris, with optional mutation."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from plyground.core.streams import derive_seed
from plyground.runs.records.tuning import Weights
from plyground.tuning.config import MAX_CANDIDATES, EvolutionConfig, Spread, Weight
from plyground.tuning.methods.tuner import Tuner, rounded
from plyground.util.settings import Count, Fraction


class GeneticConfig(EvolutionConfig):
    #: Half win their pair, a quarter are losers that stay, and a quarter are new children.
    population: Annotated[Count, Field(multiple_of=4, le=MAX_CANDIDATES)] = 16
    #: The first chromosomes are uniform in this range.
    weight_range: tuple[Weight, Weight] = (-10.0, 10.0)
    #: The chance that a child's gene gets normal noise, and that noise's standard deviation.
    mutation_rate: Fraction = 0.0
    mutation_scale: Spread = 2.0

    @field_validator("weight_range")
    @classmethod
    def _rises(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] >= bounds[1]:
            raise ValueError("give the lower bound and then a higher one")
        return bounds


class GeneticTuner(Tuner):
    def __init__(self, config: GeneticConfig) -> None:
        self.config = config
        self.random = np.random.default_rng(derive_seed(config.seed, "genetic"))
        shape = config.population, len(config.features)
        self.chromosomes = self.random.uniform(*config.weight_range, shape)

    def ask(self) -> list[Weights]:
        return [rounded(chromosome) for chromosome in self.chromosomes]

    def tell(self, means: Sequence[float]) -> None:
        random, fitness = self.random, np.array(means)
        first, second = random.permutation(len(fitness)).reshape(2, -1)
        first_wins = fitness[first] >= fitness[second]
        winners = self.chromosomes[np.where(first_wins, first, second)]
        losers = self.chromosomes[np.where(first_wins, second, first)]
        spared = random.permutation(losers)[: len(losers) // 2]

        mothers, fathers = np.split(random.permutation(winners), 2)
        children = np.where(random.random(mothers.shape) < 0.5, mothers, fathers)
        mutates = random.random(children.shape) < self.config.mutation_rate
        children += mutates * random.normal(0, self.config.mutation_scale, children.shape)
        self.chromosomes = np.concatenate([winners, spared, children])
