import json
import math
from collections import Counter

import numpy as np
import plain_2048
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import plyground
from plyground.core.states import Moves
from plyground.games.game2048 import Game2048

FAST = plyground.make_game("Game2048-v0", observation="exponents")
GENERAL = Game2048((4, 4), "exponents", "score", 0.1, None)

# Few distinct tiles make merges likely, and the top ones cross the bitboard's four bits.
exponent_boards = st.lists(
    st.sampled_from([0, 0, 1, 1, 2, 3, 14, 15, 15, 16, 17]), min_size=16, max_size=16
).map(lambda cells: np.array(cells, np.uint8).reshape(4, 4))


def test_every_vector_of_the_original_game(data):
    lines = (data / "2048-moves.jsonl").read_text().splitlines()
    assert len(lines) == 400
    for case in map(json.loads, lines):
        board = case["board"]
        game = plyground.make_game("Game2048-v0", size=(len(board), len(board[0])))
        state = game.from_tiles(board)
        for action, expected in enumerate(case["moves"]):
            afterstate, points = game.apply(state, action)
            assert (game.tiles(afterstate), points) == (expected["board"], expected["reward"])
            assert game.is_legal(state, action) == (expected["board"] != board)


@given(exponent_boards, st.floats(0, 1, exclude_max=True))
def test_both_engines_agree_with_plain_rules(exponents, uniform):
    board = np.where(exponents, 2 ** exponents.astype(int), 0).tolist()
    expected, spawned = plain_2048.moves(board), []
    for game in (FAST, GENERAL):
        state = game.from_observation(exponents)
        assert game.observation(state).tolist() == exponents.tolist()
        assert game.legal_actions(state) == list(expected)
        assert game.statistic(state) == np.max(board)
        moves = Moves(game, 5)
        listed = {
            moves.actions[row]: (game.tiles(moves.afterstates.get(row)), moves.points[row])
            for row in range(1, game.write_moves(state, moves, 1))
        }
        assert listed == expected
        for action, (after, points) in expected.items():
            afterstate, gained = game.apply(state, action)
            assert (game.tiles(afterstate), gained) == (after, points)
            outcomes = [(game.tiles(one), pytest.approx(p)) for one, p in game.outcomes(afterstate)]
            assert outcomes == list(plain_2048.spawns(after))
            spawned.append(game.tiles(game.sample(afterstate, uniform)))
    assert spawned[: len(expected)] == spawned[len(expected) :]


@given(st.integers(0, 15), st.integers(0, 17), st.sampled_from([(1, 2), (1, 17), (15, 16)]))
def test_a_full_board_is_over_unless_two_neighbours_match(cell, exponent, pair):
    exponents = np.array(pair, np.uint8)[np.indices((4, 4)).sum(axis=0) % 2]
    exponents.flat[cell] = exponent
    board = np.where(exponents, 2 ** exponents.astype(int), 0).tolist()
    is_over = FAST.to_move(FAST.from_observation(exponents)) == plyground.TERMINAL
    assert is_over == (not plain_2048.moves(board))


def test_spawns_are_uniform_after_merges_on_a_full_board():
    board = [[2, 2, 8, 8], [16, 32, 16, 32], [64, 64, 128, 256], [4, 8, 16, 32]]
    afterstate, _ = FAST.apply(FAST.from_tiles(board), 3)
    draws = np.random.default_rng(0).random(20_000).tolist()
    counts, outcomes = Counter(FAST.sample(afterstate, u) for u in draws), FAST.outcomes(afterstate)
    assert len(outcomes) == len(counts) == 6
    assert (
        chisquare([counts[s] for s, _ in outcomes], [20_000 * p for _, p in outcomes]).pvalue > 0.01
    )


@pytest.mark.parametrize(("four", "tile"), [(0, 2), (1, 4)])
def test_a_certain_spawn_has_no_impossible_outcomes(four, tile):
    game = plyground.make_game("Game2048-v0", four_probability=four)
    outcomes = game.outcomes(game.initial_state())
    assert [(game.statistic(state), p) for state, p in outcomes] == [(tile, 1 / 16)] * 16


@pytest.mark.parametrize("size", [2, (2, 5), 4, 5])
def test_the_score_follows_from_the_final_tiles(size):
    game = plyground.make_game("Game2048-v0", size=size)
    state, score, fours, rng = game.initial_state(), 0, 0, np.random.default_rng(1)
    while game.to_move(state) != plyground.TERMINAL:
        if game.to_move(state) == plyground.CHANCE:
            before, state = np.sum(game.tiles(state)), game.sample(state, rng.random())
            fours += np.sum(game.tiles(state)) - before == 4
        else:
            state, points = game.apply(state, game.random_action(state, rng.random()))
            score += points
    tiles = np.ravel(game.tiles(state))
    assert score == sum(tile * (math.log2(tile) - 1) for tile in tiles) - 4 * fours


def test_the_portable_instructions_give_the_same_games(python):
    specs = ["ntuple", "random", "expectimax:depth=2"]
    code = f"""
import plyground
result = plyground.compare("Game2048-v0", {specs}, games=2, workers=1)
print([result.scores(spec) for spec in {specs}])
"""
    result = plyground.compare("Game2048-v0", specs, games=2, workers=1)
    expected = [result.scores(spec) for spec in specs]
    assert python(code, NUMBA_CPU_NAME="generic").strip() == str(expected)
