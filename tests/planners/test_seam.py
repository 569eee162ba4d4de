"""One game in every form that rules can take: all planners must choose alike in each."""

import gc
import sys
import weakref

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import plyground
from plyground import CHANCE, TERMINAL, Compiled
from plyground.jit.objects import layout_of

GAP = 100


class Taking(plyground.Game):
    """Take any of the piles in turn, each worth its place in a list. Then a coin may end it."""

    players = 2
    observation_space = spaces.Box(0, 2**62, (3,), np.int64)
    hidden_information = False

    def __init__(self, piles=6, gap=1):
        self.piles, self.gap, self.num_actions = piles, gap, piles * gap

    def initial_state(self):
        return 0, 0, 0  # The piles taken, who is next, and 1 while the coin is in the air.

    def to_move(self, state):
        if state[2] == 2 or state[0] == (1 << self.piles) - 1:
            return TERMINAL
        return CHANCE if state[2] else state[1]

    def apply(self, state, action):
        pile = action // self.gap
        return (state[0] | 1 << pile, 1 - state[1], pile % 2), 1 + pile * 7 % 5

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        return (state[0], state[1], 2 * index), 0.25 if index else 0.75

    def observe(self, state, out):
        out[0], out[1], out[2] = state


class Asked(Taking):
    def is_legal(self, state, action):
        return action % self.gap == 0 and not state[0] >> action // self.gap & 1


class Listed(Taking):
    def legal_actions(self, state):
        last = self.piles - 1
        return [pile * self.gap for pile in range(last, -1, -1) if not state[0] >> pile & 1]


class FastAsked(Asked, Compiled):
    pass


class FastListed(Listed, Compiled):
    pass


FORMS = Asked, Listed, FastAsked, FastListed
for form in FORMS:
    plyground.register_game(f"Taking{form.__name__}-v0", form)
    plyground.register_heuristic(
        f"Taking{form.__name__}-v0",
        "left",
        lambda game, state, player: (game.piles - state[0]) / 99,
    )


def made(form, **arguments):
    return plyground.make_game(f"Taking{form.__name__}-v0", **arguments)


def by_pile(analysis, gap):
    values = {action // gap: value for action, value in analysis.values.items()}
    return analysis.action // gap, values, list(analysis.visits.values())


@pytest.mark.parametrize(
    "spec",
    [
        "mcts:simulations=60",
        "montecarlo:rollouts=5",
        "alphabeta:depth=3,value=left",
        "expectimax:depth=3,value=left",
        "optimal",
    ],
)
def test_every_form_of_the_rules_gives_the_same_search(spec):
    found = []
    for form, gap in [*((form, 1) for form in FORMS), (Listed, GAP), (FastListed, GAP)]:
        policy = plyground.make_policy(spec, made(form, gap=gap), seed=3)
        found.append([by_pile(policy.search(state), gap) for state in [(0, 0, 0), (9, 0, 0)]])
        assert policy.compiled == issubclass(form, Compiled)
    assert all(one == found[0] for one in found)


def test_a_list_gives_the_same_seeded_episodes():
    def episodes(form):
        env, seen = gym.make(f"Taking{form.__name__}-v0", gap=3), []
        for seed in range(20):
            (_, info), over = env.reset(seed=seed), not env.unwrapped.action_masks().any()
            while not over:
                action = 1 if len(seen) % 5 == 0 else info["action_mask"].argmax()
                observation, reward, over, _, info = env.step(action)
                seen.append((observation.tolist(), reward, info["action_mask"].tolist()))
        return seen

    assert episodes(Listed) == episodes(FastListed) == episodes(Asked)


class Given(Taking):
    def legal_actions(self, state):
        return state[3]


@given(st.lists(st.integers(0, 499), min_size=1, unique=True), st.floats(0, 1, exclude_max=True))
def test_the_order_of_a_list_changes_nothing(actions, uniform):
    game, state, listed = Given(5, GAP), (0, 0, 0, actions), np.zeros(500, np.int64)
    assert listed[: game.write_actions(state, listed)].tolist() == sorted(actions)
    assert game.random_action(state, uniform) == sorted(actions)[int(uniform * len(actions))]
    assert np.flatnonzero(game.action_mask(state)).tolist() == sorted(actions)


@pytest.mark.parametrize("actions", [(1, 1), (0, 6), (-1, 2)])
def test_a_list_that_repeats_or_leaves_the_actions_is_refused(actions):
    game, state = Given(), (0, 0, 0, actions)
    for use in (game.action_mask, lambda state: game.write_actions(state, np.zeros(6, np.int64))):
        with pytest.raises(plyground.PlygroundError, match="distinct whole numbers"):
            use(state)


def test_a_tree_grows_to_fit_a_list_that_is_longer_than_usual(monkeypatch):
    monkeypatch.setattr("plyground.planners.mcts.policy._FIRST_WIDTH", -1)
    cramped, roomy = (
        plyground.MCTS(made(form, piles=20), simulations=80, seed=1)
        for form in (FastListed, FastAsked)
    )
    found = cramped.search((0, 0, 0))
    assert found == roomy.search((0, 0, 0))
    assert found.nodes > 81


def test_searches_of_different_games_are_one_piece_of_machine_code():
    kinds = {
        layout_of(plyground.MCTS(made(form, gap=gap))._search).struct
        for form, gap in ((FastAsked, 1), (FastListed, GAP))
    }
    assert len(kinds) == 1


def test_the_tree_over_python_rules_is_machine_code():
    policy, called = plyground.MCTS(made(Asked), simulations=50, seed=0), set()
    policy.search((0, 0, 0))
    sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
    try:
        policy.search((0, 0, 0))
    finally:
        sys.setprofile(None)
    assert "apply" in called
    assert not called & {"descend", "expand", "back_up", "play_alone"}


ALIVE = weakref.WeakSet()


class Box:
    """A state that can be counted."""

    def __init__(self, number):
        self.number = number
        ALIVE.add(self)


class Boxed(plyground.Game):
    players, num_actions, observation_space = 2, 4, spaces.Discrete(99)
    most = 0
    breaks_at = None

    def initial_state(self):
        return Box(0)

    def to_move(self, state):
        return TERMINAL if state.number == 8 else state.number % 2

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        if state.number == self.breaks_at:
            raise ZeroDivisionError("of the rules")
        self.most = max(self.most, len(ALIVE))
        return Box(state.number + 1), 0

    def observe(self, state, out):
        out[...] = state.number


def test_a_deep_search_of_python_rules_lets_go_of_its_states():
    game = Boxed()
    policy = plyground.Minimax(game, depth=6)
    gc.collect()
    game.most, before = 0, len(ALIVE)
    assert policy.search(Box(0)).nodes > 5_000
    assert game.most - before < 100
    game.breaks_at = 4
    with pytest.raises(ZeroDivisionError, match="of the rules"):
        policy.search(Box(0))
    gc.collect()
    assert len(ALIVE) - before < 5
