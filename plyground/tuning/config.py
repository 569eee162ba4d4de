"""The keys that every tuning config has."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    StrictFloat,
    model_validator,
)

from plyground.envs.registry import resolve_id
from plyground.policies.grammar import Spec, format_sum, parse_sum
from plyground.runs.records.tuning import Weights
from plyground.util.errors import brief
from plyground.util.limits import MAX_GAMES, MAX_WORKERS
from plyground.util.settings import Count, Natural, Positive, Settings

MAX_CANDIDATES = 100_000
MAX_FEATURES = 100
#: Marks where in `policy` the weighted sum goes.
PLACEHOLDER = "{weights}"

Weight = Annotated[StrictFloat, Field(ge=-1e12, le=1e12)]
Spread = Annotated[Positive, Field(le=1e12)]
Games = Annotated[Count, Field(le=MAX_GAMES)]


def check_names(given: Sequence[str]) -> list[str]:
    names = [name.lower() for name in given]
    if not 1 <= len(names) <= MAX_FEATURES:
        raise ValueError(f"name from 1 to {MAX_FEATURES} heuristics")
    for name in names:
        if not name.isidentifier() or parse_sum(name) != [(1.0, name)]:
            raise ValueError(f"{brief(name)} is not one heuristic's name")
        if names.count(name) > 1:
            raise ValueError(f"{name} is listed twice")
    return names


def _with_room_for_weights(given: Any) -> Spec:
    if not isinstance(given, str | dict | Spec):
        raise ValueError("give a spec, as text or as a table")
    spec = Spec.of(given)
    if "value" in spec.options and PLACEHOLDER not in spec.text:
        raise ValueError(f"leave out value, or place the weights: value=a+{PLACEHOLDER}")
    return spec


WeightedSpec = Annotated[
    Spec, PlainValidator(_with_room_for_weights), PlainSerializer(Spec.__repr__)
]


class TuneConfig(Settings):
    method: str
    env: Annotated[str, AfterValidator(resolve_id)]
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    #: A spec or its table. The weights become its `value`, unless it has PLACEHOLDER.
    policy: WeightedSpec = Spec.of("greedy")
    objective: str = "score"
    #: For each candidate, and for the winner on fresh seeds.
    games: Games = 100
    final_games: Games = 200
    max_moves: Count | None = None
    side_by_side: Count | None = None
    seed: Annotated[Natural, Field(lt=2**62)] = 0
    workers: Annotated[Count, Field(le=MAX_WORKERS)] | None = None
    seconds: Positive | None = None
    #: Stop after the generation in which a candidate's mean reaches this.
    target: StrictFloat | None = None

    @property
    def names(self) -> list[str]:
        """The heuristics whose weights are tuned."""
        raise NotImplementedError

    def candidate(self, weights: Weights) -> Spec:
        """The policy that plays with these weights."""
        terms = format_sum(dict(zip(self.names, weights, strict=True)))
        if PLACEHOLDER in self.policy.text:
            return self.policy.filled(PLACEHOLDER, terms)
        return self.policy.with_options({"value": terms})

    def spec(self, weights: Weights) -> str:
        return self.candidate(weights).text


class EvolutionConfig(TuneConfig):
    """For the methods that would otherwise go on for ever."""

    features: Annotated[list[str], AfterValidator(check_names)]
    generations: Count | None = None

    @model_validator(mode="after")
    def _has_budget(self) -> Self:
        if self.generations is None and self.seconds is None:
            raise ValueError("set a budget: generations, seconds or both")
        return self

    @property
    def names(self) -> list[str]:
        return self.features
