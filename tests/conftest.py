import gc
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from plyground.cli.app import main
from plyground.envs.registry import GAMES

# Seeded, and with no deadline because a first example may have to compile.
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # The tests already run on every core.
# Compiling leaves millions of objects, which each full collection walks through.
gc.set_threshold(50_000, 20, 100)


def pytest_addoption(parser):
    parser.addoption("--every-page", action="store_true", help="run all of the manual's Python")


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True, scope="module")
def forget_shaping():
    """A built-in game's registration goes to workers, which cannot import another file's tests."""
    yield
    for id in ("Game2048-v0", "ConnectFour-v0", "Isolation-v0", "Tetris-v0"):
        GAMES[id].shaping.clear()


@pytest.fixture
def data():
    return Path(__file__).parent / "data"


@pytest.fixture
def cli(capsys):
    """Run a plyground command in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def python():
    """Run code in a new interpreter, and return what it prints."""

    def run(code, **environment):
        done = subprocess.run(
            [sys.executable, "-c", code],
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr("plyground.report.document._save", lambda plot, folder: ("", ""))
