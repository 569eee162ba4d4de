"""Runs that are killed part-way, and what they leave behind."""

import csv
import errno
import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

import plyground
from plyground import PlygroundError
from plyground.runs.folder import run_folder
from plyground.runs.journal import Journal
from plyground.util import tensors
from plyground.util.files import write_text

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

TD = ["train", "td-quick", "--set", "steps=3e6", "--env", "size=2x3", "--workers", 1]
TD += ["--set", "checkpoint_seconds=0.2", "--set", "tuples=0134 012", "--set", "stages=[32]"]
RUNS = {
    "compare": ["compare", "Game2048-v0", "random", "montecarlo:rollouts=10", "--games", 16],
    "tournament": [
        *("tournament", "Isolation-v0", "random", "alphabeta:depth=7"),
        *("--games", 200, "--workers", 1),
    ],
}


@contextmanager
def running(arguments, until):
    """Start a command, and yield its process once `until()` holds."""
    command = [sys.executable, "-m", "plyground", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            while not until():
                assert process.poll() is None, process.stderr.read().decode()
                time.sleep(0.002)
            yield process
        finally:
            process.kill()


def journal_has(folder, lines):
    path = folder / "journal.jsonl"
    return lambda: path.exists() and path.read_bytes().count(b"\n") >= lines


def untimed_rows(path):
    rows = csv.DictReader(path.read_text().splitlines())
    return [{key: cell for key, cell in row.items() if "seconds" not in key} for row in rows]


@pytest.mark.parametrize("kind", RUNS)
def test_a_killed_run_of_games_resumes_to_the_same_results(kind, cli, tmp_path):
    assert cli(*RUNS[kind], "--workers", 1, "--out", tmp_path / "whole").status == 0
    broken = [*RUNS[kind], "--out", tmp_path / "broken"]
    with running(broken, journal_has(tmp_path / "broken", 18)) as process:
        workers = psutil.Process(process.pid).children()
    assert not (tmp_path / "broken" / "results.json").exists()
    _, alive = psutil.wait_procs(workers, timeout=60)
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []

    refused = cli(*broken, "--resume", "--seed", 1)
    assert refused.status == 2
    assert "seed was 0 and is now 1" in refused.err
    assert cli(*broken, "--resume", "--workers", 1).status == 0
    whole, resumed = (untimed_rows(tmp_path / name / "games.csv") for name in ("whole", "broken"))
    assert whole == resumed


def test_a_killed_tuning_run_resumes_to_the_same_trials(cli, tmp_path):
    command = ["tune", "tetris-genetic", "--workers", 1, "--set", "generations=3"]
    command += ["--set", "max_moves=100", "--set", "final_games=20"]
    assert cli(*command, "--out", tmp_path / "whole").status == 0
    broken = [*command, "--out", tmp_path / "broken"]
    with running(broken, journal_has(tmp_path / "broken", 5)):
        pass
    assert not (tmp_path / "broken" / "results.json").exists()
    assert cli(*broken, "--resume").status == 0
    whole, resumed = (untimed_rows(tmp_path / name / "trials.csv") for name in ("whole", "broken"))
    assert whole == resumed


def test_td_resumes_exactly_after_each_kind_of_stop(cli, tmp_path):
    assert cli(*TD, "--out", tmp_path / "whole").status == 0
    broken, checkpoint = (
        [*TD, "--out", tmp_path / "broken"],
        tmp_path / "broken/checkpoint.safetensors",
    )

    def saved():
        return checkpoint.stat().st_mtime_ns if checkpoint.exists() else None

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        before = saved()
        with running([*broken, "--resume"], lambda: saved() != before) as process:  # noqa: B023
            process.send_signal(number)
            message = process.communicate()[1].decode()
        if number != signal.SIGKILL:
            assert process.returncode == 128 + number
            assert "--resume" in message
            assert "Traceback" not in message
    assert cli(*broken, "--resume").status == 0
    whole, resumed = (plyground.load_model(tmp_path / name) for name in ("whole", "broken"))
    assert (whole.weights == resumed.weights).all()
    assert whole.info == resumed.info


@pytest.mark.parametrize("spec", ["expectimax:depth=30,cutoff=0", "mcts:simulations=1e9"])
def test_ctrl_c_gets_into_a_search_that_would_never_end(spec):
    policy = plyground.make_policy(spec, "Game2048-v0")
    state = policy.game.from_tiles([[2, 2, 0, 0], [0] * 4, [0] * 4, [0] * 4])
    policy.warm_up(state)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 5)  # Again, in case a GC callback swallows it.
    try:
        with pytest.raises(KeyboardInterrupt):
            policy.act(state)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)


def test_a_full_disk_leaves_the_last_checkpoint_whole(cli, tmp_path, monkeypatch):
    save_file, saves = tensors.save_file, []

    def save_until_full(arrays, path, metadata):
        saves.append(json.loads(metadata["steps"]))
        if len(saves) == 2:
            path.write_bytes(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        save_file(arrays, path, metadata)

    command = [*TD, "--set", "steps=1e5", "--out", tmp_path]
    with monkeypatch.context() as patch:
        patch.setattr(tensors, "save_file", save_until_full)
        done = cli(*command, "--set", "checkpoint_seconds=1e-9")
    assert done.status == 1
    assert "No space left" in done.err
    assert tensors.read_tensors(tmp_path / "checkpoint.safetensors")[1]["steps"] == saves[0]
    assert not list(tmp_path.glob(".*partial*"))
    assert cli(*command, "--resume").status == 0


def test_a_journal_drops_only_a_half_written_line(tmp_path):
    (tmp_path / "journal.jsonl").write_text('{"seed": 1}\n{"se')
    with Journal(tmp_path) as journal:
        journal.add({"seed": 2})
    with Journal(tmp_path) as journal:
        assert list(journal.entries(dict)) == [{"seed": 1}, {"seed": 2}]


def test_a_folder_takes_one_run_and_force_spares_a_users_files(tmp_path):
    write_text(tmp_path / "notes.txt", "mine")
    with run_folder(tmp_path, {}):
        write_text(tmp_path / "games.csv", "old")
        with (
            pytest.raises(PlygroundError, match="Another run"),
            run_folder(tmp_path, {}, force=True),
        ):
            pass
    with run_folder(tmp_path, {}, force=True):
        assert not (tmp_path / "games.csv").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"
