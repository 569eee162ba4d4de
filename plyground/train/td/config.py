"""The keys of the `td` learner. docs/training.md explains them."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from plyground.models.model import ModelInfo
from plyground.train.config import RestartTiles, TrainConfig
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_GRID_WEIGHTS, MAX_HORIZON
from plyground.util.settings import Count, Fraction, Natural, Positive


class TDConfig(TrainConfig):
    tuples: Any = "auto"
    #: Tables are hashed as far as it takes to stay within this many weights.
    max_weights: Annotated[Count, Field(le=MAX_GRID_WEIGHTS)] = 2**25
    precision: str = "float32"

    #: λ. 0 is TD(0).
    trace_decay: Fraction = 0.0
    #: Moves between updates, and so the longest λ-return. Unset is 1 for TD(0), else 16.
    window: Annotated[Count, Field(le=100_000)] | None = None
    #: Plain TD's rate, for a whole board's value.
    learning_rate: Annotated[Positive, Field(le=8)] = 0.1
    #: The fraction of the budget after which temporal coherence takes over. 1 is never.
    #: "auto" is never if values have a bound, where plain TD does better, and else 0.
    coherence_from: Fraction | None = 1.0
    coherence_rate: Annotated[Positive, Field(le=8)] = 1.0
    #: Either rate falls in a straight line, by this share of itself over the budget.
    anneal: Fraction = 0.0
    #: Every board's value before learning. A high one makes the greedy player explore.
    initial_value: Annotated[float, Field(ge=-1e9, le=1e9)] = 0.0
    restart_tiles: RestartTiles = Field(default_factory=list)

    # Unset, these come from random games.
    discount: Fraction | None = None
    #: Values are this times the tanh of the weights' sum. With 0 they are the sum.
    value_bound: Annotated[float, Field(ge=0, le=1e30)] | None = None
    exploration: Fraction | None = None
    opening_moves: Annotated[Natural, Field(le=MAX_HORIZON)] | None = None

    #: With two players, the policy that the network is scored against as it learns.
    eval_opponent: str | None = None
    evaluations: Annotated[Natural, Field(le=100)] = 20
    eval_games: Annotated[Count, Field(le=100_000)] = 40

    # Only for a game that brings its own reader, as 2048 does.
    stages: list[Count] = Field(default_factory=list)
    #: The fraction of the budget for which all stages share the first one's weights.
    promote_at: Fraction = 0.5
    #: Unset is the smallest tile that under a tenth of the last games reached. 0 is never.
    downgrade_tile: Natural | None = None

    def keys_of_start(self, info: ModelInfo) -> dict[str, Any]:
        if not info.kind.endswith("ntuple"):
            raise PlygroundError("It is not an n-tuple network, and td learns nothing else.")
        made = info.architecture
        keys = {key: made[key] for key in ("tuples", "stages") if key in made}
        return keys | {"value_bound": made.get("bound"), "discount": info.discount}

    @field_validator("coherence_from", mode="before")
    @classmethod
    def _auto(cls, fraction: Any) -> Any:
        return None if isinstance(fraction, str) and fraction.lower() == "auto" else fraction
