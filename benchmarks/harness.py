"""Timing two contenders in turn, so that the machine's noise falls on both alike."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

#: Does some work once, and returns how many units of it were done in a second.
Contender = Callable[[], float]
#: One round: our rate, and the other side's.
Round = tuple[float, float]

_FOLDER = Path(__file__).parent
_ANSWER = "rate "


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
        """A script in peers/ that calls `serve`, run in the peers' environment."""
        if self.peer_python is None:
            raise Skip("needs --peer-python")
        return served(self.seconds, self.peer_python, _FOLDER / "peers" / script, *arguments)

    def current(self, script: str, *arguments: object) -> Contender:
        """A script in this folder, run by this version. Its last line is its rate."""
        return process(sys.executable, _FOLDER / script, *arguments)

    def previous(self, script: str, *arguments: object) -> Contender:
        """A script in this folder, run by our previous release. Its last line is its rate."""
        return process(*self._previous_python(), _FOLDER / script, *arguments)

    def _previous_python(self) -> tuple[Path, str]:
        if self.previous_python is None:
            raise Skip("needs --previous-python")
        return self.previous_python, "-E"  # A PYTHONPATH could lead it to this version.

    def both_versions(
        self, workload: Callable[..., Contender], *arguments: object
    ) -> tuple[Contender, Contender]:
        """A function of workloads.py, in this version and in the previous release."""
        command = *self._previous_python(), _FOLDER / "workloads.py", workload.__name__
        theirs = served(self.seconds, *command, *map(json.dumps, arguments))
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


def served(seconds: float, *command: object) -> Contender:
    """A script that calls `serve`. It compiles once, and sleeps between its rounds."""

    def rates() -> Iterator[float]:
        path = os.pathsep.join(filter(None, [str(_FOLDER), os.environ.get("PYTHONPATH")]))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        env = os.environ | {"PYTHONPATH": path}
        with subprocess.Popen([*map(str, command)], env=env, **pipes) as script:
            print(seconds, file=script.stdin, flush=True)
            for line in script.stdout:
                if line.startswith(_ANSWER):
                    yield float(line.removeprefix(_ANSWER))
                    print(seconds, file=script.stdin, flush=True)
        raise Skip(f"{' '.join(map(str, command[1:3]))} failed")

    return partial(next, rates())


def serve(work: Callable[[], float]) -> None:
    """In such a script: time `work` whenever a round is asked for."""
    for seconds in sys.stdin:
        print(f"{_ANSWER}{rate(work, float(seconds))}", flush=True)


def measure(row: Row, setup: Setup, rounds: int) -> Iterator[Round]:
    if rounds > 0:
        ours, theirs = row.prepare(setup)
        yield from ((ours(), theirs()) for _ in range(rounds))


def summary(pairs: list[Round]) -> list[str]:
    """A row's cells: both median rates, and the median ratio with its range."""
    ratios = [own / other for own, other in pairs]
    rates = [statistics.median(side) for side in zip(*pairs, strict=True)]
    middle, low, high = (_short(f(ratios)) for f in (statistics.median, min, max))
    return [*map(_short, rates), f"{middle}× ({low} to {high})"]


def _short(value: float) -> str:
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"
