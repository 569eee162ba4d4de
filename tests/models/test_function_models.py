"""Functions as networks, and the leaves that expectimax shows them."""

import gymnasium as gym
import numpy as np
import pytest

import plyground
from plyground import FunctionModel, PlygroundError

ENV = gym.make("Game2048-v0", size=3, observation="exponents")
BOARD = np.array([[1, 1, 2], [0, 3, 2], [0, 0, 1]], np.uint8)
WEIGHTS = np.random.default_rng(0).normal(size=(9, 5))


def rows(boards):
    return np.sin(boards.reshape(-1, 9) @ WEIGHTS)


def pair(boards):
    return rows(boards)[:, :4], rows(boards)[:, 4]


def softmax(boards):
    powers = np.exp(rows(boards)[:, :4])
    return powers / powers.sum(1, keepdims=True), rows(boards)[:, 4:]


def searched(**parts):
    found = plyground.MCTS(ENV, simulations=60, selection="puct", seed=0, **parts).analyze(BOARD)
    return found.visits, found.values


@pytest.mark.parametrize("function", [rows, pair, softmax])
def test_a_function_is_a_policy_and_a_critic(function):
    found, powers = (
        plyground.make_policy(function, ENV).analyze_batch(BOARD[None]),
        np.exp(pair(BOARD)[0][0]),
    )
    assert found.weights[0] == pytest.approx(powers / powers.sum())
    game = plyground.make_game("Game2048-v0", size=3, observation="exponents")
    for action, value in plyground.Greedy(ENV, value=function).analyze(BOARD).values.items():
        after, points = game.apply(game.from_observation(BOARD), action)
        outcomes = [game.outcome(after, index) for index in range(game.outcome_count(after))]
        future = sum(chance * pair(game.observation(state))[1][0] for state, chance in outcomes)
        assert value == pytest.approx(points + future)


def test_one_call_gives_the_prior_and_the_value_in_batches_of_a_fixed_size():
    sizes = []

    def counted(boards):
        sizes.append(len(boards))
        return pair(boards)

    expected = searched(value=pair)
    assert searched(value=pair, prior=pair) == expected
    assert searched(value=pair, prior="random") != expected
    for batch_size, seen in ((7, {7}), ([64, 1], {1, 64})):
        sizes.clear()
        model = FunctionModel(counted, outputs="policy_value", batch_size=batch_size)
        visits, values = searched(value=model, prior=model)
        assert (visits, set(sizes)) == (expected[0], seen)
        assert values == pytest.approx(expected[1])


def test_bad_functions_are_refused():
    for function, outputs, message in (
        (pair, "value", 'outputs="policy_value"'),
        (lambda boards: np.zeros((2, 3)), "policy_value", "a row for each"),
        (lambda boards: np.full(len(boards), np.nan), "value", "NaN"),
        (rows, "value", "shape"),
    ):
        model = FunctionModel(function, outputs=outputs, batch_size=4)
        with pytest.raises(PlygroundError, match=message):
            plyground.Greedy(ENV, value=model).analyze(BOARD)
    with pytest.raises(PlygroundError, match="batch_size"):
        FunctionModel(pair, batch_size=[4, 0])


def test_expectimax_sends_each_distinct_leaf_once():
    game, leaves, sent = ENV.unwrapped.game, [], []

    def worth(state, action, depth):
        after, points = game.apply(state, action)
        if depth == 1:
            leaves.append(game.observation(after).tobytes())
            return points + pair(game.observation(after))[1][0]
        for index in range(game.outcome_count(after)):
            state, chance = game.outcome(after, index)
            legal = np.flatnonzero(game.action_mask(state))
            points += chance * max((worth(state, a, depth - 1) for a in legal), default=0)
        return points

    def value(boards):
        sent.extend(board.tobytes() for board in boards)
        return pair(boards)[1]

    policy = plyground.Expectimax(ENV, depth=3, value=value, cutoff=0)
    for _ in range(2):  # The second search finds the first one's table.
        sent.clear()
        found = policy.analyze(BOARD).values
    assert found == pytest.approx({a: worth(game.from_observation(BOARD), a, 3) for a in found})
    assert sorted(sent) == sorted(set(leaves))
    assert len(leaves) > 2 * len(sent)
