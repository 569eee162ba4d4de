import copy
import warnings

import gymnasium as gym
import numpy as np
import pytest
import tetris_reference as reference
from gymnasium.utils.env_checker import check_env

from plyground import CHANCE, TERMINAL, PlygroundError, make_game

# Boards of three words share their compiled code, so most tests keep to such sizes.
SMALL = {"width": 10, "height": 10}


def start(board=(), piece="I", lines=0, **arguments):
    env = gym.make("Tetris-v0", **SMALL | arguments).unwrapped
    env.reset(seed=0, options={"board": board, "piece": piece, "lines": lines})
    return env


def picture(env):
    rows = ("".join(".#"[x] for x in row) for row in env.game.cells(env.state).tolist())
    return [row for row in rows if "#" in row]


@pytest.mark.parametrize("piece", reference.SHAPES)
def test_every_rotation_and_column_of_every_piece(piece):
    expected = {}
    for rotation, shape in enumerate(reference.SHAPES[piece]):
        rows = shape.split("/")
        for left in range(11 - len(rows[0])):
            expected[10 * rotation + left] = [("." * left + row).ljust(10, ".") for row in rows]
    env = start(piece=piece)
    assert np.flatnonzero(env.action_masks()).tolist() == list(expected)
    for action, rows in expected.items():
        env.reset(options={"piece": piece})
        env.step(action)
        assert picture(env) == rows


@pytest.mark.parametrize(
    ("width", "height"), [(10, 10), (4, 18), (6, 20), (7, 15), (8, 17), (20, 5), (10, 20), (30, 6)]
)
def test_moves_and_features_agree_with_a_plain_grid(width, height):
    game = make_game("Tetris-v0", width=width, height=height)
    random, cleared, losses = np.random.default_rng(width), 0, 0
    for round in range(28):
        # Nearly full rows around a shaft, under rubble, so that lines clear at every height.
        tall, shaft = random.integers(height + 1) if round else height, random.integers(width)
        grid = np.zeros((height + 4, width), int)
        grid[:tall] = random.random((tall, width)) < random.choice([0.5, 1, 1], (tall, 1))
        grid[np.arange(tall), (shaft + (np.arange(tall) < tall - 4)) % width] = 0
        piece = "IOTSZJL"[round % 7]
        state = game.from_options({"board": grid[:height][::-1], "piece": piece})
        measured = game.action_features(state)
        for action in range(4 * width):
            expected = reference.place(grid.tolist(), piece, action)
            assert game.is_legal(state, action) == (expected is not None)
            if expected is None:
                assert np.isnan(measured[action]).all()
                continue
            after, cells, full = expected
            afterstate, points = game.apply(state, action)
            lost = any(map(any, after[height:]))
            assert game.to_move(afterstate) == (TERMINAL if lost else CHANCE)
            assert game.cells(afterstate)[::-1].tolist() == after[:height]
            assert points == game.statistic(afterstate) == len(full)
            landed = {(height - 1 - row, column) for row, column in cells}
            assert set(game.landing_cells(state, action)) == landed
            if not lost:
                named = dict(zip(game.feature_names, measured[action], strict=True))
                assert named == reference.features(*expected) | {"score": points}
            cleared, losses = cleared + len(full), losses + lost
    assert cleared
    assert losses


def test_rows_that_are_apart_clear_together_and_the_rest_fall_as_they_are():
    env = start(["##........", "#########.", "#.#######.", "#########."])
    _, reward, terminated, _, info = env.step(19)
    assert picture(env) == ["##.......#", "#.########"]
    assert (reward, terminated, info["lines"], info["score"]) == (2, False, 2, 2)


def test_a_piece_cannot_slide_under_an_overhang():
    env = start(["###.......", "#........."], "O")
    env.step(2)
    assert picture(env) == ["..##......", "..##......", "###.......", "#........."]


def test_the_game_ends_only_if_the_stack_is_too_high_after_clearing():
    board = ["..########", *["#########."] * 9]
    assert not start(board, "O").step(0)[2]
    env = start(board, "O")
    observation, _, terminated, _, info = env.step(1)
    assert terminated
    assert not info["action_mask"].any()
    assert env.game.to_move(env.game.from_observation(observation)) == TERMINAL
    assert not start(["#........."] * 6).step(10)[2]  # Exactly as high as the board.


@pytest.mark.parametrize(
    ("full", "lines", "points"),
    [
        (0, 0, 0),
        (1, 0, 80),
        (2, 19, 200),
        (3, 20, 900),
        (4, 199, 24_000),
        (4, 200, 25_200),
        (4, 5_000, 25_200),
    ],
)
def test_classic_scoring(full, lines, points):
    env = start([".#########"] * full, lines=lines, scoring="classic")
    rebuilt = env.game.from_observation(env.game.observation(env.state))
    assert env.game.apply(rebuilt, 10)[1] == env.step(10)[1] == points + 6


def test_canonical_states_keep_only_what_bears_on_future_points():
    def canonical(scoring, lines):
        game = make_game("Tetris-v0", scoring=scoring, **SMALL)
        before = game.from_options({"board": ["....######"], "piece": "I", "lines": lines})
        return game.canonical(game.apply(before, 0)[0])

    assert canonical("lines", 50) == make_game("Tetris-v0", **SMALL).initial_state()
    assert canonical("classic", 198) != canonical("classic", 199) == canonical("classic", 900)


def test_an_illegal_placement_changes_nothing():
    env = start(piece="O")
    before = env.state
    for action in (9, 10, 39):
        assert env.step(action)[1:4] == (0, False, False)
    assert env.state == before


def test_pieces_are_uniform():
    game = make_game("Tetris-v0", **SMALL)
    empty = game.initial_state()
    assert [(game.piece(s), p) for s, p in game.outcomes(empty)] == [(n, 1 / 7) for n in "IOTSZJL"]
    drawn = [game.piece(game.sample(empty, u)) for u in np.linspace(0, 1 - 2**-53, 70)]
    assert drawn == [name for name in "IOTSZJL" for _ in range(10)]


def test_a_seed_fixes_the_pieces_whatever_is_played_and_a_copy_replays_them():
    env = gym.make("Tetris-v0", **SMALL).unwrapped
    env.reset(seed=0)
    sequences = []
    for played, pick in ((copy.deepcopy(env), 0), (env, 4)):
        sequences.append("")
        for _ in range(3):
            sequences[-1] += played.game.piece(played.state)
            played.step(pick)
    assert sequences[0] == sequences[1]


@pytest.mark.parametrize("scoring", ["lines", "classic"])
def test_both_checkers_pass_without_a_warning(scoring):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    env = gym.make("Tetris-v0", scoring=scoring, **SMALL).unwrapped
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env)
        check_for_sb3(env)


def test_the_native_vector_env_gives_the_episodes_of_lone_envs():
    native, lone = (
        gym.make_vec("Tetris-v0", 3, mode, scoring="classic", **SMALL) for mode in (None, "sync")
    )
    np.testing.assert_equal(native.reset(seed=4), lone.reset(seed=4))
    endings = 0
    for actions in np.random.default_rng(0).integers(40, size=(100, 3)):
        step = native.step(actions)
        np.testing.assert_equal(step, lone.step(actions))
        for observation, mask in zip(step[0], step[4]["action_mask"], strict=True):
            state = native.game.from_observation(observation)
            np.testing.assert_equal(native.game.observation(state), observation)
            np.testing.assert_equal(native.game.action_mask(state), mask == 1)
        endings += step[2].sum()
    assert endings > 3


def test_rendering():
    env = start(["##.......#"], "T", 12, render_mode="ansi")
    lines = env.render().splitlines()
    assert (lines[0], lines[10]) == ("piece T, lines 12", "# # . . . . . . . #")
    assert start("\n".join(lines[1:11]), "t", 12).state == env.state
    env = start(render_mode="rgb_array")
    frames = [env.render()]
    while not env.step(0)[2]:
        frames.append(env.render())
    frames.append(env.render())
    assert {(frame.shape, frame.dtype.name) for frame in frames} == {((620, 404, 3), "uint8")}
    assert len({frame.tobytes() for frame in frames}) == len(frames)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"width": 3}, "width must be"),
        ({"width": 31}, "width must be"),
        ({"height": 65}, "height must be"),
        ({"scoring": "clasic"}, "Did you mean 'classic'"),
        ({"piece": "Q"}, "Unknown piece"),
        ({"lines": -1}, "lines must be"),
        ({"board": 7}, "board must be a list"),
        ({"board": ["#........."] * 11}, "11 rows"),
        ({"board": ["#.........", "#.."]}, "Row 2 of the board has 3 cells"),
        ({"board": [[0, 2] + [0] * 8]}, "Row 1 of the board has 2 in column 2"),
        ({"board": ["#" * 10]}, "Row 1 of the board is full"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(PlygroundError, match=message):
        start(**arguments)


@pytest.mark.parametrize("ones", [slice(100, 102), slice(90, 101)])
def test_impossible_observations_are_refused(ones):
    observation = np.zeros(108, np.int8)
    observation[ones] = 1
    with pytest.raises(PlygroundError, match=r"one piece|is full"):
        make_game("Tetris-v0", **SMALL).from_observation(observation)
