"""A grading's results: the marks, and the files positions.csv and results.json."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from plyground.runs.records.comparison import Pair
from plyground.runs.records.failures import Failure
from plyground.runs.records.statistics import Interval
from plyground.runs.records.stored import Record, find_policy, write_csv

POSITIONS_FILE = "positions.csv"


class Answer(NamedTuple):
    """A line of the journal."""

    policy: str
    #: Its place in the file, from 1, or the seed of the game that it was drawn from.
    position: int
    action: int
    seconds: float
    side_by_side: bool = False

    @property
    def task(self) -> tuple[str, int]:
        return self.policy, self.position


class MarkedAnswer(NamedTuple):
    """A row of positions.csv."""

    policy: str
    position: int
    set: str
    action: int
    illegal: bool
    mistake: bool
    regret: float


@dataclass
class Mark:
    positions: int
    mistakes: int
    #: These are None with no positions, and the intervals also if all come from one game.
    mistake_rate: float | None
    mistake_ci95: Interval | None
    #: The mean of the best move's score less the chosen move's.
    regret: float | None
    regret_ci95: Interval | None


@dataclass
class PolicyGrade(Mark):
    #: The policy's label, which is its spec unless it was given another.
    spec: str
    #: The same for each `set` of the file.
    sets: dict[str, Mark]
    illegal_moves: int
    #: Positions in which the policy raised. They count in nothing else.
    failed: int
    ms_per_move: float | None
    #: Whether `ms_per_move` is a share of the time of batches, and not that of a move alone.
    side_by_side: bool
    #: The spec that makes this policy again, or None if it was a Python object.
    source: str | None


@dataclass
class GradingRecord(Record):
    KIND = "grade"

    env: str
    env_kwargs: dict[str, Any]
    seed: int
    versions: dict[str, str]
    #: The file of solved positions and a digest of them, or None if the values are the solver's.
    file: str | None
    digest: str | None
    positions: int
    #: How many games the positions come from.
    games: int
    #: Whether only a worse win, draw or loss is a mistake, and not any lower score.
    by_outcome: bool
    policies: list[PolicyGrade]
    #: Differences in the mistake rate.
    pairs: list[Pair]
    seconds_per_move: float | None = None
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    answers: list[MarkedAnswer] = field(default_factory=list, repr=False)

    def __getitem__(self, policy: str | int) -> PolicyGrade:
        return find_policy(self.policies, policy)

    def write(self, folder: Path) -> None:
        rows = ([int(cell) if type(cell) is bool else cell for cell in row] for row in self.answers)
        write_csv(folder / POSITIONS_FILE, MarkedAnswer._fields, rows, labels=(0, 2))
        super().write(folder)
