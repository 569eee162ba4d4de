"""Users' own planners and evaluators, starting from the code in docs/own-planner.md."""

import math
import pickle
import random
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import own_games
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_budgets import Patience

import plyground
from plyground import PlygroundError
from plyground.jit.fingerprint import fingerprint
from plyground.policies.names import POLICIES
from plyground.policies.pickling import dumps

PAGE = (Path(__file__).parents[2] / "docs" / "own-planner.md").read_text(encoding="utf-8")
page = {"__name__": "own_planner"}
exec("\n".join(re.findall("```python\n(.*?)```", PAGE, re.DOTALL)), page)
Sparse, Flat, Room = POLICIES.pop("sparse"), page["Flat"], page["Room"]

GAME = plyground.make_game("Game2048-v0", observation="exponents")
BOARD = GAME.from_tiles([[512, 64, 8, 2], [128, 32, 4, 8], [16, 8, 2, 4], [4, 4, 16, 0]])


class Bandit(plyground.Planner):
    """UCB1 over the root's actions."""

    def improve(self, state, iteration):
        def urgency(action):
            visits = self.visits[action] + 1e-9
            return self.values[action] + 3 * math.sqrt(math.log(iteration + 2) / visits)

        player, action = (
            self.rules.to_move(state),
            max(self.rules.legal_actions(state), key=urgency),
        )
        afterstate, gain = self.move(state, action, player)
        worth = gain + self.play_out(afterstate, player, 100)
        self.visits[action] += 1
        self.values[action] += (worth - self.values[action]) / self.visits[action]


@pytest.fixture
def ticks(monkeypatch):
    """A clock that moves only when told to."""
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    return now


def test_the_tutorials_planner_compiles_and_approaches_expectimax():
    planner = Sparse(GAME, width=400, iterations=2, seed=0)
    analysis = planner.analyze_state(BOARD)
    exact = plyground.Expectimax(GAME, depth=2).search(BOARD)
    assert (analysis.compiled, analysis.action, analysis.nodes) == (True, exact.action, 2)
    assert analysis.values == pytest.approx(exact.values, rel=0.1)
    assert fingerprint(Sparse) == fingerprint(Sparse)  # Or it would not be cached on disk.
    copy = pickle.loads(dumps(planner))
    assert copy.search(BOARD).values == planner.search(BOARD).values


def test_compiled_and_python_runs_agree_and_follow_seeds_and_attributes():
    class InPython(plyground.Planner):
        iterations, width = 3, 4
        improve, worth = Sparse.improve.__wrapped__, Sparse.worth.__wrapped__

    fast, slow = Sparse(GAME, seed=1), InPython(GAME, seed=1)
    first = fast.search(BOARD)
    assert (fast.compiled, slow.compiled) == (True, False)
    assert first.values == slow.search(BOARD).values != fast.search(BOARD).values
    fast.seed(1)
    assert fast.search(BOARD).values == first.values
    fast.width = slow.width = 2
    fast.seed(2)
    slow.seed(2)
    assert fast.search(BOARD).values == slow.search(BOARD).values


def test_machine_code_abandons_an_iteration_that_overruns(ticks, monkeypatch):
    def read():
        ticks[0] += 0.001
        return ticks[0]

    monkeypatch.setattr("time.perf_counter", read)
    timed = Sparse(GAME, seconds=0.1, seed=0).analyze_state(BOARD)
    assert timed.compiled
    assert 0.09 < timed.seconds < 0.11
    assert timed.values == Sparse(GAME, iterations=timed.nodes, seed=0).search(BOARD).values


@pytest.mark.parametrize("planner", [Sparse, Flat, Bandit])
def test_a_slow_value_keeps_the_time(planner, ticks):
    class Slow(plyground.Evaluator):
        def value(self, state, player):
            ticks[0] += 0.001
            return 0

    game = Patience()
    game.to_move, game.apply = lambda state: 0, lambda state, action: (0, action)
    policy = planner(game, value=Slow, seconds=0.1)
    policy.act(0)
    assert 0.09 < policy.analyze_state(0).seconds < 0.103


def test_two_players_chance_and_its_points():
    noughts, bets = own_games.TicTacToe(), own_games.Bets()
    expected = plyground.Minimax(noughts, depth=4).search("XX..O....").values
    assert Sparse(noughts, iterations=4).search("XX..O....").values == expected
    assert Bandit(noughts, iterations=300, seed=0).act("XX..O....") == 2
    for planner in (Sparse(bets, width=2000, seed=0), Flat(bets, iterations=2000, seed=0)):
        assert planner.search(((1, 0), None)).values == pytest.approx({0: 1, 1: 2}, abs=0.15)


def test_an_action_without_visits_has_no_value():
    analysis = Bandit(own_games.Stairs(), iterations=1, seed=0).search(2)
    assert (analysis.action, analysis.visits) == (0, {0: 1, 1: 0})
    assert analysis.values[0] < 0
    assert math.isnan(analysis.values[1])


@pytest.mark.parametrize(("limit", "best"), [(4, 1), (5, 10)])
def test_it_sees_the_step_limit_and_survives_pickling(limit, best):
    planner = Sparse(gym.make("Patient-v0", max_episode_steps=limit), iterations=6)
    assert max(pickle.loads(dumps(planner)).search(0).values.values()) == best


def test_a_registered_planner_is_given_seconds_per_move(monkeypatch):
    monkeypatch.setitem(POLICIES, "sparse", Sparse)
    policy = plyground.make_policy("sparse:width=2", "Stairs-v0", defaults={"seconds": 0.5})
    assert (policy.width, policy.clock.seconds) == (2, 0.5)
    result = plyground.compare("Stairs-v0", [Flat], games=1, workers=1, seconds_per_move=0.001)
    assert (result.policies[0].spec, result.notes) == ("Flat", [])


def test_a_plain_env_is_sampled():
    env = gym.make("FrozenLake-v1", desc=["SG", "HH"], is_slippery=False)
    result = plyground.compare(env, [Sparse(env, width=1, iterations=1)], games=2, workers=1)
    assert result.scores(0) == [1, 1]


def test_machine_code_stops_early_and_has_its_faults_caught():
    class Careless(plyground.Planner, plyground.Compiled):
        def improve(self, state, iteration):
            if self.fault == 1:
                self.game.apply(state, 10**9)
            self.values[3 + self.fault] = 1
            if iteration == 4:
                return True

    planner = Careless(GAME)
    for planner.fault, error in [(1, PlygroundError), (2, IndexError)]:
        with pytest.raises(error):
            planner.act(BOARD)
    planner.fault = 0
    analysis = planner.analyze_state(BOARD)
    assert (analysis.action, analysis.nodes, analysis.compiled) == (3, 5, True)


def test_code_that_cannot_compile_is_refused_with_its_line():
    class Eager(plyground.Planner, plyground.Compiled):
        def improve(self, state, iteration):
            self.values[self.rules.legal_actions(state)[0]] = 1

    with pytest.raises(PlygroundError, match=r"(?s)Eager cannot be compiled.*legal_actions"):
        Eager(GAME).act(BOARD)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kit, after: kit.move(BOARD, 4, 0), "not legal"),
        (lambda kit, after: kit.move(BOARD, -1, 0), "not legal"),
        (lambda kit, after: kit.move(BOARD, 0, 0), "not legal"),
        (lambda kit, after: kit.move(after, 1, 0), "not legal"),
        (lambda kit, after: kit.move(BOARD, 1, 1), "player"),
        (lambda kit, after: kit.rules.outcome(after, 99), "outcome"),
        (lambda kit, after: kit.rules.outcome(BOARD, 0), "outcome"),
        (lambda kit, after: kit.rules.random_action(BOARD, math.nan), r"\[0, 1\)"),
        (lambda kit, after: kit.evaluator.value((1, -1), 0), "cannot have"),
        (lambda kit, after: kit.evaluator.value(after, -1), "player"),
        (lambda kit, after: kit.evaluator.evaluate([(1, 2, 3)]), "not a state"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(PlygroundError, match=message):
        call(Flat(GAME), GAME.apply(BOARD, 1)[0])


@settings(max_examples=15)
@given(st.sampled_from(["Game2048-v0", "Isolation-v0", "Tetris-v0"]), st.integers(0, 999))
def test_real_states_are_well_formed(id, seed):
    game, draws = plyground.make_game(id), random.Random(seed)
    state = game.initial_state()
    assert not game.is_well_formed((-1,) * len(state))
    while (mover := game.to_move(state)) != plyground.TERMINAL:
        if mover == plyground.CHANCE:
            state = game.sample(state, draws.random())
        else:
            state = game.apply(state, draws.choice(game.legal_actions(state)))[0]
        assert game.is_well_formed(state)


class Height(plyground.Evaluator):
    discount = 0.5

    def value(self, state, player):
        return 10 * state


class Heights(plyground.Evaluator):
    discount = 0.5

    def evaluate(self, states, player=0):
        return [10 * state for state in states], [[0, 1]] * len(states)


@pytest.mark.filterwarnings("ignore:minimax and alphabeta")
@pytest.mark.parametrize("value", [Height, Heights])
def test_an_evaluator_of_ones_own_serves_every_planner(value):
    game = own_games.Stairs()
    for policy in [
        plyground.Greedy(game, value=value(game)),
        plyground.Expectimax(game, depth=1, value=value),
        plyground.AlphaBeta(game, depth=1, value=value),
        plyground.MonteCarlo(game, horizon=0, value=value),
        Sparse(game, iterations=1, value=value),
    ]:
        assert policy.search(0).values == {0: 1 + 5, 1: 0 + 10}


def test_priors_are_kept_to_the_legal_actions():
    planner = Flat(own_games.Stairs(), value=Heights)
    assert isinstance(planner.evaluator, plyground.Evaluator)
    values, priors = planner.evaluator.evaluate([1, 5, 6])
    assert (values.tolist(), priors.tolist()) == ([10, 50, 0], [[0, 1], [1, 0], [0, 0]])


def test_a_critic_of_states_is_averaged_over_chance():
    class Held(plyground.Evaluator):
        of_states = True

        def value(self, state, player):
            assert not state.rolling
            return state.held

    evaluator, rolling = Flat(own_games.Pig(), value=Held).evaluator, own_games.Turn(rolling=True)
    assert evaluator.value(rolling, 0) == pytest.approx(20 / 6)
    assert evaluator.evaluate([rolling, own_games.Turn(held=2)])[0] == pytest.approx([20 / 6, 2])


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "must write value or evaluate"),
        ({"value": lambda *_: math.nan}, "NaN"),
        ({"value": lambda *_: 0, "final": lambda *_: 1}, "cannot replace"),
        ({"evaluate": lambda _, states, player: np.zeros(len(states))}, "values, priors"),
        ({"__init__": lambda self, game: Height.__init__(self, own_games.Pig())}, "another game"),
    ],
)
def test_a_faulty_evaluator_is_refused(members, message):
    value = type("Faulty", (plyground.Evaluator,), {"__module__": __name__, **members})
    with pytest.raises(PlygroundError, match=message):
        plyground.Greedy(own_games.Stairs(), value=value).act(0)


def test_the_tutorials_evaluator_adds_rewards():
    assert Room(GAME).value(GAME.apply(BOARD, 3)[0], 0) == 400
    assert Flat(GAME, value=Room).evaluator.discount == 0.99


def test_a_subclass_of_a_built_in_policy_plays_by_its_own_act():
    class Last(plyground.Random):
        def act(self, state):
            return self.game.legal_actions(state)[-1]

    def last(observation, mask):
        return int(np.flatnonzero(mask)[-1])

    played = plyground.compare("ConnectFour-v0", [Last("ConnectFour-v0"), last], games=9, workers=1)
    moves = [(game.score, game.moves) for game in played.games]
    assert moves[:9] == moves[9:]
