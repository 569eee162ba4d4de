import copy
import math
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

from plyground import PlygroundError

ENV = "Game2048-v0"
EMPTY = [0, 0, 0, 0]
LEFT_IS_BLOCKED = [[2, 4, 0, 0], EMPTY, EMPTY, EMPTY]


def start(board, **kwargs):
    env = gym.make(ENV, observation="exponents", **kwargs)
    return env, *env.reset(seed=0, options={"board": board})


def test_both_checkers_pass_without_a_warning():
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(ENV).unwrapped, skip_render_check=True)
        check_for_sb3(gym.make(ENV))
    assert gym.make(ENV).observation_space == gym.spaces.MultiBinary((18, 4, 4))


def test_importing_is_light_and_optional(python):
    code = """
import sys, gymnasium
gymnasium.make("plyground:Game2048-v0").reset()
print(sorted({"torch", "matplotlib", "pygame"} & sys.modules.keys()))
"""
    assert python(code).strip() == "[]"


@pytest.mark.parametrize("seed", [0, 7])
def test_a_seed_fixes_the_whole_episode(seed):
    def episode():
        env = gym.make(ENV)
        return [env.reset(seed=seed), *(env.step(move % 4) for move in range(60)), env.reset()]

    first = episode()
    assert data_equivalence(first, episode(), exact=True)
    assert first[0][0][1:].sum() == 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_replays_exactly_and_alone(clone):
    env = gym.make(ENV)
    env.reset(seed=3)
    env.step(1)
    twins = [clone(env), clone(env)]
    futures = [[one.step(move % 4) for move in range(40)] for one in (env, *twins)]
    assert data_equivalence(futures[0], futures[1], exact=True)
    assert data_equivalence(futures[0], futures[2], exact=True)


def test_an_illegal_move_changes_nothing_until_it_truncates():
    env, before, info = start(LEFT_IS_BLOCKED, max_illegal_moves=3, reward="survival")
    assert info["action_mask"].tolist() == env.unwrapped.action_masks().tolist() == [0, 1, 1, 0]
    assert (info["action_mask"].dtype, env.unwrapped.action_masks().dtype) == (np.int8, np.bool_)
    steps = [env.step(3) for _ in range(3)]
    assert all((step[0] == before).all() for step in steps)
    assert [step[1:4] for step in steps] == [(0, False, False)] * 2 + [(0, False, True)]


def test_the_other_answers_to_an_illegal_move():
    assert start(LEFT_IS_BLOCKED, on_illegal="terminate")[0].step(3)[2] is True
    with pytest.raises(ValueError, match="Action 3 is illegal"):
        start(LEFT_IS_BLOCKED, on_illegal="raise")[0].step(3)


@pytest.mark.parametrize(
    ("reward", "expected"), [("score", 24), ("log_score", math.log2(25)), ("survival", 1)]
)
def test_rewards_leave_the_score_alone(reward, expected):
    env, _, _ = start([[4, 4, 8, 8], EMPTY, EMPTY, EMPTY], reward=reward)
    _, got, _, _, info = env.step(np.array(3))
    assert (type(got), got, info["score"], info["max_tile"]) == (float, expected, 24, 16)


@pytest.mark.parametrize("tile", [32768, 65536])
def test_the_largest_tiles_merge(tile):
    env = gym.make(ENV, target_tile=2 * tile)
    env.reset(options={"board": [[tile, tile, 0, 0], EMPTY, EMPTY, EMPTY]})
    observation, reward, terminated, _, info = env.step(3)
    assert (reward, info["max_tile"], terminated) == (2 * tile, 2 * tile, True)
    assert observation[tile.bit_length(), 0, 0] == 1
    assert observation in env.observation_space


def test_the_game_ends_after_the_spawn():
    env, _, _ = start([[8, 16], [0, 32]], size=2)
    _, _, terminated, _, info = env.step(3)
    assert terminated
    assert not info["action_mask"].any()


def test_afterstates_and_outcomes_are_public():
    env, _, _ = start([[2, 2], [4, 8]], size=2)
    afterstate, points = env.unwrapped.afterstate(3)
    assert (afterstate.tolist(), points) == ([[2, 0], [2, 3]], 4)
    outcomes = [(one[0, 1], chance) for one, chance in env.unwrapped.chance_outcomes(3)]
    assert outcomes == [(1, 0.9), (2, 0.1)]


@pytest.mark.parametrize("action", [4, -1, 1.5, "up", None, [1, 2], 2**70])
def test_an_action_outside_the_space_is_refused(action):
    with pytest.raises(ValueError, match="whole number from 0 to 3"):
        start(LEFT_IS_BLOCKED)[0].step(action)


@pytest.mark.parametrize(
    ("board", "message"),
    [
        ([[3, 0], [0, 0]], "row 1, column 1 must be a power of two"),
        ([[2, 0], [0, -2]], "row 2, column 2"),
        ([[2, 0], [0]], "Row 2 has 1 cells"),
        ([[2, 0]], "has 1 rows"),
        ([[32, 32], [0, 0]], "below 64"),
        ([[float("nan"), 0], [0, 0]], "row 1, column 1"),
        (7, "rows of tile values"),
    ],
)
def test_bad_boards_are_refused(board, message):
    with pytest.raises(PlygroundError, match=message):
        start(board, size=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 9}, "from 2 to 8"),
        ({"observation": "one-hot"}, "Did you mean 'onehot'"),
        ({"four_probability": 2}, "four_probability"),
        ({"target_tile": 1000}, "power of two"),
        ({"sise": 3}, "Did you mean 'size'"),
        ({"opponent": "random"}, "one player"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(PlygroundError, match=message):
        gym.make(ENV, **arguments)


def test_rendering():
    assert start([[2, 0], [0, 16]], size=2, render_mode="ansi")[0].render().split()[:4] == [
        *("2", ".", ".", "16")
    ]
    frame = start(LEFT_IS_BLOCKED, render_mode="rgb_array")[0].render()
    assert (frame.dtype, frame.shape[2]) == (np.uint8, 3)
    assert len(np.unique(frame.reshape(-1, 3), axis=0)) > 4


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize(
    "kwargs",
    [{"target_tile": 32}, {"size": (2, 3), "max_illegal_moves": 2, "max_episode_steps": 20}],
)
def test_the_native_vector_env_equals_sync_vector_env(mode, kwargs):
    native = gym.make_vec(ENV, 5, autoreset_mode=mode, **kwargs)
    sync = gym.make_vec(ENV, 5, "sync", vector_kwargs={"autoreset_mode": mode}, **kwargs)
    assert native.metadata["autoreset_mode"] == mode
    assert data_equivalence(native.reset(seed=0), sync.reset(seed=0), exact=True)
    episodes = 0
    for actions in np.random.default_rng(0).integers(4, size=(200, 5)):
        ours, theirs = native.step(actions), sync.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        ended = ours[2] | ours[3]
        episodes += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            resets = [envs.reset(options={"reset_mask": ended}) for envs in (native, sync)]
            assert data_equivalence(*resets, exact=True)
    assert episodes > 10


@pytest.mark.parametrize("actions", [[0], [0, 4], [0, -1], [0.0, 1.0], [[0, 1]]])
def test_the_vector_env_refuses_bad_actions(actions):
    envs = gym.make_vec(ENV, 2)
    envs.reset()
    with pytest.raises(ValueError, match="whole number"):
        envs.step(actions)
