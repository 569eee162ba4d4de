"""The keys that every training config has."""

from pathlib import PurePath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from plyground.envs.registry import resolve_id
from plyground.util.limits import MAX_WORKERS
from plyground.util.settings import Count, Natural, Positive, Settings


def _as_text(path: object) -> object:
    return str(path) if isinstance(path, PurePath) else path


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

    @model_validator(mode="after")
    def _has_budget(self) -> Self:
        if self.seconds is None and self.steps is None:
            raise ValueError("set a budget: seconds, steps or both")
        return self
