import numpy as np
import pytest

from plyground import CHANCE, compare, make_game, make_policy
from plyground.games.tetris.heuristics import named_weights

SMALL = {"width": 10, "height": 10}


def features(board, piece, action):
    game = make_game("Tetris-v0", width=len(board[0]), height=18, scoring="classic")
    state = game.from_options({"board": board, "piece": piece})
    return game.features(game.apply(state, action)[0])


def test_features_of_a_board_with_holes():
    # The O lands on the two right columns, on row 1:
    #   #.....
    #   ##..##
    #   .#.###
    #   ##.#.#
    assert features(["#.....", "##....", ".#.#..", "##.#.#"], "O", 4) == {
        "landing_height": 1.5,
        "lines": 0,
        "eroded_cells": 0,
        "score": 18 - 3,
        "row_transitions": 4 + 4 + 2 + 2 + 14 * 2,
        "column_transitions": 3 + 1 + 1 + 1 + 3 + 1,
        "holes": 2,
        "rows_with_holes": 2,
        "hole_depth": 2 + 2,
        "wells": 1 + (1 + 2) + 1,
        "deep_wells": 1 + (1 + 2) + 1,
        "diversity": 4,  # The steps are -1, -3, 2, 1 and 0.
        "height": 4 * 1 + 4 * 2 + 4 * 3 + 1 * 4,
        "column_heights": 4 + 3 + 0 + 2 + 3 + 3,
        "max_height": 4,
        "bumpiness": 1 + 3 + 2 + 1 + 0,
    }


def test_features_are_read_after_clearing():
    # The upright I fills the last column, and two rows go:
    #   .....#
    #   #.####
    assert features(["#####.", "#.###.", "#####."], "I", 6 + 5) == {
        "landing_height": 1.5,
        "lines": 2,
        "eroded_cells": 2 * 2,
        "score": 18 - 4 + 100 * 2,
        "row_transitions": 18 * 2,
        "column_transitions": 6,
        "holes": 0,
        "rows_with_holes": 0,
        "hole_depth": 0,
        "wells": 1,
        "deep_wells": 1,
        "diversity": 3,
        "height": 5 * 1 + 1 * 2,
        "column_heights": 6,
        "max_height": 2,
        "bumpiness": 3,
    }


def test_the_two_kinds_of_well_differ_where_a_shaft_widens():
    # Only the top cell of the shaft has both sides filled, and three empty cells are in it:
    #   #.##..
    #   #..###
    #   #..###
    measured = features(["#.##..", "#..#..", "#..#.."], "O", 4)
    assert (measured["wells"], measured["deep_wells"]) == (3, 1 + 2 + 3)


def test_a_bot_is_its_weights_on_the_features_and_losing_ranks_last():
    game = make_game("Tetris-v0", **SMALL)
    state = game.from_options({"board": ["..#.......", *["#.#.###.##"] * 7], "piece": "J"})
    table = game.action_features(state)
    for name, weights in named_weights(game.width).items():
        expected = table @ [weights.get(feature, 0) for feature in game.feature_names]
        values = make_policy(f"greedy:value={name}", game).analyze_state(state).values
        live = [a for a in values if game.to_move(game.apply(state, a)[0]) == CHANCE]
        assert [values[action] for action in live] == pytest.approx(expected[live])
        assert max(values[a] for a in values.keys() - live) < min(values[a] for a in live)


def test_the_published_bots_clear_about_their_published_lines():
    specs = ["greedy:value=bcts", "greedy:value=dt10"]
    result = compare("Tetris-v0", specs, games=60, env_kwargs=SMALL, workers=1)
    for summary, published in zip(result.policies, (3_800, 5_000), strict=True):
        assert summary.compiled
        assert summary.mean == pytest.approx(published, rel=0.4)  # Three standard errors.


def test_the_simple_bots_rank_as_expected():
    names = ["average_height", "aggregate_height", "-1*height+2*lines-5*holes"]
    specs = ["random", *(f"greedy:value={name}" for name in names)]
    result = compare("Tetris-v0", specs, games=200, env_kwargs=SMALL, workers=1)
    assert (np.diff([summary.mean for summary in result.policies]) > 0).all()


@pytest.mark.parametrize(
    "spec",
    [
        "greedy",
        "expectimax:depth=2,value=bcts_board",
        "montecarlo:horizon=1,value=bcts_board,rollout=greedy",
    ],
)
def test_planners_survive_until_the_cap_on_moves(spec):
    result = compare("Tetris-v0", [spec], games=2, max_moves=100, env_kwargs=SMALL, workers=1)
    assert result[0].compiled
    assert result[0].truncated == 2
    assert result[0].mean >= 30  # Of the 40 lines that 100 pieces can fill.
