"""Policies that crash their process, or print."""

import json
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

import plyground
from plyground.util.errors import RunFailed

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and libc")

MODULE = """
import contextlib, ctypes, os, resource
import plyground
from plyground.core.streams import derive_seed
from plyground.util.limits import MAX_GAMES

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
print("imported")

class Fragile(plyground.Policy):
    '''Crashes in the game with this seed, or in a tournament's when it has the second seat.'''

    def __init__(self, env, *, at=None, how="segfault"):
        super().__init__(env)
        self.fatal = {derive_seed(at, "policy"), derive_seed(at, "seat 1")} if at else set()
        self.how, self.is_doomed = how, at == 0

    def reseed(self, word):
        self.is_doomed = word in self.fatal if self.fatal else self.is_doomed

    def search(self, state):
        print("from Python")
        ctypes.CDLL(None).printf(b"from C\\n")
        if self.is_doomed:
            ctypes.string_at(0) if self.how == "segfault" else os._exit(0)
        return plyground.Analysis(int(self.game.legal_actions(state)[0]))

class Once(Fragile):
    '''Crashes the first time that tune's second seed is played.'''

    def __init__(self, env, *, value):
        super().__init__(env)

    def reseed(self, word):
        with contextlib.suppress(FileExistsError):
            if word == derive_seed(MAX_GAMES + 1, "policy"):
                os.mkdir("crashed")
                self.is_doomed = True

plyground.register_policy("fragile", Fragile)
plyground.register_policy("once", Once)
"""
TUNE = """
method = "grid"
env = "Game2048-v0"
policy = "once"
games = 3
final_games = 2
max_moves = 3
weights = {empty = [1, 2]}
"""
COMPARE = ["compare", "Game2048-v0", "--max-moves", 5, "--no-report"]


@pytest.fixture
def run(tmp_path):
    """Run a command with --json in a process of its own."""
    (tmp_path / "fragile.py").write_text(MODULE)

    def run(*arguments, given=""):
        command = [sys.executable, "-m", "plyground", *map(str, arguments)]
        command += ["--import", "fragile", "--json"]
        return subprocess.run(
            command, cwd=tmp_path, input=given, capture_output=True, text=True, check=False
        )

    return run


def failures(done):
    return [(one["policy"], one["seed"]) for one in json.loads(done.stdout)["failures"]]


def test_a_crash_fails_only_its_own_game(run, tmp_path):
    specs = ["fragile:at=2", "random", "fragile:at=3,how=exit"]
    done = run(*COMPARE, *specs, "--games", 6, "--workers", 2, "--out", "run")
    assert done.returncode == 1
    assert failures(done) == [(specs[0], 2), (specs[2], 3)]
    assert "fragile:at=2 with seed 2" in done.stderr
    result = plyground.load_results(tmp_path / "run")
    assert len(result.games) == 16
    assert "Segmentation fault" in result.failures[0].error
    assert "fragile.py" in result.failures[0].traceback


def test_a_crash_in_warming_up_spares_the_other_policies(run):
    done = run(*COMPARE, "fragile:at=0", "random", "--games", 1, "--workers", 2)
    assert failures(done) == [("fragile:at=0", 0)]


def test_a_crash_with_one_worker_is_named_and_resuming_gets_past_it(run, tmp_path):
    command = [*COMPARE, "fragile:at=2", "--games", 5, "--workers", 1, "--out", "run"]
    done = run(*command)
    assert done.returncode < 0
    assert "'fragile:at=2' with seed 2" in done.stderr
    assert "--resume" in done.stderr
    assert failures(run(*command, "--resume")) == [("fragile:at=2", 2)]
    assert [game.seed for game in plyground.load_results(tmp_path / "run").games] == [0, 1, 3, 4]


def test_a_tournament_blames_the_policy_that_crashed(run, tmp_path):
    command = ["tournament", "Isolation-v0", "random", "fragile:at=1", "--games", 6]
    done = run(*command, "--workers", 2, "--out", "run", "--no-report")
    assert failures(done) == [("fragile:at=1", 1)]
    assert len(plyground.load_tournament(tmp_path / "run").games) == 5


def test_tune_names_a_crash_and_resumes_once_it_is_mended(run, tmp_path):
    (tmp_path / "tune.toml").write_text(TUNE)
    command = ["tune", "tune.toml", "--workers", 2, "--out", "run"]
    done = run(*command)
    assert done.returncode == 1
    assert "once:value=" in done.stderr
    assert "with seed" in done.stderr
    assert (tmp_path / "run/journal.jsonl").read_text().count("\n") == 5
    assert json.loads(run(*command, "--resume").stdout)["trials"] == 2


def test_a_crash_in_a_plain_executor_says_how_to_get_past_it():
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as executor,
        pytest.raises(RunFailed, match="no `executor`"),
    ):
        plyground.compare("Game2048-v0", [lambda obs, mask: os._exit(1)], executor=executor)


def test_what_a_policy_prints_stays_out_of_the_json(run):
    board = "2 2 0 0\n" + "0 0 0 0\n" * 3
    analyzed = run("analyze", "Game2048-v0", "--policy", "fragile", given=board)
    compared = run(*COMPARE, "fragile", "--games", 2, "--workers", 1)
    assert "action" in json.loads(analyzed.stdout)
    assert failures(compared) == []
    for done in (analyzed, compared):
        assert {"imported", "from Python", "from C"} <= set(done.stderr.splitlines())
