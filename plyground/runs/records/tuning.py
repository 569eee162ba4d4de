"""A tuning run's results, and the files trials.csv and results.json."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plyground.runs.records.statistics import Interval
from plyground.runs.records.stored import Record, write_csv

TRIALS_FILE = "trials.csv"

#: One for each feature.
Weights = tuple[float, ...]


@dataclass
class Score:
    """The objective over one candidate's games."""

    games: int
    mean: float
    ci95: Interval | None
    median: float
    truncated: int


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
class TuningRecord(Record):
    KIND = "tune"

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
