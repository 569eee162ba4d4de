"""Episodes from given positions, and the afterstates of stored boards."""

import gymnasium as gym
import numpy as np
import pytest
import shaped_games
from shaped_games import ID, PLAIN_DICE

import plyground
from plyground import PlygroundError
from plyground.core.episodes import Episodes
from plyground.core.starts import Curriculum

pytestmark = pytest.mark.usefixtures(shaped_games.registered.__name__)
registered = shaped_games.registered

#: Two late boards, which random play soon loses.
LATE = np.array([np.arange(16).reshape(4, 4) % 13, np.arange(16).reshape(4, 4).T % 13], np.uint8)
OVER = (np.indices((4, 4)).sum(0) % 2 + 1)[None]


@pytest.mark.parametrize("count", [5, 130])
def test_automatic_resets_start_there_too_as_in_lone_envs(count):
    rules = {"starts": LATE, "start_probability": 0.3, "observation": "exponents"}
    rules["max_episode_steps"] = 3
    batch, draws, begun = gym.make_vec(ID, count, **rules), np.random.default_rng(0), []
    lone = gym.vector.SyncVectorEnv([lambda: gym.make(ID, **rules)] * count)
    assert np.array_equal(batch.reset(seed=1)[0], lone.reset(seed=1)[0])
    for step in range(1, 1 + 4 * 1000 // count):
        actions = draws.integers(4, size=count)
        boards, *_, info = batch.step(actions)
        assert np.array_equal(boards, lone.step(actions)[0])
        begun += list(boards[batch.episodes.steps == 0])
        assert not info["score"][batch.episodes.steps == 0].any(), step
    shares = [np.mean([np.array_equal(board, late) for board in begun]) for late in LATE]
    assert shares == pytest.approx([0.15, 0.15], abs=0.04)
    assert np.mean([np.count_nonzero(board) == 2 for board in begun]) == pytest.approx(
        1 - sum(shares)
    )


def test_a_probability_of_zero_keeps_the_seeded_episodes_and_options_win():
    never, always = gym.make(ID, starts=LATE, start_probability=0), gym.make(ID, starts=LATE[:1])
    assert np.array_equal(never.reset(seed=4)[0], gym.make(ID).reset(seed=4)[0])
    assert np.array_equal(always.reset(seed=4)[0].argmax(0), LATE[0])
    assert always.reset(options={"board": np.diag([2, 4, 0, 0])})[1]["max_tile"] == 4


def test_a_recording_gives_starts_and_the_caller_takes_the_seat_to_move(tmp_path):
    id, path = "ConnectFour-v0", tmp_path / "games.npz"
    recording = plyground.record(id, "random", games=3, out=path, env_kwargs={"opponent": "self"})
    known = {observation.tobytes() for observation in recording.observations}
    for starts in (recording, path, str(path), np.load(path)):
        env = gym.make(id, starts=starts)
        assert len(seen := {env.reset(seed=seed)[0].tobytes() for seed in range(30)}) > 10
        assert seen <= known
    with pytest.raises(PlygroundError, match="recording of ConnectFour"):
        gym.make(ID, starts=path)


def test_a_plain_game_takes_starts():
    assert gym.make(PLAIN_DICE, starts=[[4, 0]]).reset(seed=0)[0].tolist() == [4, 0]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"starts": np.concatenate([LATE, OVER])}, r"over in starts\[2\]"),
        ({"starts": LATE, "target_tile": 2048}, r"over in starts\[0\]"),
        ({"starts": 2 ** LATE.astype(int)}, r"starts\[0\] is no position.*exponents"),
        ({"starts": LATE + 0.5}, "no position"),
        ({"starts": LATE[0]}, "must be a batch"),
        ({"starts": LATE, "size": 3}, r"shape \(11, 3, 3\) or \(3, 3\)"),
        ({"starts": []}, "no position"),
        ({"starts": "missing.npz"}, "Cannot read"),
        ({"starts": LATE, "start_probability": 2}, "from 0 to 1"),
        ({"start_probability": 0.5}, "needs starts"),
        ({"starts": np.ones((2, 4), np.float32), "observation": "features"}, "no state can be"),
    ],
)
def test_a_bad_start_is_refused_with_its_cause(rules, cause):
    with pytest.raises(PlygroundError, match=cause):
        gym.make(ID, **rules)


def test_the_carousel_restarts_where_earlier_games_reached_each_tile():
    game, draws = plyground.make_game(ID, size=3), np.random.default_rng(0)
    games, rows = Episodes(game, 8, curriculum=Curriculum(restart_tiles=(16, 32))), np.arange(8)
    games.streams.counters[:] = rows
    games.restart_rows(rows)
    begun = []
    for _ in range(1500):
        games.step_rows(rows, draws.integers(4, size=8))
        for row in np.flatnonzero(games.steps == 0):
            begun.append(tile := game.statistic(games.states.get(row)))
            assert games.starts.is_whole[row] == (tile <= 4)
    shares = [np.isin(begun, tiles).mean() for tiles in ([2, 4], [16], [32])]
    assert shares == pytest.approx([1 / 3] * 3, abs=0.05)


@pytest.mark.parametrize(
    ("id", "rules"),
    [(ID, {"reward": "tidy", "size": 3}), ("ConnectFour-v0", {}), (PLAIN_DICE, {"reward": "mine"})],
)
def test_stored_boards_have_the_afterstates_that_their_env_gave(id, rules):
    envs, draws, stored, wanted = gym.make_vec(id, 4, **rules), np.random.default_rng(0), [], []
    observations, info = envs.reset(seed=0)
    for _ in range(60):
        stored.append(observations)
        wanted.append(envs.afterstates())
        mask = info["action_mask"]
        observations, *_, info = envs.step((mask * (1 + draws.random(mask.shape))).argmax(1))
    for boards in (np.concatenate(stored), np.concatenate(stored).astype(np.float32)):
        found = plyground.afterstates(envs, boards)
        for own, parts in zip(found, zip(*wanted, strict=True), strict=True):
            assert np.array_equal(own, np.concatenate(parts))
    assert not found.masks.any(1).all()
    assert not len(plyground.afterstates(envs, boards[:0]).rewards)


def test_a_game_keeps_an_argument_of_its_own_named_starts():
    class Count(plyground.Game):
        num_actions, observation_space = 1, gym.spaces.Discrete(9)

        def __init__(self, starts=1):
            self.starts = starts

        def initial_state(self):
            return self.starts

        def to_move(self, state):
            return 0 if state else plyground.TERMINAL

        def is_legal(self, state, action):
            return True

        def apply(self, state, action):
            return state - 1, 1

        def observe(self, state, out):
            out[...] = state

    plyground.register_game("CountFrom-v0", Count)
    arguments = {"games": 2, "workers": 1}
    by_id = plyground.compare("CountFrom-v0", ["random"], env_kwargs={"starts": 5}, **arguments)
    by_env = plyground.compare(gym.make("CountFrom-v0", starts=7), ["random"], **arguments)
    assert (by_id[0].mean, by_env[0].mean) == (5, 7)
