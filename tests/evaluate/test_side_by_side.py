"""Games that share batches are the games that would be played alone."""

import json
import os
import time
from collections import defaultdict
from dataclasses import replace

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plyground
from plyground import batched
from plyground.evaluate import notices
from plyground.evaluate.games_job import GamesJob
from plyground.runs.portable import EnvRecipe

ENV, PIG = "Game2048-v0", "Pig-v0"


def pick(observations, masks):
    """A legal action that depends on all of the observation, in exact arithmetic."""
    flat = np.reshape(observations, (len(masks), -1)).astype(np.int64)
    keys = flat @ np.arange(1, flat.shape[1] + 1) ** 2
    return ((keys[:, None] + 7) * np.arange(3, masks.shape[1] + 3) % 11 + 11 * masks).argmax(1)


def counted(sizes, choose=pick):
    return batched(lambda seen, masks: sizes.append(len(masks)) or choose(seen, masks))


def values_of(width):
    """A value network that rounds alike in any batch."""
    torch = pytest.importorskip("torch")

    class Values(torch.nn.Module):
        def forward(self, observations):
            return (observations.flatten(1).float() * torch.arange(width)).sum(1) % 5 / 8

    return Values()


def compared(env, policy, **options):
    try:
        return plyground.compare(env, {"it": policy}, **{"games": 12, "workers": 1} | options)
    except plyground.PolicyFailed as error:
        return error.result


def outline(result):
    games = [replace(game, seconds=0, side_by_side=False) for game in result.games]
    return games, [replace(failure, traceback="") for failure in result.failures]


def check_as_alone(env, policy, side_by_side=5, **options):
    together = compared(env, policy, side_by_side=side_by_side, **options)
    alone = compared(env, policy, side_by_side=1, **options)
    assert outline(together) == outline(alone)
    assert not alone[0].side_by_side
    return together


@settings(max_examples=15)
@given(
    st.sampled_from([ENV, PIG, "Bets-v0", "TicTacToe-v0", "CartPole-v1"]),
    st.integers(2, 20),
    st.integers(0, 2**62),
    st.none() | st.integers(1, 30),
    st.sampled_from([{}, {"max_episode_steps": 4}]),
)
def test_any_batch_plays_the_games_of_the_seeds(env, at_once, seed, max_moves, env_kwargs):
    options = {"seed": seed, "max_moves": max_moves, "env_kwargs": env_kwargs, "games": 7}
    result = check_as_alone(env, batched(pick), at_once, **options)
    assert [game.side_by_side for game in result.games] == [True] * 7


def test_an_ended_game_is_replaced():
    result = compared(ENV, counted(sizes := []), games=40, side_by_side=8)
    batches = [size for size in sizes if size > 1]  # The rest include the moves timed alone.
    assert 0 < sum(sizes) - sum(game.moves for game in result.games) < len(sizes) / 10
    assert batches == sorted(batches, reverse=True)
    assert sizes[0] == 8
    assert sizes.count(8) > len(sizes) / 2


@pytest.mark.parametrize("env_kwargs", [{}, {"max_episode_steps": 3}])
@pytest.mark.parametrize(
    "spec", [{"name": "mcts", "simulations": 6, "temperature": 1}, {"name": "greedy"}]
)
def test_a_search_over_a_network_has_streams_for_each_game(spec, env_kwargs):
    result = check_as_alone(PIG, spec | {"value": values_of(4)}, games=6, env_kwargs=env_kwargs)
    assert result[0].side_by_side


@pytest.mark.parametrize("on_illegal", ["ignore", "terminate", "raise"])
def test_illegal_moves_cost_only_their_own_games(on_illegal):
    def careless(observations, masks):
        return np.where(observations[:, 1, 1] < 0, 4, pick(observations, masks))

    options = {"env_kwargs": {"on_illegal": on_illegal, "max_illegal_moves": 3}}
    result = check_as_alone("TicTacToe-v0", batched(careless), **options)
    assert 0 < result[0].forfeits + len(result.failures) < 12


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: exit(3), lambda: np.nan, lambda: 9])
def test_a_fault_is_blamed_on_its_own_game(fault, capsys):
    def fragile(observations, masks):
        actions = pick(observations, masks)
        return [fault() if row[2] == 5 else a for row, a in zip(observations, actions, strict=True)]

    result = check_as_alone(PIG, batched(fragile), games=20)
    assert 0 < len(result.failures) < 20
    assert capsys.readouterr().err == ""


def test_a_batch_that_is_too_large_is_halved_and_named(capsys):
    def small(observations, masks):
        if len(masks) > 3:
            raise MemoryError("no room")
        return pick(observations, masks)

    assert check_as_alone(PIG, batched(small), 12)[0].games == 12
    assert "larger one raised MemoryError: no room" in capsys.readouterr().err


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_draws_from_a_global_generator_are_still_fixed_by_the_seed(library, capsys):
    draw = np.random.rand if library == "numpy" else pytest.importorskip("torch").rand

    def noisy(observations, masks):
        return (np.asarray(draw(*masks.shape)) + masks).argmax(1)

    assert not check_as_alone(PIG, batched(noisy))[0].side_by_side
    assert capsys.readouterr().err.count("global random generator") == 1


def test_a_policy_with_a_stream_of_its_own_plays_alone():
    class Own(plyground.Policy):
        def reseed(self, word):
            self.draws = np.random.default_rng(word)

        def act(self, state):
            return int(self.draws.choice(self.game.legal_actions(state)))

        def act_many(self, positions):
            return np.array([self.act(state) for state in positions])

    policy = Own(PIG)
    policy.batched = True
    assert not check_as_alone(PIG, policy)[0].side_by_side


def test_each_game_has_wrappers_of_its_own():
    env = gym.wrappers.FrameStackObservation(gym.make("TicTacToe-v0"), 2)
    env = gym.wrappers.TransformAction(env, lambda action: 8 - action, env.action_space)
    check_as_alone(env, counted(sizes := []))
    assert max(sizes) == 5


@pytest.mark.parametrize("env", [ENV, PIG])
def test_replays_and_resuming_are_as_alone(env, tmp_path, monkeypatch):
    monkeypatch.setattr("plyground.evaluate.evaluation.write_report", lambda folder: None)
    whole = compared(env, batched(pick), out=tmp_path / "a", games=7)
    compared(env, batched(pick), out=tmp_path / "b", games=7, side_by_side=1)
    together, alone = (json.loads((tmp_path / n / "replays.json").read_text()) for n in "ab")
    assert together == alone
    assert alone["replays"]
    assert plyground.load_results(tmp_path / "a")[0].side_by_side
    journal = tmp_path / "a" / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:700])
    resumed = compared(env, batched(pick), out=tmp_path / "a", games=7, resume=True, side_by_side=2)
    assert outline(resumed) == outline(whole)


@pytest.mark.parametrize(
    ("command", "env"),
    [
        ("compare", PIG),
        ("compare", "CartPole-v1"),
        ("tournament", PIG),
        ("grade", "TicTacToe-v0"),
    ],
)
def test_a_moves_time_is_that_of_a_move_alone(command, env, monkeypatch, tmp_path):
    """On a clock that only the policy moves: 8 ms a call, and 2 ms for each row."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def slow(seen, masks):
        now[0] += 0.008 + 0.002 * len(masks)
        return pick(seen, masks)

    def run(**more):
        policies = {"net": batched(slow), "other": "random"}
        return getattr(plyground, command)(env, policies, games=30, workers=1, **more)

    together, alone = run(out=tmp_path, report=False), run(side_by_side=1)
    assert together["net"].ms_per_move == pytest.approx(10)
    assert alone["net"].ms_per_move == pytest.approx(10)
    assert 100 < together["net"].moves_per_second < 500
    assert alone["net"].moves_per_second is None
    assert ("moves/s" in str(together), "moves/s" in str(alone)) == (True, False)
    assert type(together)._read(tmp_path)["net"] == together["net"]

    stored = json.loads((path := tmp_path / "results.json").read_text())
    for policy in stored["policies"]:
        policy["ms_per_move"] = policy.pop("moves_per_second") and 4.0
    path.write_text(json.dumps(stored | {"format": 1}))
    old = type(together)._read(tmp_path)["net"]
    assert (old.ms_per_move, old.moves_per_second) == (None, 250)


def test_the_commands_take_side_by_side(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(plyground.policies.names.POLICIES, "net", lambda env: batched(pick))
    (tmp_path / "alone.toml").write_text("side_by_side = 1")
    for command in "compare", "tournament":
        given = command, PIG, "net", "random", "--games", 2, "--workers", 1
        assert "moves/s" in cli(*given).out
        assert "moves/s" not in cli(*given, "--side-by-side", 1).out
        assert "moves/s" not in cli(*given, "--config", tmp_path / "alone.toml").out


def test_a_long_game_is_named(monkeypatch, capsys):
    result = compared(ENV, batched(pick))
    longest = max(result.games, key=lambda game: game.moves)
    monkeypatch.setattr(notices, "LONG_MOVES", longest.moves)
    compared(ENV, batched(pick))
    assert f"seed {longest.seed} has gone on" in capsys.readouterr().err


def test_a_crash_in_a_worker_fails_only_its_own_game():
    here = os.getpid()

    def fatal(observations, masks):
        if any(np.array_equal(row, doomed) for row in observations) and os.getpid() != here:
            os._exit(1)
        return pick(observations, masks)

    doomed = gym.make(ENV).reset(seed=3)[0]
    result = compared(ENV, batched(fatal), workers=2, games=6, max_moves=9)
    expected = outline(compared(ENV, batched(pick), games=6, max_moves=9))[0]
    assert [failure.seed for failure in result.failures] == [3]
    assert outline(result)[0] == [game for game in expected if game.seed != 3]


def test_an_endless_game_holds_up_no_other_in_its_worker(tmp_path):
    def stalling(observations, masks):
        """Each worker's last game makes illegal moves until some other is in the journal."""
        if len(masks) > 1 or masks.all() or (tmp_path / "journal.jsonl").read_text():
            return pick(observations, masks)
        time.sleep(0.01)
        return masks.argmin(1)

    options = {"out": tmp_path, "report": False, "env_kwargs": {"max_illegal_moves": 2_000}}
    result = compared(ENV, batched(stalling), workers=2, games=6, **options)
    assert (result[0].games, result[0].truncated) == (6, 0)
    assert result[0].illegal_moves > 0


@pytest.mark.parametrize(
    ("other", "shared"),
    [
        ("random", [True, True]),
        ("mcts:simulations=5,reuse=true", [True, False]),
        ("alphabeta:depth=3", [True, False]),
        (batched(lambda seen, masks: np.where(seen[:, 2] == 4, 7, seen[:, 2] % 2)), [True, True]),
        (lambda seen, mask: int(mask.argmax()), [False, False]),
    ],
)
def test_a_tournaments_matches_are_as_alone(other, shared):
    def play(**options):
        policies = {"net": {"name": "mcts", "simulations": 4, "value": values_of(4)}, "it": other}
        return plyground.tournament(PIG, policies, games=10, workers=1, max_moves=12, **options)

    together, alone = play(side_by_side=4), play(side_by_side=1)
    assert [replace(game, seconds=0) for game in together.games] == [
        replace(game, seconds=0) for game in alone.games
    ]
    assert together.forfeits == alone.forfeits
    assert [one.side_by_side for one in together.policies] == shared


def test_a_move_under_a_clock_is_timed_alone():
    policies = [counted(sizes := []), "random"]
    plyground.tournament(PIG, policies, games=4, workers=1, seconds_per_move=9)
    assert set(sizes) == {1}


def test_tune_plays_a_candidates_games_side_by_side(monkeypatch):
    sizes = []
    monkeypatch.setitem(
        plyground.policies.registry.POLICIES, "net", lambda e, value: counted(sizes)
    )
    config = {"method": "grid", "env": ENV, "policy": "net", "weights": {"a": [1, 2]}, "games": 6}
    config |= {"final_games": 4, "workers": 1}
    together = plyground.tune(config)
    assert max(sizes) == 6
    assert plyground.tune(config | {"side_by_side": 1}).mean == together.mean


@pytest.mark.parametrize("at_once", [1, 3])
@pytest.mark.parametrize(
    ("env", "spec"),
    [(ENV, "random"), (PIG, "mcts:simulations=5"), (PIG, batched(pick)), ("CartPole-v1", "random")],
)
def test_a_watcher_sees_every_move_of_the_games_of_compare(env, spec, at_once):
    rows = defaultdict(list)

    class Watching(GamesJob):
        def on_moves(self, moves):
            seen = moves.positions.states.observations(len(moves.seeds))
            ends = moves.terminations | moves.truncations
            assert moves.found.weights.sum(1) == pytest.approx(1)
            for seed, *row in zip(
                moves.seeds,
                moves.moves,
                seen,
                moves.found.actions,
                moves.rewards,
                ends,
                strict=True,
            ):
                rows[seed].append(row)

    job = Watching(EnvRecipe(env), {"it": spec}, max_moves=25, side_by_side=at_once)
    played = dict(job.play_all(("it", seed) for seed in range(5)))
    for game in compared(env, spec, games=5, max_moves=25).games:
        assert played[game.task].game.score == game.score
        real = gym.make(env)
        observation = real.reset(seed=game.seed)[0]
        assert [row[0] for row in rows[game.seed]] == list(range(game.moves))
        for move, seen, action, reward, is_last in rows[game.seed]:
            assert np.array_equal(seen, observation)
            observation, given, *_ = real.step(action)
            assert (reward, is_last) == (given, move == game.moves - 1)
