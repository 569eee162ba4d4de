"""Comparisons on a Dask cluster that the tests start themselves, on the loopback address."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time

import dask
import distributed
import pytest

import plyground

ENV = "Game2048-v0"


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and two workers, which run in a folder of their own."""
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with (
        distributed.LocalCluster(n_workers=0, **local) as scheduler,
        contextlib.ExitStack() as stack,
    ):
        address, workers = scheduler.scheduler_address, []
        for _ in range(2):
            command = [sys.executable, "-m", "distributed.cli.dask_worker", address]
            command += ["--host", "127.0.0.1", "--no-dashboard", "--no-nanny", "--nthreads", "1"]
            worker = subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            workers.append(worker)
        scheduler.wait_for_workers(2, timeout=300)
        yield address, workers


def test_losing_a_worker_changes_no_game(cluster, cli, tmp_path, monkeypatch):
    address, workers = cluster
    monkeypatch.chdir(tmp_path)  # The workers cannot see a model by this relative path.
    config = {"algorithm": "td", "tuples": "4x5", "steps": 50_000, "workers": 1}
    plyground.train_model(config, "runs/td")
    command = ["compare", ENV, "runs/td", "mcts:simulations=30,rollout=runs/td", "--games", 16]
    assert cli(*command, "--workers", 1, "--out", "local").status == 0

    journal = tmp_path / "remote" / "journal.jsonl"
    finished_at_the_kill = []

    def kill_part_way():
        while not (journal.exists() and journal.read_bytes().count(b"\n") >= 18):
            time.sleep(0.002)
        workers[0].kill()
        finished_at_the_kill.append(journal.read_bytes().count(b"\n"))

    threading.Thread(target=kill_part_way, daemon=True).start()
    done = cli(*command, "--cluster", address, "--out", "remote")
    assert done.status == 0, done.err
    assert finished_at_the_kill[0] < 32
    local, remote = (
        [
            (game.policy, game.seed, game.score, game.moves)
            for game in plyground.load_results(name).games
        ]
        for name in ("local", "remote")
    )
    assert local == remote


def test_a_malformed_address_is_a_mistake(cli):
    done = cli("compare", ENV, "random", "--cluster", "nonsense://127.0.0.1:1")
    assert done.status == 2
    assert "dask scheduler" in done.err


def test_an_empty_cluster_says_so_and_a_dead_scheduler_gets_the_blame(tmp_path):
    found = tmp_path / "scheduler.json"
    start = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--scheduler-file", found]
    start += ["--host", "127.0.0.1", "--port", "0", "--no-dashboard"]
    start += ["--dashboard-address", "127.0.0.1:0"]
    with contextlib.ExitStack() as stack:
        scheduler = stack.enter_context(subprocess.Popen(start, stderr=subprocess.DEVNULL))
        stack.callback(scheduler.kill)
        while not (found.exists() and found.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(found.read_text())["address"]
        command = [sys.executable, "-m", "plyground", "compare", ENV, "random"]
        run = subprocess.Popen([*command, "--cluster", address], stderr=subprocess.PIPE, text=True)
        stack.enter_context(run)
        stack.callback(run.kill)
        patience = threading.Timer(120, run.kill)
        patience.start()
        stack.callback(patience.cancel)
        assert any(f"{address} has no workers" in line for line in run.stderr)
        scheduler.kill()
        message = run.stderr.read()
        assert run.wait() == 1
    assert f"Error: The Dask scheduler at {address} has stopped" in message
    assert "cli/app.py" not in message  # No traceback of ours. An older Dask logs its own.


def test_a_game_that_keeps_killing_workers_fails_alone():
    class Fatal(plyground.Random):
        def seed(self, seed=None):
            if seed == 1 and os.getpid() != here:
                os._exit(1)
            super().seed(seed)

    here, local = os.getpid(), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
        pytest.raises(plyground.PolicyFailed) as failed,
    ):
        plyground.compare(ENV, [Fatal(ENV)], games=4, executor=client.get_executor(pure=False))
    result = failed.value.result
    assert [(one.policy, one.seed) for one in result.failures] == [("Fatal", 1)]
    assert [game.seed for game in result.games] == [0, 2, 3]
