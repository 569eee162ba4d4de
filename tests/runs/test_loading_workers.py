"""What goes wrong in a worker before any game stops the run once, and blames no game."""

import importlib
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask
import distributed
import pytest

import plyground
from plyground.runs import cluster, inside_worker
from plyground.util.errors import RunFailed


class Unloadable:
    def __init__(self, *call):
        self.call = call

    def __call__(self, observation, mask):
        return 0

    def __reduce__(self):
        return self.call


def fail(message):
    raise RuntimeError(message)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        ((fail, ("Attempting to deserialize object on a CUDA device",)), r"\.cpu\(\)"),
        ((__import__, ("only_on_the_login_node",)), "only_on_the_login_node.*importable"),
    ],
)
def test_a_job_that_does_not_unpickle_says_why(call, advice):
    with ThreadPoolExecutor(1) as executor, pytest.raises(RunFailed, match=advice):
        plyground.compare("CartPole-v1", [Unloadable(*call)], games=2, executor=executor)


def test_a_worker_of_another_version_plays_nothing():
    with pytest.raises(RunFailed, match=r"the run has 0\.0\.1"):
        inside_worker.play("key", inside_worker.Parcel(b"", {}, None, "0.0.1"), [], None)


def test_a_dask_worker_that_dies_as_it_makes_a_policy_blames_no_game(capsys):
    class TooLarge(plyground.Random):
        def __init__(self, env):
            if os.getpid() != here:
                os._exit(1)
            super().__init__(env)

    here, local = os.getpid(), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
        pytest.raises(RunFailed, match="before any game"),
    ):
        plyground.compare("CartPole-v1", [TooLarge], games=1, executor=client.get_executor())
    assert "The game of" not in capsys.readouterr().err


def test_a_worker_that_outlives_an_edit_does_not_play_the_old_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def play(action, executor):
        (tmp_path / "edited.py").write_text(f"def agent(observation, mask): return {action}")
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        importlib.invalidate_caches()
        agent = importlib.import_module("edited").agent
        return plyground.compare("CartPole-v1", [agent], games=1, executor=executor).scores(0)

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert play("0", executor) == play("0", executor)
        with pytest.raises(RunFailed, match=r"another version of .*edited\.py"):
            play("0 + 1", executor)


def test_a_cluster_that_is_paused_for_memory_stops_the_run(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_PAUSED", 0)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with (
        dask.config.set({"distributed.worker.memory.terminate": False}),
        distributed.LocalCluster(
            n_workers=1, processes=False, memory_limit=1e6, **local
        ) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
    ):
        while client.sync(client.scheduler.ncores_running):
            time.sleep(0.01)
        with pytest.raises(RunFailed, match="paused every worker"):
            plyground.compare("CartPole-v1", ["random"], executor=client.get_executor())


class Meeting(plyground.Policy):
    """Its first warm-up in any process lasts until the other's has begun."""

    def __init__(self, env, own, other):
        super().__init__(env)
        self.own, self.other = own, other

    def warm_up(self, state):
        self.own.touch()
        for _ in range(6_000):
            if self.other.exists():
                return
            time.sleep(0.01)
        self.own.write_text("gave up")

    def act(self, state):
        return self.game.legal_actions(state)[0]


def test_workers_compile_different_policies_at_once(tmp_path):
    a, b, env = tmp_path / "a", tmp_path / "b", "Game2048-v0"
    policies = {"a": Meeting(env, a, b), "b": Meeting(env, b, a)}
    assert len(plyground.compare(env, policies, games=1, max_moves=1, workers=2).games) == 2
    assert a.read_text() == b.read_text() == ""
