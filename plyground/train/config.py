"""The keys that every training config has."""

import json
from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_serializer, model_validator

from plyground.envs.registry import resolve_id
from plyground.models.model import ModelInfo
from plyground.util.limits import MAX_WORKERS
from plyground.util.settings import Count, Natural, Positive, Settings


def _as_text(path: object) -> object:
    return str(path) if isinstance(path, PurePath) else path


PathText = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]


def _rising(tiles: list[int]) -> list[int]:
    if tiles != sorted(tiles):
        raise ValueError("restart_tiles must be in rising order")
    return tiles


#: Training games start in turn from the opening, and from where earlier ones reached each tile.
RestartTiles = Annotated[list[Count], Field(max_length=32), AfterValidator(_rising)]


class TrainConfig(Settings):
    algorithm: str
    env: Annotated[str, AfterValidator(resolve_id)] = "Game2048-v0"
    env_kwargs: dict[str, Any] = Field(default_factory=dict)
    seed: Natural = 0
    #: Threads. Unset means one for each core.
    workers: Annotated[Count, Field(le=MAX_WORKERS)] | None = None
    #: The budget. The first of the two to run out ends the run, and schedules scale to it.
    seconds: Positive | None = None
    steps: Count | None = None
    checkpoint_seconds: Positive = 120.0
    #: "solver", or a file of solved positions, against which to log the model's mistakes.
    grade: Annotated[str, BeforeValidator(_as_text)] | None = None
    #: How many models to keep from along the run, evenly spaced over the budget.
    snapshots: Annotated[Natural, Field(le=1_000)] = 0
    #: A run's folder, a snapshot, a model's file or a shipped model, whose weights to begin with.
    start_from: PathText | None = None

    #: Keys whose default depends on the game or the release, and what each was before it was a
    #: key. A resumed run keeps what it began with.
    kept_on_resume: ClassVar[dict[str, Any]] = {}

    def keys_of_start(self, info: ModelInfo) -> dict[str, Any]:
        """The keys that give a run this model's architecture and units."""
        return {}

    @field_serializer("env_kwargs", when_used="json")
    def _without_arrays(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Starts that no config can hold. The run keeps their digest."""
        try:
            json.dumps(_as_text(arguments.get("starts")))
        except TypeError:
            return arguments | {"starts": "<positions given in Python>"}
        return arguments

    @model_validator(mode="after")
    def _has_budget(self) -> Self:
        if self.seconds is None and self.steps is None:
            raise ValueError("set a budget: seconds, steps or both")
        return self
