"""Rollouts in the lanes of vectors, against the scalar ones."""

import inspect

import numpy as np
import pytest

import plyground
from plyground.core.actor import Actor
from plyground.core.batch import Batch
from plyground.core.evaluator import Evaluator
from plyground.core.streams import STREAMS, Streams
from plyground.planners.lane_rollouts import LaneRollouts, make_rollouts
from plyground.planners.rollouts import Rollouts

GAME = plyground.make_game("Game2048-v0", observation="exponents")
BOARDS = [
    [[2, 2, 0, 0], [0, 4, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]],
    [[65536, 32768, 32768, 2], [4, 8, 16, 32], [2, 2, 8, 4], [0, 0, 0, 0]],
    [[131072, 65536, 4, 2], [4, 8, 16, 32], [2, 4, 8, 4], [4, 2, 4, 0]],
]


class Recorder(Evaluator):
    """Plain Python, so that only the rollouts compile. It keeps the states at the horizon."""

    def __init__(self, game, **units):
        super().__init__(game)
        vars(self).update(units, seen=[])

    def value(self, state, player):
        self.seen.append(state)
        return float(state[0] % 7)


def starts_for(game, boards, searches):
    """Turns and afterstates in turn, each with a search of its own."""
    starts = Batch(game, searches, streams=Streams(STREAMS * searches))
    starts.streams.counters[:] = range(STREAMS * searches)
    for search in range(searches):
        state = game.from_tiles(boards[search % len(boards)])
        if search % 2:
            state = game.apply(state, game.legal_actions(state)[0])[0]
        starts.searches[starts.add(state, 0, 0)] = search
    return starts


def play(rollouts, repeats, work):
    rollouts.begin(repeats)
    while rollouts.run(work) < 0:
        pass
    starts = rollouts.rollouts.starts
    return starts.values.tolist(), starts.streams.counters.tolist(), rollouts.evaluator.seen


@pytest.mark.parametrize(
    ("searches", "horizon", "work", "units"),
    [
        (33, 1, 10**9, {}),
        (150, 12, 50, {"discount": 0.9, "final_value": -5.0, "reward_scale": 0.1}),
        (97, 10**6, 10**9, {"reward_kind": 1}),
        (64, 30, 1, {"reward_kind": 2, "of_states": True}),
    ],
)
def test_lanes_play_the_games_of_scalar_rollouts(searches, horizon, work, units):
    def parts():
        return starts_for(GAME, BOARDS, searches), Actor(GAME), Recorder(GAME, **units), horizon, 1

    in_lanes = make_rollouts(*parts(), searches)
    assert isinstance(in_lanes, LaneRollouts)
    assert play(in_lanes, 1, work) == play(Rollouts(*parts()), 1, 10**9)


def test_many_rollouts_of_a_search_differ_and_ignore_other_searches_and_pauses():
    def returns(searches, work):
        parts = starts_for(GAME, BOARDS, searches), Actor(GAME), Recorder(GAME), 40, 45
        rollouts = make_rollouts(*parts, searches)
        assert isinstance(rollouts, LaneRollouts)
        return play(rollouts, 45, work)

    (alone, _, reached), (together, _, _) = returns(2, 10**9), returns(5, 7)
    assert alone == together[:2]
    assert len(set(reached)) == len(reached) > 45


@pytest.mark.parametrize("options", [{}, {"rollouts": 20, "horizon": 9}])
def test_mcts_searches_a_batch_in_lanes_as_it_does_each_position_alone(options):
    def make():  # A function as the value spares compiling the search around the rollouts.
        value = lambda boards: (boards == 0).sum(axis=(1, 2))  # noqa: E731
        settings = {"simulations": 6, "batch": 1, "horizon": None} | options
        return plyground.MCTS(GAME, value=value, seed=0, **settings)

    boards = np.random.default_rng(0).integers(5, size=(37, 4, 4), dtype=np.uint8)
    together, alone = make(), make()
    found = together.analyze_batch(boards)
    assert isinstance(together._search.rollouts, LaneRollouts)
    for row in (0, 17, 36):
        alone.seed(0)
        values = alone.analyze(boards[row]).values
        np.testing.assert_equal(found.values[row, list(values)], list(values.values()))


def decide():
    env = plyground.make_game("Game2048-v0", observation="exponents")
    board = np.array([[16, 15, 15, 1], [2, 3, 4, 5], [1, 1, 3, 2], [0, 0, 0, 0]], np.uint8)
    return plyground.MonteCarlo(env, rollouts=10, horizon=6, seed=0).analyze(board).values


def test_results_are_the_same_as_python_with_other_lanes(python):
    code = f"import numpy as np, plyground\n{inspect.getsource(decide)}\nprint(decide())"
    assert python(code, NUMBA_DISABLE_JIT=1, NUMBA_CPU_NAME="generic").strip() == str(decide())
