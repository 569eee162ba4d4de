import functools
import json
import pickle
import random
import shutil
import tracemalloc
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest

import plyground
from plyground import PlygroundError, record
from plyground.evaluate.recording import job as recording_job
from plyground.evaluate.recording import rows as recording_rows

EVERY_ROW = {"observations", "masks", "actions", "rewards", "terminations", "truncations"}
EVERY_ROW |= {"episodes", "players"}
SEARCH = "mcts:simulations=4,temperature=1"


def last_legal(observation, mask):
    return int(np.flatnonzero(mask)[-1])


@plyground.batched
def first_legal(observations, masks):
    return masks.argmax(1)


def drawn_globally(observation, mask):
    return random.choice(np.flatnonzero(mask))


def doubled(env):
    space = gym.spaces.Box(-2, 2, (3, 3), np.float32)
    env = gym.wrappers.TransformObservation(env, lambda board: 2 * board, space)
    return gym.wrappers.TransformReward(env, lambda reward: 10 * reward)


def flipped(env):
    return gym.wrappers.TransformAction(env, lambda action: 8 - action, gym.spaces.Discrete(9))


def as_tuple(observation):
    return (
        observation.tolist() if getattr(observation, "dtype", np.dtype(int)).names else observation
    )


def check_replay(data, env):
    """A user's own loop, given the seeds and the actions, sees every row."""
    for episode, seed in enumerate(data.games["seeds"].tolist()):
        observation, _ = env.reset(seed=seed)
        for row in np.flatnonzero(data.episodes == episode):
            np.testing.assert_array_equal(as_tuple(data.observations[row]), observation)
            if state := getattr(env.unwrapped, "episodes", None):
                assert data.players[row] == state.seats[0]
            observation, *step, _ = env.step(data.actions[row])
            assert step == [data[name][row] for name in ("rewards", "terminations", "truncations")]
        assert any(step[1:])
        final = data.games["final_observations"][episode]
        np.testing.assert_array_equal(as_tuple(final), observation)


@pytest.mark.parametrize(
    ("id", "wrap", "policy"),
    [
        ("Bets-v0", None, "random"),
        ("Bets-v0", None, drawn_globally),
        ("Bets-v0", None, plyground.batched(lambda _, masks: np.random.choice(2, len(masks)))),  # noqa: NPY002
        ("Stairs-v0", None, "expectimax"),
        ("Pig-v0", None, first_legal),
        ("Pig-v0", None, SEARCH),
        ("Pig-v0", lambda env: gym.wrappers.TimeLimit(env, 2), "random"),
        ("TicTacToe-v0", None, "alphabeta:depth=2,value=centre"),
        ("TicTacToe-v0", doubled, first_legal),
        ("TicTacToe-v0", doubled, SEARCH),
        ("TicTacToe-v0", flipped, last_legal),
        ("FrozenLake-v1", None, "random"),
        ("Blackjack-v1", None, f"{SEARCH},clairvoyant=true"),
    ],
)
def test_its_games_are_those_of_compare(id, wrap, policy):
    def make():
        return wrap(gym.make(id)) if wrap else gym.make(id)

    env = make() if wrap else id
    data = record(env, policy, games=7, seed=5, side_by_side=3, keep_repeats=True)
    games = plyground.compare(env, [policy], games=7, seed=5, workers=1, side_by_side=1).games
    assert data.games["scores"].tolist() == [game.score for game in games if game.moves]
    assert np.bincount(data.episodes).tolist() == [game.moves for game in games if game.moves]
    assert set(data) - {"weights", "root_values"} == EVERY_ROW
    assert ("weights" in data) == (isinstance(policy, str) and policy != "random")
    assert data.masks[np.arange(len(data.actions)), data.actions].all()
    check_replay(data, make())


@pytest.mark.parametrize("policy", ["random", first_legal, SEARCH])
def test_in_self_play_rows_are_those_of_the_vector_env_and_the_policys_analysis(policy):
    data = record("Pig-v0", policy, games=4, seed=2, env_kwargs={"opponent": "self", "goal": 20})
    env, row = gym.make_vec("Pig-v0", 1, opponent="self", goal=20), 0
    player = plyground.make_policy(policy, env)
    for seed in range(2, 6):
        (observations, info), is_over = env.reset(seed=seed), False
        player.seed(seed)
        while not is_over:
            found = player.analyze_batch(observations)
            expected = {"observations": observations, "actions": found.actions}
            expected |= {"players": info["player"], "masks": info["action_mask"]}
            if policy == SEARCH:
                expected |= {"weights": found.weights, "root_values": found.root_values}
            observations, expected["rewards"], (is_over,), _, info = env.step(found.actions)
            for name, value in expected.items():
                np.testing.assert_allclose(data[name][row], value[0], 1e-6, err_msg=name)
            row += 1
    assert (row, set(data.players)) == (len(data.actions), {0, 1})
    assert data.games["scores"].tolist() == (1 - 2 * data.players[data.terminations]).tolist()


def test_a_forfeit_in_self_play_is_the_other_players_win():
    rules = {"opponent": "self", "on_illegal": "terminate"}
    data = record("TicTacToe-v0", lambda *_: 4, games=1, env_kwargs=rules)
    assert (data.players.tolist(), data.games["scores"].tolist()) == ([0, 1], [1])


def test_a_batch_that_raises_leaves_no_row_twice_and_a_failed_game_none(tmp_path, monkeypatch):
    @plyground.batched
    def fragile(observations, masks):
        assert not (observations[:, 2] == 5).any(), "five"
        return masks.argmax(1)

    monkeypatch.setattr(recording_rows, "BUFFER_BYTES", 300)
    with pytest.raises(plyground.PolicyFailed, match="five") as stop:
        record("Pig-v0", fragile, games=20, out=tmp_path / "games.npz")
    data = stop.value.result
    kept = {*data.games["seeds"].tolist(), *data.about["failed_seeds"]}
    assert len(kept) == data.about["games"] + len(data.failures)
    assert data.about["notes"][0].startswith(f"{20 - len(kept)} game(s) ended before")
    check_replay(data, gym.make("Pig-v0"))


def test_the_command_saves_what_the_function_returns_and_replaces_nothing_unasked(cli, tmp_path):
    path = tmp_path / "new" / "games.npz"
    command = "record", "Bets-v0", SEARCH, "--games", 5, "--seed", 1, "--out", path, "--workers", 1
    about = json.loads(cli(*command, "--json").out)
    data = pickle.loads(pickle.dumps(record("Bets-v0", SEARCH, games=5, seed=1)))
    with np.load(path, allow_pickle=False) as stored:
        np.testing.assert_equal({name: stored[name] for name in data}, dict(data))
        assert json.loads(stored["about"].item()) == about == data.about
    assert (about["format"], about["policy"], about["moves"]) == (1, SEARCH, len(data.actions))
    before = path.read_bytes()
    assert "--force" in cli(*command, "--games", 2).err
    with pytest.raises(plyground.PolicyFailed):
        record("Bets-v0", lambda *_: 1 / 0, games=2, out=path, force=True)
    assert path.read_bytes() == before
    assert "of 2 game(s)" in cli(*command, "--games", 2, "--force").out
    assert list(path.parent.iterdir()) == [path]


def test_the_first_format_is_what_is_still_written(data, tmp_path):
    record("Stairs-v0", "expectimax", games=2, keep_repeats=True, out=tmp_path / "now.npz")
    with np.load(data / "formats" / "recording-1.npz") as old, np.load(tmp_path / "now.npz") as now:
        for name in set(old) - {"about"}:
            np.testing.assert_array_equal(now[name], old[name], strict=True)
        assert json.loads(old["about"].item()).keys() <= json.loads(now["about"].item()).keys()


class Endless(gym.Env):
    """It writes each observation of 10 kB over the one before."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, kind=np.uint8):
        self.shown = {"steps": np.zeros((100, 100), kind), "last": 0}
        steps = gym.spaces.Box(0, 255, (100, 100), np.uint8)
        self.observation_space = gym.spaces.Dict(steps=steps, last=self.action_space)

    def reset(self, *, seed=None, options=None):
        self.shown["steps"][:] = self.shown["last"] = 0
        return self.shown, {}

    def step(self, action):
        self.shown["steps"][0, action] += 1
        self.shown["last"] = action
        return self.shown, 1.0, False, False, {}


def test_memory_stays_bounded_in_long_games(tmp_path, monkeypatch):
    monkeypatch.setattr(recording_rows, "BUFFER_BYTES", 100_000)
    run = functools.partial(record, Endless(), "random", games=4, force=True)
    run(max_moves=2, out=tmp_path / "long.npz")
    tracemalloc.start()
    data = run(max_moves=250, out=tmp_path / "long.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.observations.nbytes / 5
    assert data.observations["steps"].sum((1, 2)).tolist() == [*range(250)] * 4
    assert data.truncations.tolist() == [*[False] * 249, True] * 4


def test_what_will_not_fit_is_refused_early_with_its_size(tmp_path, monkeypatch):
    moves = []

    def counted(observation, mask):
        moves.append(0)
        return 0

    with pytest.raises(PlygroundError, match=r"needs [\d,.]+ GB or more of memory"):
        record("Bets-v0", counted, games=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
    with pytest.raises(PlygroundError, match=r"0.10 GB or more of disk.*0.10 GB is available"):
        record(Endless(), counted, games=1_000, out=tmp_path / "endless.npz")
    monkeypatch.setattr(recording_job, "available_memory", lambda: 10**7)
    with pytest.raises(PlygroundError, match=r"of memory.*`out`"):
        record(Endless(), "random", games=100)
    assert len(moves) < 50
    assert not list(tmp_path.iterdir())


def test_bad_requests_name_the_cause(tmp_path):
    halves, wordy = gym.make("Stairs-v0"), Endless()
    halves = gym.wrappers.TransformObservation(halves, lambda step: step / 2, None)
    wordy.observation_space = gym.spaces.Text(5)
    for env, options, message in [
        ("Bets-v0", {"out": tmp_path / "model.safetensors"}, "ends in .npz"),
        ("Bets-v0", {"out": tmp_path / "a.npz", "minari": "a-v0"}, "Choose one"),
        ("Bets-v0", {"env_kwargs": {"opponent": "self"}}, "one player"),
        ("Pig-v0", {"env_kwargs": {"opponent": "self", "seat": 1}}, "no seat"),
        (halves, {}, "cannot hold the float64"),
        (wordy, {}, "fixed shape"),
    ]:
        with pytest.raises(PlygroundError, match=message):
            record(env, "random", **options)


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return pytest.importorskip("minari")


@pytest.mark.parametrize(
    ("id", "arguments"),
    [
        ("Pig-v0", {"goal": 12, "opponent": "greedy", "seat": 0, "max_episode_steps": 5}),
        ("Blackjack-v1", {}),
    ],
)
def test_minari_loads_a_dataset_whose_actions_give_its_rewards(minari, monkeypatch, id, arguments):
    monkeypatch.setattr(recording_rows, "BUFFER_BYTES", 200)  # So that games come in several parts.
    spec = f"{SEARCH},clairvoyant=true"
    made = record(id, spec, games=5, seed=3, env_kwargs=arguments, minari="own/search-v0")
    dataset = minari.load_dataset("own/search-v0")
    env, facts = dataset.recover_environment(), dataset.storage.get_episode_metadata(range(5))
    for episode, own in zip(dataset.iterate_episodes(), facts, strict=True):
        seen = [env.reset(seed=own["seed"])[0]]
        for move, action in enumerate(episode.actions):
            observation, *step, _ = env.step(action)
            ends = episode.terminations[move], episode.truncations[move]
            assert step == [episode.rewards[move], *ends]
            seen.append(observation)
        is_tuple = isinstance(episode.observations, tuple)
        np.testing.assert_array_equal(
            episode.observations, np.transpose(seen) if is_tuple else seen
        )
        assert {len(column) for column in episode.infos.values()} == {own["total_steps"] + 1}
    assert dataset.total_steps == made.about["moves"]
    assert minari.list_local_datasets()["own/search-v0"]["plyground"] == made.about


def test_a_minari_dataset_is_replaced_only_when_asked(minari, tmp_path):
    run = functools.partial(record, "Pig-v0", "random", minari="pig-v0")
    run(games=1)
    with pytest.raises(PlygroundError, match="exists"):
        run(games=2)
    with pytest.warns(UserWarning, match="recover"):
        run(games=3, force=True, env_kwargs={"opponent": "self"})
    assert minari.load_dataset("pig-v0").total_episodes == 3
    assert [path.name for path in tmp_path.iterdir()] == ["pig-v0"]
    (tmp_path / "notes-v0").mkdir()
    for id, message in ("notes-v0", "no dataset"), ("../pig-v0", "is like"), ("pig", "version"):
        with pytest.raises(PlygroundError, match=message):
            run(minari=id, force=True)
