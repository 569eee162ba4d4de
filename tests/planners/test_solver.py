import functools
import json

import gymnasium as gym
import own_games
import pytest

import plyground
from plyground import CHANCE, TERMINAL, PlygroundError, make_game, make_policy, solve
from plyground.planners.solver.solving import StateValues


def plain_values(game):
    """Player 0's value by the textbook recursion, with no symmetry and no pruning."""

    @functools.cache
    def value(state):
        mover = game.to_move(state)
        if mover == CHANCE:
            return sum(
                p * (game.chance_points(state, s) + value(s)) for s, p in game.outcomes(state)
            )
        if mover == TERMINAL or game.is_goal(state):
            return 0.0
        sign = -1 if mover else 1
        moves = (game.apply(state, action) for action in game.legal_actions(state))
        return sign * max(points + sign * value(after) for after, points in moves)

    return value


@pytest.mark.parametrize(
    ("size", "tile", "value"),
    [
        ("2x2", None, 66.964149),
        ("2x2", 16, 0.962511),
        ("2x2", 32, 0.082887),
        ("2x3", None, 480.258272),
        ("3x2", None, 480.258272),
        ("2x3", 64, 0.939264),
        ("2x3", 128, 0.056992),
    ],
)
def test_known_2048_values(size, tile, value):
    found = solve("Game2048-v0", env_kwargs={"size": size}, target_tile=tile)
    assert found.value == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("size", "states"), [("2", 110), ("2x3", 21_752)])
def test_the_command_counts_the_published_states(cli, size, states):
    answer = json.loads(cli("solve", "Game2048-v0", "--env", f"size={size}", "--json").out)
    assert answer.keys() == {"value", "states"}
    assert answer["states"] == states


@pytest.mark.parametrize(
    "arguments",
    [
        {"size": 2, "four_probability": 0},
        {"size": 2, "four_probability": 1},
        {"size": 2, "four_probability": 0.5, "target_tile": 16},
        {"size": (2, 3), "target_tile": 8},
    ],
)
def test_2048_variants_match_the_recursion(arguments):
    game = make_game("Game2048-v0", **arguments)
    assert solve(game).value == pytest.approx(plain_values(game)(game.initial_state()))


@pytest.mark.parametrize(
    ("arguments", "target"), [({"size": 3, "target_tile": 16}, 0), ({"size": (2, 3)}, 64)]
)
def test_the_layers_agree_with_the_general_solver(arguments, target):
    game = make_game("Game2048-v0", **arguments)
    general = StateValues(game, target, 10**6, lambda done, note: None)
    expected = general.value(game.initial_state())
    assert solve(game, target_tile=target or None).value == pytest.approx(expected)


def test_optimal_values_a_board_that_play_never_reaches():
    env = gym.make("Game2048-v0", size=2)
    game, policy = env.unwrapped.game, make_policy("optimal", env)
    value = plain_values(game)
    for board in ([[16, 0], [0, 16]], [[2, 0], [0, 0]], [[32, 0], [4, 16]], [[2, 2], [0, 0]]):
        analysis = policy.analyze(env.reset(options={"board": board})[0])
        for action, worth in analysis.values.items():
            after, points = game.apply(env.unwrapped.state, action)
            assert worth == pytest.approx(points + value(after))


def test_optimal_play_scores_the_solved_value():
    result = plyground.compare(
        "Game2048-v0", ["optimal"], games=300, workers=1, env_kwargs={"size": 2}
    )
    low, high = result.policies[0].ci95
    assert low < 66.964149 < high


@pytest.mark.parametrize(
    "board", [(3, 3, "queen"), (4, 2, "queen"), (3, 3, "knight"), (4, 3, "knight"), (2, 2, "queen")]
)
def test_isolation_matches_the_recursion(board):
    game = make_game("Isolation-v0", width=board[0], height=board[1], moves=board[2])
    value, start = plain_values(game), game.initial_state()
    assert solve(game).value == value(start)
    values = make_policy("optimal", game).analyze_state(start).values
    assert values == {action: value(game.apply(start, action)[0]) for action in values}


def test_optimal_wins_every_game_that_can_be_won():
    board = {"width": 4, "height": 4}
    seat = 0 if solve("Isolation-v0", env_kwargs=board).value > 0 else 1
    result = plyground.compare(
        "Isolation-v0", ["optimal"], games=30, workers=1, env_kwargs=board | {"seat": seat}
    )
    assert result.policies[0].mean == 1


def test_tic_tac_toe_is_a_draw_with_5478_positions():
    solution = solve("TicTacToe-v0")
    assert (solution.value, solution.states) == (0, 5478)


def test_points_from_chance_count():
    assert solve("Bets-v0").value == 5  # Two or three bold bets, each worth 2.


def test_a_game_with_cycles_is_solved_by_iteration():
    # Any roll but a 1 wins: v = 5/6 - v/6.
    assert solve(own_games.Pig(goal=2)).value == pytest.approx(5 / 7, abs=1e-10)


class Loop(own_games.Stairs):
    """Action 0 stays where it is, for some points."""

    def __init__(self, points):
        self.points = points

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (6, 1) if action else (state, self.points)


def test_optimal_does_not_dawdle_in_a_cycle():
    policy = make_policy("optimal", Loop(0), seed=0)
    assert policy.value == 1
    assert 1 in [policy.act(0) for _ in range(20)]


@pytest.mark.parametrize("points", [1, 1e-3])
def test_endless_scoring_is_refused(points):
    with pytest.raises(PlygroundError, match="no finite value"):
        solve(Loop(points))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Game2048-v0"], "too large"),
        (["Game2048-v0", "--env", "size=2x5"], "too large"),
        (["Game2048-v0", "--env", "size=8", "--target-tile", 64], "too large"),
        (["Isolation-v0"], "it has more than"),
        (["TicTacToe-v0", "--max-states", 100], "max_states is 100"),
        (["Game2048-v0", "--env", "size=2", "--target-tile", 24], "power of two"),
        (["TicTacToe-v0", "--target-tile", 8], "target_tile is for 2048"),
        (["FrozenLake-v1"], "can only sample"),
    ],
)
def test_refusals(cli, arguments, message):
    finished = cli("solve", *arguments)
    assert finished.status == 2
    assert message in finished.err
