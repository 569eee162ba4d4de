"""The keys of `alphazero`. docs/alphazero.md explains them."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from plyground.train.deep.config import Batch, ImitatingConfig
from plyground.util.settings import Count, Fraction, Natural, Positive

_NOT_FOR_SEARCH = "name", "value", "simulations", "selection", "seconds", "reuse", "seed"
Spec = str | dict[str, Any]


class AlphaZeroConfig(ImitatingConfig):
    #: In each worker. Unset is 128, or 16 for a plain Python game.
    envs: Batch | None = None  # type: ignore[assignment]
    discount: Annotated[Positive, Field(le=1)] = 0.997
    weight_decay: Fraction = 0.01
    #: "states" learns a policy and a value. "afterstates" learns the value of each move's result.
    values: Literal["states", "afterstates"] = "states"

    simulations: Count = 32
    #: In a game that hides something, the default is "puct", which alone `ismcts` has.
    selection: Literal["gumbel", "puct"] = "gumbel"
    #: Any other options of `mcts`, or of `ismcts`.
    search: dict[str, Any] = Field(default_factory=dict)
    #: The chance that a game's first move is random. It fades as the game goes on.
    exploration: Fraction | None = None
    #: Moves in each game between updates, and so the longest λ-return.
    window: Annotated[Batch, Field(ge=2)] = 16
    #: λ. At 0 a position learns its search's value, and at 1 what the next moves earned.
    trace_decay: Fraction = 0.7

    #: The default is less where that many positions would take over 2 GB.
    replay_size: Count = 500_000
    #: Until the buffer is full, only this share of all the positions so far is kept.
    replay_share: Annotated[Positive, Field(le=1)] = 0.25
    #: How often a position is learned from, on average. Unset is 4, or 16 for a plain Python game.
    replays: Annotated[Positive, Field(le=1_000)] | None = None
    #: Over this many gradient steps, the learning rate rises from nothing.
    warm_up_updates: Natural = 100
    value_weight: Positive = 1.0
    symmetries: bool = True

    #: One spec or several. Unset is the env's, or else "mcts:simulations=100" if it compiles.
    eval_opponent: Spec | Annotated[list[Spec], Field(min_length=1, max_length=8)] | None = None
    #: 0 is the network alone.
    eval_simulations: Natural = 0

    kept_on_resume: ClassVar[dict[str, Any]] = ImitatingConfig.kept_on_resume | {
        "replay_size": 500_000,
        "trace_decay": 0.25,
        "warm_up_updates": 0,
    }

    @field_validator("search")
    @classmethod
    def _leaves_ours(cls, options: dict[str, Any]) -> dict[str, Any]:
        if taken := options.keys() & _NOT_FOR_SEARCH:
            raise ValueError(f"{min(taken)} is the learner's to set")
        return options
