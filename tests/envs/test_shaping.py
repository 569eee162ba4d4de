"""Users' rewards and observations, against a plain Python loop over the rules."""

import copy
import math
import pickle
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
import shaped_games
from gymnasium import spaces
from shaped_games import DICE, FINAL, ID, PLAIN_DICE, by_column, dice_reward, features, tidy

import plyground
from plyground import PlygroundError

pytestmark = pytest.mark.usefixtures(shaped_games.registered.__name__)
registered = shaped_games.registered


def legal_actions(info, draws):
    mask = info["action_mask"]
    return (mask * (1 + draws.random(mask.shape))).argmax(-1)


@pytest.mark.parametrize("name", ["tidy", "tidy_in_python"])
@pytest.mark.parametrize("rules", [{}, {"size": (2, 3), "max_episode_steps": 15}])
def test_an_env_pays_and_shows_what_the_functions_say(name, rules):
    shown = "features" if name == "tidy" else "features_in_python"
    shaped = gym.make(ID, reward=name, observation=shown, **rules)
    plain, draws, ends = gym.make(ID, observation="exponents", **rules), np.random.default_rng(0), 0
    for seed in range(6):
        seen, (board, _), is_over = shaped.reset(seed=seed)[0], plain.reset(seed=seed), False
        while not is_over:
            features(board.astype(int), wanted := np.zeros(4, np.float32))
            assert np.array_equal(seen, wanted)
            action, earned = int(draws.integers(4)), 0.0
            if plain.unwrapped.action_masks()[action]:
                after, points = plain.unwrapped.afterstate(action)
                earned = tidy(board.astype(int), action, after.astype(int), points)
            board, _, terminated, truncated, info = plain.step(action)
            seen, reward, *flags, own = shaped.step(action)
            assert reward == pytest.approx(earned + FINAL * terminated)
            assert (flags, own["score"]) == ([terminated, truncated], info["score"])
            is_over, ends = terminated or truncated, ends + terminated
    assert 0 < ends <= 6 - bool(rules)


def test_final_is_paid_at_a_goal_and_for_an_illegal_move_that_terminates():
    board = {"board": [[4, 4, 0, 0], *[[0] * 4] * 3]}
    env = gym.make_vec(ID, 1, reward="tidy", target_tile=8, on_illegal="terminate")
    env.reset(seed=0, options=board)
    foreseen = env.afterstates()
    assert foreseen.terminations[0, 3]
    assert env.step(np.array([3]))[1] == foreseen.rewards[0, 3] < FINAL / 2
    env.reset(seed=0, options=board)
    assert env.step(np.array([0]))[1] == FINAL


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_large_batch_plays_as_lone_envs_do(mode):
    rules = {"reward": "tidy", "observation": "features", "size": 3, "max_episode_steps": 40}
    batch, draws = gym.make_vec(ID, 130, autoreset_mode=mode, **rules), np.random.default_rng(0)
    lone = gym.vector.SyncVectorEnv([lambda: gym.make(ID, **rules)] * 130, autoreset_mode=mode)
    assert np.array_equal(batch.reset(seed=3)[0], lone.reset(seed=3)[0])
    for _ in range(60):
        actions = draws.integers(4, size=130)
        for own, wanted in zip(batch.step(actions)[:4], lone.step(actions)[:4], strict=True):
            assert np.array_equal(own, wanted)


def test_a_copy_of_a_shaped_env_replays():
    env = gym.make(ID, reward="tidy_in_python", observation="features")
    env.reset(seed=0)
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    for action in range(4):
        observation, reward = env.step(action)[:2]
        for seen, paid, *_ in (one.step(action) for one in copies):
            assert (seen.tolist(), paid) == (observation.tolist(), reward)


def test_an_opponents_reward_is_the_callers_loss():
    moves = []

    def opponent(observation, mask):
        moves.append(int(np.flatnonzero(mask)[len(moves) % mask.sum()]))
        return moves[-1]

    for make in (gym.make, lambda id, **rules: gym.make_vec(id, 1, **rules)):
        env, draws = (
            make("ConnectFour-v0", reward="column", opponent=opponent),
            np.random.default_rng(0),
        )
        for seed in range(6):
            info, is_over = env.reset(seed=seed)[1], False
            while not is_over:
                action, asked = legal_actions(info, draws), len(moves)
                _, reward, is_over, _, info = env.step(action)
                bonus = by_column(None, action, None, 0)
                bonus -= sum(by_column(None, reply, None, 0) for reply in moves[asked:])
                assert reward == pytest.approx(bonus + 2 * info["score"])


@pytest.mark.parametrize("id", [DICE, PLAIN_DICE])
def test_a_game_with_no_grid_gives_states_and_keeps_the_points_of_chance(id):
    env, draws = gym.make(id, reward="mine", observation="mine"), np.random.default_rng(0)
    game = env.unwrapped.game
    for seed in range(10):
        env.reset(seed=seed)
        score, is_over = 0, False
        while not is_over:
            before, action = env.unwrapped.state, int(draws.integers(2))
            after, points = game.apply(before, action)
            seen, reward, is_over, _, info = env.step(action)
            luck, score = info["score"] - score - points, info["score"]
            earned = dice_reward(before, action, after, points)
            assert reward == pytest.approx(earned + luck + FINAL * is_over)
            assert seen.tolist() == [2 * env.unwrapped.state[0], 7]


class Bag(NamedTuple):
    marbles: np.ndarray
    turns: int


class Marbles(plyground.Game, plyground.Compiled):
    num_actions = 2
    observation_space = spaces.Box(0, 9, (2,), np.int64)

    def initial_state(self):
        return Bag(np.zeros(2, np.int64), 0)

    def to_move(self, state):
        return 0 if state.turns < 3 else plyground.TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        marbles = state.marbles.copy()
        marbles[action] += 1
        return Bag(marbles, state.turns + 1), 1.0

    def observe(self, state, out):
        out[:] = state.marbles


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_compiled_function_reads_named_tuples_of_arrays():
    plyground.register_game("ShapedMarbles-v0", Marbles)
    plyground.register_reward(
        "ShapedMarbles-v0", "r", lambda old, _, new, p: new.marbles[1] - old.turns / 2
    )
    env = gym.make("ShapedMarbles-v0", reward="r")
    env.reset(seed=0)
    assert [env.step(action)[1] for action in (1, 0, 1)] == [1, 0.5, 1]


def test_a_function_that_cannot_compile_runs_as_python_and_says_what_that_costs():
    table = {action: 10.0 * action for action in range(4)}
    plyground.register_reward(ID, "looked_up", lambda before, action, after, points: table[action])
    with pytest.warns(UserWarning, match="(?s)cannot be compiled.*times slower"):
        env = gym.make(ID, reward="Looked_Up")
    action = int(env.reset(seed=0)[1]["action_mask"].nonzero()[0][-1])
    assert env.step(action)[1] == 10 * action


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda before, action, after, points: after[15], r"IndexError(?s:.*)shape \(4, 4\)"),
        (lambda before, action, after, points: after, "one number"),
        (lambda before, action, after, points: None, "one number"),
        (lambda before, action, after, points: math.nan, "NaN"),
        (lambda before, after: 0, r"function of \(before, action, after, points\)"),
    ],
)
def test_a_bad_reward_is_refused_with_its_cause(function, cause):
    with pytest.raises(PlygroundError, match=cause):  # noqa: PT012
        plyground.register_reward(ID, name := f"bad{id(function)}", function)
        gym.make(ID, reward=name)


def test_a_reward_that_goes_bad_late_raises():
    plyground.register_reward(ID, "late", lambda b, a, after, p: math.inf if after[0, 0] > 9 else p)
    env = gym.make(ID, reward="late")
    env.reset(options={"board": [[0, 1024, 0, 0], *[[0] * 4] * 3]})
    with pytest.raises(PlygroundError, match="late returned NaN or infinity"):
        env.step(3)


def test_bad_observations_and_names_are_refused():
    box = spaces.Box(0, 1, (4, 4), np.float32)
    plyground.register_observation(ID, "returned", box, lambda cells, out: cells / 20)
    plyground.register_observation(ID, "large", box, lambda cells, out: out.fill(2))
    plyground.register_reward("ConnectFour-v0", "ends", by_column, final=1)
    for id, rules, cause in [
        (ID, {"observation": "returned"}, "must write into"),
        (ID, {"observation": "large"}, "within its space"),
        (ID, {"reward": "tidey"}, "register_reward.*tidy"),
        ("Tetris-v0", {"observation": "features"}, "register_observation"),
        ("ConnectFour-v0", {"reward": "ends"}, "no ending can pay everyone"),
    ]:
        with pytest.raises(PlygroundError, match=cause):
            gym.make(id, **rules)
    for name in ("TIDY", "log_score"):
        with pytest.raises(PlygroundError, match="taken"):
            plyground.register_reward(ID, name, tidy)
    with pytest.raises(PlygroundError, match="taken"):
        plyground.register_observation(ID, "onehot", box, features)


@pytest.mark.parametrize(("size", "planes"), [(4, 20), (4, 6), (3, 20), (5, 6)])
def test_the_number_of_planes_can_be_fixed(size, planes):
    fixed, draws = gym.make_vec(ID, 128, size=size, planes=planes), np.random.default_rng(0)
    plain = gym.make_vec(ID, 128, size=size, observation="exponents")
    fixed.reset(seed=0)
    info = plain.reset(seed=0)[1]
    for _ in range(60):
        actions = legal_actions(info, draws)
        seen, (boards, *_, info) = fixed.step(actions)[0], plain.step(actions)
        assert np.array_equal(
            seen, boards.clip(0, planes - 1)[:, None] == np.arange(planes)[:, None, None]
        )
    if planes == 6:
        with pytest.raises(PlygroundError, match="more planes"):
            plyground.afterstates(fixed, seen)
    else:
        assert np.array_equal(plyground.afterstates(fixed, seen)[0], fixed.afterstates()[0])
