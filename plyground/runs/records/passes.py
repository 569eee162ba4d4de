"""Pass rates: how often a policy got through each kind of stretch."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from plyground.runs.records.failures import Failure
from plyground.runs.records.statistics import Interval, rate_interval
from plyground.runs.records.stored import Record, find_policy, write_csv
from plyground.util.errors import PlygroundError, brief

TRIALS_FILE = "trials.csv"


@dataclass
class PassRate:
    #: The kind of stretch, and what that counts, as in 4 "large tiles".
    kind: int
    unit: str
    tried: int
    passed: int
    rate: float
    ci95: Interval
    #: Trials that repeated a deterministic one from the same start. The interval counts it once.
    repeats: int = 0


def pass_rates_of(
    outcomes: Iterable[tuple[int, bool]], unit: str, repeats: Iterable[int] = ()
) -> list[PassRate]:
    """From the kind of each stretch that was tried, and whether it was passed.

    `repeats` has the kind of each of those that only played a deterministic stretch again.
    """
    counts, repeated, rates = Counter(outcomes), Counter(repeats), []
    for kind in sorted({kind for kind, _ in counts}):
        tried = (passed := counts[kind, True]) + counts[kind, False]
        distinct = tried - repeated[kind]
        bounds = rate_interval(passed * distinct / tried, distinct)
        rates.append(PassRate(kind, unit, tried, passed, passed / tried, bounds, repeated[kind]))
    return rates


class PassTrial(NamedTuple):
    """A row of trials.csv, and a line of the journal."""

    policy: str
    seed: int
    kind: int
    passed: bool
    moves: int
    seconds: float
    #: Of how it went. trials.csv leaves it out.
    digest: int | None = None

    @property
    def task(self) -> tuple[str, int]:
        return self.policy, self.seed


@dataclass
class PolicyPasses:
    #: The policy's label, which is its spec unless it was given another.
    spec: str
    passes: list[PassRate]
    ms_per_move: float | None
    #: Trials in which the policy raised. With any, it has no `passes`.
    failed: int
    #: The spec that makes this policy again, or None if it was a Python object.
    source: str | None

    def __post_init__(self) -> None:
        if self.failed:  # The other trials are no fair sample.
            self.passes = []

    def __getitem__(self, kind: int) -> PassRate:
        if self.failed:
            raise PlygroundError(f"{brief(self.spec)} raised in some trials, so it has no rates.")
        return {one.kind: one for one in self.passes}[kind]


@dataclass
class PassRatesRecord(Record):
    KIND = "pass-rates"

    env: str
    env_kwargs: dict[str, Any]
    seed: int
    versions: dict[str, str]
    #: The recording that the starts are from, or None if they are made up.
    starts: str | None
    policies: list[PolicyPasses]
    seconds_per_move: float | None = None
    failures: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    trials: list[PassTrial] = field(default_factory=list, repr=False)

    def __getitem__(self, policy: str | int) -> PolicyPasses:
        return find_policy(self.policies, policy)

    def write(self, folder: Path) -> None:
        rows = ([*one[:3], int(one.passed), one.moves, f"{one.seconds:.6g}"] for one in self.trials)
        write_csv(folder / TRIALS_FILE, PassTrial._fields[:-1], rows, labels=(0,))
        super().write(folder)
