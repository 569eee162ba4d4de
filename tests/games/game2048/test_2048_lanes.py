"""2048 in the lanes of vectors, against the scalar engines."""

import copy
import hashlib
import inspect

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import plyground
from plyground import PlygroundError
from plyground.core.lanes import lane_rules
from plyground.games.game2048 import Bitboard2048


def compare_with_scalar(count, steps, board=None, **arguments):
    """Steps the same batch both ways. Returns how many episodes ended, and the largest tile."""
    ours, scalar = (gym.make_vec("Game2048-v0", count, **arguments) for _ in range(2))
    assert ours._lanes
    scalar._lanes, draws, ended, largest = None, np.random.default_rng(count), 0, 0
    for envs in (ours, scalar):
        info = envs.reset(seed=3, options=board and {"board": board})[1]
    for _ in range(steps):
        actions = (info["action_mask"] + 1.5 * draws.random((count, 4))).argmax(1)
        step = ours.step(actions)
        assert data_equivalence(step, scalar.step(actions), exact=True)
        info, ended = step[4], ended + (step[2] | step[3]).sum()
        largest = max(largest, info["max_tile"].max())
    for name in ("steps", "illegal_steps", "illegal_runs", "status"):
        assert (getattr(ours.episodes, name) == getattr(scalar.episodes, name)).all()
    assert (ours.episodes.states.words == scalar.episodes.states.words).all()
    return ended, largest


@pytest.mark.parametrize(
    ("count", "arguments"),
    [
        (128, {}),
        (129, {"observation": "exponents", "reward": "log_score", "four_probability": 1}),
        (191, {"reward": "survival", "four_probability": 0, "on_illegal": "terminate"}),
        (256, {"target_tile": 32, "max_illegal_moves": 1, "autoreset_mode": "SameStep"}),
        (131, {"max_episode_steps": 7, "max_illegal_moves": 2}),
        (134, {"size": 2}),
        (128, {"size": (5, 3), "reward": "log_score"}),
        (130, {"size": (2, 8), "target_tile": 64}),
        (128, {"size": (7, 4), "max_episode_steps": 120}),
        (129, {"size": 8, "max_episode_steps": 120}),
    ],
)
def test_episodes_are_the_same_bit_for_bit(count, arguments):
    assert compare_with_scalar(count, 150, **arguments)[0] > 20


@pytest.mark.parametrize("arguments", [{}, {"observation": "exponents", "reward": "log_score"}])
@pytest.mark.parametrize(
    ("top_row", "largest"),
    [
        ([32768, 32768, 65536, 0], 131072),
        ([32768, 16384, 16384, 0], 65536),
        ([131072, 0, 0, 65536], 131072),
    ],
)
def test_the_largest_tiles(top_row, largest, arguments):
    board = [top_row, [0, 512, 512, 2], [8, 8, 8, 8], [0, 0, 0, 0]]
    assert compare_with_scalar(141, 30, board, **arguments)[1] == largest


def test_a_large_board_makes_tiles_of_thirty_bits():
    board = [[2**29, 2**29, 2**28, 2**28, 0, 0], *[[0] * 6] * 5]
    assert compare_with_scalar(128, 10, board, size=6)[1] == 2**30


@pytest.mark.parametrize("board", [[[2, 4, 2, 4], [4, 2, 4, 2]] * 2, [[0] * 4] * 4])
def test_a_start_with_no_move_ends_at_the_first_step(board):
    assert compare_with_scalar(129, 3, board)[0] == 129


@pytest.mark.parametrize(("env", "action"), [(0, 4), (139, -1), (70, 256)])
def test_an_action_outside_the_space_changes_no_env(env, action):
    envs, actions = gym.make_vec("Game2048-v0", 140), np.ones(140, np.int64)
    envs.reset(seed=0)
    untouched = copy.deepcopy(envs)
    with pytest.raises(PlygroundError, match=f"env {env} got {action}"):
        envs.step(np.where(np.arange(140) == env, action, actions))
    assert data_equivalence(envs.step(actions), untouched.step(actions), exact=True)


@pytest.mark.parametrize("hold", [lambda array: array, lambda array: array[5:], memoryview])
def test_no_later_step_writes_into_what_a_caller_still_holds(hold):
    envs, draws = gym.make_vec("Game2048-v0", 128, max_episode_steps=3), np.random.default_rng(0)
    envs.reset(seed=0)
    for which in range(12):
        *arrays, info = envs.step(draws.integers(4, size=128))
        held = hold([*arrays, *info.values()][which % (4 + len(info))])
        del arrays, info
        expected = np.array(held)
        for _ in range(4):
            envs.step(draws.integers(4, size=128))
        assert np.array_equal(held, expected)


def test_what_a_caller_does_to_a_steps_arrays_spoils_no_later_step():
    ours, untouched = (gym.make_vec("Game2048-v0", 128) for _ in range(2))
    for envs in (ours, untouched):
        envs.reset(seed=0)
    for action in 2 * [0, 1, 2, 3]:
        actions = np.full(256, action)[::2]
        *arrays, info = step = ours.step(actions)
        assert data_equivalence(step, untouched.step(actions.astype(">i2")), exact=True)
        for array in (*arrays, *info.values()):
            array[...] = ~array.astype(bool)
            array.shape, array.flags.writeable = (1, -1), False
        del step, arrays, info, array


def test_a_subclass_may_change_the_rules_so_it_gets_no_lanes():
    variant = type("Variant", (Bitboard2048,), {})((4, 4), "onehot", "score", 0.1, None)
    assert lane_rules(plyground.make_game("Game2048-v0"))
    assert lane_rules(variant) is None


def play_large_tiles():
    envs = gym.make_vec("Game2048-v0", 141)
    board = [[32768, 32768, 65536, 0], [0, 512, 512, 2], [8, 8, 8, 8], [0, 0, 0, 0]]
    envs.reset(seed=0, options={"board": board})
    digest = hashlib.sha256()
    for actions in np.random.default_rng(0).integers(4, size=(120, 141)):
        *arrays, info = envs.step(actions)
        digest.update(b"".join(array.tobytes() for array in (*arrays, *info.values())))
    return digest.hexdigest()


def test_a_generic_processor_plays_the_same(python):
    code = f"""
import hashlib, gymnasium as gym, numpy as np, plyground
assert plyground.jit.vectors.LANES == 16
{inspect.getsource(play_large_tiles)}
print(play_large_tiles())
"""
    assert python(code, NUMBA_CPU_NAME="generic").strip() == play_large_tiles()
