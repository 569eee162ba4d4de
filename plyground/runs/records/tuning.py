"""A tuning run's results, and the files trials.csv and results.json."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pydantic

from plyground.report.tables import interval, number, printable
from plyground.runs.records.comparison import RESULTS_FILE, read_json, write_csv
from plyground.runs.records.statistics import Interval
from plyground.tuning.methods.method import Weights
from plyground.tuning.trials import Score
from plyground.util.errors import PlygroundError
from plyground.util.files import write_text

FORMAT = 1
TRIALS_FILE = "trials.csv"


@dataclass
class Trial:
    """One candidate's games in one generation."""

    generation: int
    first_seed: int
    #: The run's clock when the generation ended.
    seconds: float
    weights: Weights
    spec: str
    score: Score


@dataclass
class Tuning:
    """What `tune` returns. `spec` is the tuned policy, for `make_policy` and `compare`."""

    method: str
    env: str
    env_kwargs: dict[str, Any]
    seed: int
    versions: dict[str, str]
    objective: str
    max_moves: int | None
    spec: str
    weights: dict[str, float]
    #: These five are the winner's on fresh seeds, which start at `seed`.
    games: int
    mean: float
    ci95: Interval | None
    median: float
    truncated: int
    #: The size of the search.
    trials: int
    generations: int
    seconds: float
    #: "finished", "generations", "seconds" or "target".
    stopped_by: str

    def __str__(self) -> str:
        cut_short = f", {self.truncated:,} cut short" if self.truncated else ""
        return (
            f"{self.method}: {self.trials:,} trials in {self.generations:,} generation(s) and "
            f"{self.seconds:,.1f} s (stop: {self.stopped_by}).\n"
            f"The winner's mean {self.objective} on {self.games:,} fresh seeds: "
            f"{number(self.mean)}, 95% interval {interval(self.ci95, self.mean)}{cut_short}.\n"
            f"{printable(self.spec)}"
        )

    def to_dict(self) -> dict[str, Any]:
        """What results.json holds."""
        stored = {"format": FORMAT, "kind": "tune", **asdict(self)}
        plain: dict[str, Any] = json.loads(json.dumps(stored, default=repr))
        return plain

    def write(self, folder: Path) -> None:
        write_text(folder / RESULTS_FILE, json.dumps(self.to_dict(), indent=2) + "\n")


def read_tuning(folder: Path) -> Tuning:
    path = folder / RESULTS_FILE
    try:
        return pydantic.TypeAdapter(Tuning).validate_python(read_json(path, FORMAT))
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise PlygroundError(f"{path} is not from tune: {place}: {problem['msg']}.") from None


def write_trials(folder: Path, names: Sequence[str], trials: Sequence[Trial]) -> None:
    header = [
        *("trial", "generation", "first_seed", "games", "mean", "ci95_low", "ci95_high"),
        *("truncated", "seconds", *(f"weight_{name}" for name in names), "spec"),
    ]
    rows = (
        [
            *(index, trial.generation, trial.first_seed, trial.score.games, trial.score.mean),
            *(trial.score.ci95 or ("", "")),
            *(trial.score.truncated, f"{trial.seconds:.3f}", *trial.weights, trial.spec),
        ]
        for index, trial in enumerate(trials, 1)
    )
    write_csv(folder / TRIALS_FILE, header, rows, labels=(len(header) - 1,))
