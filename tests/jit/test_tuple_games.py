"""Games over plain tuples play the same compiled and interpreted."""

import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from tuple_games import InARow, Sowing, compiled

import plyground
from plyground import PlygroundError
from plyground.core.sketch import BOARD
from plyground.envs.registry import GAMES

IDS = "Fibonacci-v0", "FastFibonacci-v0"


@pytest.mark.parametrize("game", [InARow, Sowing])
def test_every_rule_agrees_with_its_python(game):
    assert plyground.check_game(compiled(game), games=1, max_moves=20) is None


def test_a_state_of_another_length_is_never_stored():
    class Shrinking(Sowing, plyground.Compiled):
        def apply(self, state, action):
            return (state[0][action:], 0, False), 0

    state = (1, 1, 1), 3, False
    assert Shrinking().apply(state, 0) == (((1, 1, 1), 0, 0), 0)
    with pytest.raises(PlygroundError, match="all states have one shape"):
        Shrinking().apply(state, 1)


@pytest.fixture(scope="module")
def fibonacci():
    yield runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fibonacci_tiles.py"))
    for id in IDS:
        del GAMES[id], gym.registry[id]


def test_the_example_merges_neighbours_in_the_sequence(fibonacci):
    ranks = {tile: rank for rank, tile in enumerate(fibonacci["TILES"])}
    before = [1, 1, 2, 0, 3, 0, 5, 8, 2, 2, 5, 5, 1, 2, 1, 2]
    after = [2, 2, 0, 0, 8, 8, 0, 0, 2, 2, 5, 5, 3, 3, 0, 0]
    for game in map(plyground.make_game, IDS):
        (cells, _), points = game.apply((tuple(map(ranks.get, before)), 0), 3)
        assert (cells, points) == (tuple(map(ranks.get, after)), 2 + 8 + 3 + 3)


def episode(id, seed):
    env, seen, is_over = gym.make(id), [], False
    _, info = env.reset(seed=seed)
    while not is_over:
        legal = np.flatnonzero(info["action_mask"])
        observation, reward, is_over, _, info = env.step(legal[len(seen) % len(legal)])
        seen.append((observation.tolist(), reward, info["max_tile"]))
    return seen


def test_the_example_plays_the_same_games_both_ways(fibonacci):
    for seed in range(3):
        slow, fast = (episode(id, seed) for id in IDS)
        assert len(slow) > 50
        assert slow == fast


def test_watch_draws_the_examples_board(fibonacci, cli, tmp_path):
    finished = cli("watch", IDS[0], "random", "--max-moves", 3, "--out", tmp_path / "game.gif")
    assert finished.status == 0, finished.err
    with Image.open(tmp_path / "game.gif") as picture:
        colours = {colour for _, colour in picture.convert("RGB").getcolors(1 << 16)}
    assert tuple(bytes.fromhex(BOARD[1:])) in colours
