"""The frame of `compare`, `tournament`, `grade` and `pass_rates`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from plyground.evaluate.side_by_side import SideBySideJob
from plyground.report.writing import write_report
from plyground.runs.experiment import Experiment
from plyground.runs.portable import describe_policy
from plyground.runs.records.failures import Failure, PolicyFailed
from plyground.runs.records.stored import Record, versions
from plyground.util.limits import check_seconds

Result = TypeVar("Result", bound=Record)


class Evaluation(Experiment):
    """An experiment on labelled policies: inside its block, `prepare`, `gather` and `finish`.

    If a policy failed, leaving the block raises `PolicyFailed`, once all is stored.
    """

    def __enter__(self) -> Self:
        self.report = self.report and self.out is not None
        self._failed: Record | None = None
        return super().__enter__()

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        if self._failed and not any(error):
            raise PolicyFailed(self._failed)

    def prepare(
        self, job: SideBySideJob, workers: int | None, seed: int, settings: Mapping[str, Any]
    ) -> None:
        """Start the workers and compile. A resumed run must also have the same `settings`."""
        #: The spec behind each label, or None for an object.
        self.sources = {label: describe_policy(one) for label, one in job.policies.items()}
        self._notes = job.notes
        self._about = {"env": job.env.id, "env_kwargs": job.env.kwargs, "seed": seed}
        settings = {**settings, **self._about, "policies": list(self.sources.items())}
        if workers is None and job.has_one_env:
            workers = 1
        self.start(job, workers, settings, {"env_kwargs": job.env.kwargs, **job.policies})
        self.warm_up(job.policies)

    def finish(
        self,
        kind: Callable[..., Result],
        failures: Sequence[Failure],
        write_more: Callable[[Path], None] | None = None,
        **fields: Any,
    ) -> Result:
        """Make and store the result. `write_more` adds what its report needs besides."""
        result = kind(
            **self._about, versions=versions(), failures=failures, notes=self._notes(), **fields
        )
        self.publish(result)
        if self.folder and self.report:
            if write_more:
                write_more(self.folder)
            write_report(self.folder)
        self._failed = result if failures else None
        return result


def checked_budget(seconds_per_move: float | None) -> float | None:
    return None if seconds_per_move is None else check_seconds("seconds_per_move", seconds_per_move)
