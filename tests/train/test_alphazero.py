"""Learning from search, against exact values on tiny games."""

import shutil
import signal

import distributed
import numpy as np
import own_games  # noqa: F401
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_games import TINY, Matches, plays_matches_perfectly, rows_of, train

import plyground
from plyground import PlygroundError
from plyground.train.alphazero.learner import AlphaZeroLearner
from plyground.train.alphazero.replay import Examples, ReplayBuffer
from plyground.train.registry import make_learner
from plyground.util.settings import read_config


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


def start_value(model, game):
    values = model.evaluator(game).for_afterstates().evaluate([game.initial_state()])[0]
    return values[0] / model.info.reward_scale


@pytest.mark.parametrize(
    ("prize", "keys"),
    [
        (1, {}),
        (3e6, {"selection": "puct", "simulations": 8, "steps": 576}),
        (2e-5, {"values": "afterstates", "simulations": 2}),
    ],
)
def test_two_players_learn_perfect_play_at_any_scale_of_reward(prize, keys, tmp_path):
    model = train(tmp_path, **keys, **{"env_kwargs.prize": prize})
    assert plays_matches_perfectly(str(tmp_path), prize=prize)
    assert plays_matches_perfectly(f"mcts:simulations=8,value={tmp_path}", prize=prize)
    game = plyground.make_game("Matches-v0", prize=prize)
    values = model.evaluator(game).evaluate([(5, 0), (5, 1), (4, 0)])[0] / model.info.reward_scale
    assert values == pytest.approx([prize, -prize, -prize], rel=0.3)


@pytest.mark.parametrize(
    ("env", "rules"), [("Stairs-v0", {}), ("Bets-v0", {}), ("Pig-v0", {"goal": 2})]
)
def test_step_rewards_and_chance_near_the_solvers_value(env, rules, tmp_path):
    model = train(tmp_path, env, env_kwargs=rules, simulations=6)
    game = plyground.make_game(env, **rules)
    # Pig's states recur: a roll wins five times in six, and otherwise the other player rolls.
    exact = 5 / 7 if env == "Pig-v0" else plyground.solve(game).value
    assert start_value(model, game) == pytest.approx(exact, rel=0.15)


def test_the_result_brings_its_prior_to_mcts(tmp_path):
    train(tmp_path, steps=32, simulations=1)
    assert plyground.MCTS("Matches-v0", value=str(tmp_path)).selection == "puct"
    assert plyground.MCTS("Matches-v0", value=str(tmp_path), selection="ucb").selection == "ucb"


def test_it_is_scored_against_each_opponent_as_it_goes(tmp_path):
    keys = {"eval_opponent": ["random", "optimal"], "eval_simulations": 8, "env_kwargs.seat": 0}
    train(tmp_path, evaluations=2, **keys)
    _, last = (row for row in rows_of(tmp_path) if row["eval_score"])
    assert float(last["eval_score"]) == float(last["against optimal"]) == 1


def test_a_seed_fixes_the_run_and_resuming_keeps_the_replay(tmp_path, monkeypatch):
    np.testing.assert_equal(
        *(train(tmp_path / name, steps=64, simulations=1).tensors() for name in "ab")
    )
    learn, seen = AlphaZeroLearner.learn, []

    def interrupted(self, fraction, rate):
        if len(seen) == 1:
            seen.append({name: array.copy() for name, array in self.checkpoint()[0].items()})
        result = learn(self, fraction, rate)
        if fraction >= 0.5 and not seen:
            seen.append({name: array.copy() for name, array in self.checkpoint()[0].items()})
            signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(AlphaZeroLearner, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "c", steps=192, simulations=1)
    train(tmp_path / "c", steps=192, simulations=1, arguments={"resume": True})
    np.testing.assert_equal(*seen)
    assert len(seen[0]["replay.values"]) == 32
    assert rows_of(tmp_path / "c")[-1]["steps"] == "192"


def test_workers_and_a_cluster_learn_the_same_weights(tmp_path, cli):
    keys = {"env": "Matches-v0", "steps": 192, "simulations": 2, "replays": 2}
    local = train(tmp_path / "local", workers=2, **keys)
    assert int(rows_of(tmp_path / "local")[1]["games"]) > 8  # They go on from round to round.
    assert rows_of(tmp_path / "local")[0]["steps"] == "64"
    sets = [f"--set={key}={value}" for key, value in (TINY | keys).items()]
    here = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **here) as cluster:
        flags = "--out", tmp_path / "far", "--cluster", cluster.scheduler_address, "--workers", 2
        done = cli("train", "alphazero-general", *sets, *flags)
        assert done.status == 0, done.err
        assert "no use for a cluster" in cli("train", "td-quick", "--env=size=2", *flags).err
    np.testing.assert_equal(plyground.load_model(tmp_path / "far").tensors(), local.tensors())


@pytest.mark.parametrize("network", ["mlp", "resnet"])
def test_symmetries_teach_positions_that_are_never_played(network, tmp_path):
    train(tmp_path, "Lamps-v0", steps=192, simulations=4, network=network, blocks=1)
    player = plyground.make_policy(str(tmp_path), "Lamps-v0")
    assert [player.act(lamp) for lamp in range(4)] == [0, 1, 2, 3]


class Endless(Matches):
    def apply(self, state, action):
        return (10, 1 - state[1]), 0.0


plyground.register_game("Endless-v0", Endless)


def test_the_envs_step_limit_ends_games_that_would_go_on(tmp_path):
    train(tmp_path, "Endless-v0", steps=64, simulations=1, env_kwargs={"max_episode_steps": 3})
    assert [row.get("games") for row in rows_of(tmp_path)] == ["", "8"]


@given(st.lists(st.integers(0, 12), min_size=1), st.integers(1, 20), st.floats(0.01, 1))
def test_the_replay_holds_the_latest_rows_and_survives_a_checkpoint(counts, capacity, share):
    replay, twin = (ReplayBuffer(np.zeros(()), 0, capacity, share) for _ in range(2))
    for count in counts:
        numbers, none = replay.added + np.arange(count), np.zeros((count, 0))
        replay.add(Examples(numbers, none, none, numbers))
    twin.restore(replay.arrays())
    np.testing.assert_equal(twin.arrays(), replay.arrays())
    kept, total = replay.arrays()["values"].tolist(), sum(counts)
    assert kept == list(range(total - len(kept), total))
    assert min(capacity, max(counts[-1], int(share * total))) <= len(kept) <= capacity
    if kept:
        (batch,) = replay.batches(1, 20, np.random.default_rng(0))
        assert set(batch.values) == set(kept)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"env": "CartPole-v1"}, "ppo or dqn"),
        ({"search": {"considred": 2}}, "considered"),
        ({"search": {"seconds": 1}}, "the learner's to set"),
        ({"replay_size": 1e15}, "GB of memory"),
        ({"network": "resnet"}, r"planes, rows, cols"),
        ({"network": "own"}, "give the module in Python"),
        ({"env": "Stairs-v0", "eval_opponent": "random"}, "one player"),
        ({"eval_opponent": "randum"}, "random"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(keys, message, tmp_path):
    with pytest.raises(PlygroundError, match=message):
        train(tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()


def test_files_of_format_1_open_for_ever(data, tmp_path):
    for name, board, action in ("alphazero", np.eye(11)[5], 0), ("resnet", [[0, 1], [0, 0]], 1):
        model = plyground.load_model(data / "formats" / f"{name}-1.safetensors")
        scores, values = model.run(np.array([board]), True, True)
        assert scores.argmax() == action
        assert values[0] == pytest.approx({"alphazero": 0.99453, "resnet": 0.98186}[name], 1e-4)
    folder = shutil.copytree(data / "formats" / "alphazero-checkpoint-1", tmp_path / "run")
    resumed = plyground.train_model(folder / "config.toml", folder, resume=True)
    assert resumed.values(np.eye(11)[[5]]) == pytest.approx([0.99453], abs=0.1)
    assert [row["steps"] for row in rows_of(folder)[-2:]] == ["352", "384"]


def test_the_2048_config_fits_its_game():
    trainer, _ = make_learner(read_config("alphazero", {"env_kwargs.size": [2, 3]}), "config")
    assert trainer.job.made["play"].search.compiled
