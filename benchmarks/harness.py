"""Timing two contenders in turn, so that the machine's noise falls on both alike."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

#: Does some work once, and returns how many units of it were done in a second.
Contender = Callable[[], float]


class Skip(Exception):
    """A row that cannot run here, with the reason."""


@dataclass(frozen=True)
class Setup:
    """What the command line gives each row."""

    seconds: float
    peer_python: Path | None
    nneonneo: Path | None
    tdl2048: Path | None
    previous_python: Path | None = None

    def peer(self, script: str, *arguments: object) -> Contender:
        """A script in peers/, run in the peers' environment. Its last line is its rate."""
        if self.peer_python is None:
            raise Skip("needs --peer-python")
        path = Path(__file__).parent / "peers" / script
        return process(self.peer_python, path, *arguments, self.seconds)

    def current(self, script: str, *arguments: object) -> Contender:
        """A script in this folder, run by this version. Its last line is its rate."""
        return process(sys.executable, Path(__file__).parent / script, *arguments)

    def previous(self, script: str, *arguments: object) -> Contender:
        """A script in this folder, run by our previous release. Its last line is its rate."""
        if self.previous_python is None:
            raise Skip("needs --previous-python")
        # With -E it ignores a PYTHONPATH, which could lead it to this version.
        return process(self.previous_python, "-E", Path(__file__).parent / script, *arguments)

    def both_versions(
        self, workload: Callable[..., Contender], *arguments: object
    ) -> tuple[Contender, Contender]:
        """A function of workloads.py, in this version and in the previous release."""
        given = map(json.dumps, arguments)
        theirs = self.previous("workloads.py", workload.__name__, *given, self.seconds)
        work = workload(*arguments)
        return lambda: rate(work, self.seconds), theirs


@dataclass(frozen=True)
class Row:
    work: str
    against: str
    target: float | None
    #: Returns our contender and the other one, compiled and ready.
    prepare: Callable[[Setup], tuple[Contender, Contender]]
    #: A row of more than one core, or one so slow that it runs fewer rounds.
    cores: int = 1
    rounds: int | None = None


def rate(work: Callable[[], float], seconds: float) -> float:
    """Repeat `work`, which returns how many units it did, for about this long."""
    done, started = 0.0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        done += work()
    return done / elapsed


def process(*command: object) -> Contender:
    def run() -> float:
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
        if done.returncode:
            print(done.stderr, file=sys.stderr)
            raise Skip(f"{' '.join(map(str, command[1:3]))} failed")
        return float(json.loads(done.stdout.splitlines()[-1]))

    return run


def measure(row: Row, setup: Setup, rounds: int) -> list[str]:
    """A row's cells: both median rates, and the median ratio with its range."""
    ours, theirs = row.prepare(setup)
    pairs = [(ours(), theirs()) for _ in range(min(rounds, row.rounds or rounds))]
    ratios = [own / other for own, other in pairs]
    rates = [statistics.median(side) for side in zip(*pairs, strict=True)]
    middle, low, high = (_short(f(ratios)) for f in (statistics.median, min, max))
    return [*map(_short, rates), f"{middle}× ({low} to {high})"]


def _short(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
