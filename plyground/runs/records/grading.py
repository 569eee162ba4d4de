"""A grading's results: the grades, and the files positions.csv and results.json."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from plyground.runs.records.comparison import Pair
from plyground.runs.records.failures import Failure
from plyground.runs.records.statistics import Interval, clustered_interval
from plyground.runs.records.stored import Record, find_policy, read_csv, read_results, write_csv
from plyground.util.files import PathLike

POSITIONS_FILE = "positions.csv"
POINTS, FILES_UNITS = "the game's points", "the units of the file's scores"


class ChosenMove(NamedTuple):
    """A line of the journal."""

    policy: str
    #: Its place in a file from 1, its row in a recording, or the seed of the game it is drawn from.
    position: int
    action: int
    seconds: float
    side_by_side: bool = False
    seconds_alone: float | None = None

    @property
    def task(self) -> tuple[str, int]:
        return self.policy, self.position


class GradedMove(NamedTuple):
    """A row of positions.csv."""

    policy: str
    position: int
    set: str
    action: int
    illegal: bool
    mistake: bool
    regret: float


@dataclass
class ValuedAction:
    action: int
    name: str
    #: None if it is illegal.
    regret: float | None
    #: Where on the board it is played, counted row by row, if the game's view says.
    cell: int | None


@dataclass
class CostlyMove:
    policy: str
    position: int
    #: Where the position comes from, in words.
    place: str
    player: int
    action: int
    regret: float
    #: The board, in the record's `scene`.
    frame: str
    #: The best few, and the one that was played.
    actions: list[ValuedAction]


@dataclass
class Grade:
    positions: int
    mistakes: int
    #: These are None if the policy raised anywhere, and the intervals also with one game.
    mistake_rate: float | None
    mistake_ci95: Interval | None
    #: The mean of the best move's score less the chosen move's.
    regret: float | None
    regret_ci95: Interval | None


@dataclass
class PolicyGrade(Grade):
    #: The policy's label, which is its spec unless it was given another.
    spec: str
    #: The same for each `set` of the file.
    sets: dict[str, Grade]
    illegal_moves: int
    #: Positions in which the policy raised. With any, it has no rates and is in no pair.
    failed: int
    #: The time that a move takes alone.
    ms_per_move: float | None
    #: Whether it took many positions at once, so that `ms_per_move` is from a sample of them.
    side_by_side: bool
    #: The spec that makes this policy again, or None if it was a Python object.
    source: str | None
    #: Its throughput, if it played side by side.
    moves_per_second: float | None = None


@dataclass
class GradingRecord(Record):
    KIND = "grade"

    env: str
    env_kwargs: dict[str, Any]
    seed: int
    versions: dict[str, str]
    #: The file that the positions are from, or None if they were drawn, and a digest of them.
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
    answers: list[GradedMove] = field(default_factory=list, repr=False)
    #: Differences in regret.
    regret_pairs: list[Pair] = field(default_factory=list)
    #: Whether the values are more than wins, draws and losses. Regret then ranks the policies.
    of_scores: bool = False
    #: The policy whose values stand in for exact ones, if any.
    reference: str | None = None
    #: What regret is measured in.
    units: str = ""
    #: Each policy's few moves of most regret, and how to draw their boards.
    costliest: list[CostlyMove] = field(default_factory=list)
    scene: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.units = self.units or (FILES_UNITS if self.file else POINTS)
        failed = {policy.spec: policy for policy in self.policies if policy.failed}
        for (
            policy
        ) in failed.values():  # The positions in which it did not raise are no fair sample.
            for one in (policy, *policy.sets.values()):
                one.mistake_rate = one.mistake_ci95 = one.regret = one.regret_ci95 = None
        self.pairs, self.regret_pairs = (
            [pair for pair in pairs if not {pair.a, pair.b} & failed.keys()]
            for pairs in (self.pairs, self.regret_pairs)
        )

    def __getitem__(self, policy: str | int) -> PolicyGrade:
        return find_policy(self.policies, policy)

    def write(self, folder: Path) -> None:
        rows = ([int(cell) if type(cell) is bool else cell for cell in row] for row in self.answers)
        write_csv(folder / POSITIONS_FILE, GradedMove._fields, rows, labels=(0, 2))
        super().write(folder)

    @classmethod
    def _read(cls, folder: PathLike) -> Self:
        stored = super()._read(folder)
        if "regret_pairs" in read_results(folder) or stored.by_outcome:
            return stored
        # Format 1 paired only mistakes, and did not keep which positions share a game.
        answers = read_csv(Path(folder) / POSITIONS_FILE, GradedMove._fields, _parse_move)
        games = {one.position: one.position * (stored.games == stored.positions) for one in answers}
        of_scores = not {one.regret for one in answers} <= {0, 1, 2}
        pairs = paired_differences(answers, "regret", games)
        return replace(stored, regret_pairs=pairs, of_scores=of_scores)


def paired_differences(
    answers: Iterable[GradedMove], measure: Literal["mistake", "regret"], games: Mapping[int, int]
) -> list[Pair]:
    """One policy's mean less another's, position by position. `games` has each position's game."""
    lost = defaultdict[str, dict[int, float]](dict)
    for answer in answers:
        lost[answer.policy][answer.position] = float(getattr(answer, measure))
    pairs = []
    for a, b in itertools.combinations(lost, 2):
        if shared := [number for number in lost[a] if number in lost[b]]:
            gaps, clusters = [lost[a][n] - lost[b][n] for n in shared], [games[n] for n in shared]
            most = 1 if measure == "mistake" else max(*lost[a].values(), *lost[b].values())
            has_tail = measure == "regret"
            bounds = clustered_interval(gaps, clusters, -most, most, has_tail) if most else None
            pairs.append(Pair(a, b, float(np.mean(gaps)), bounds))
    return pairs


def _parse_move(row: dict[str, str]) -> GradedMove:
    label, name = (row[column].removeprefix("'") for column in ("policy", "set"))
    illegal, mistake = (bool(int(row[column])) for column in ("illegal", "mistake"))
    position, action = int(row["position"]), int(row["action"])
    return GradedMove(label, position, name, action, illegal, mistake, float(row["regret"]))
