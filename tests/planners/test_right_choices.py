"""Goals and deaths under a heuristic, Gumbel's candidates, cut rollouts, and a caller's masks."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground import TERMINAL, PlygroundError, make_policy


class Road(plyground.Game):
    """Go back, go on, or jump into a pit that lies right beside the goal, at 6."""

    num_actions, observation_space = 3, spaces.Discrete(8)

    def __init__(self, step=0.0, goal=1.0, pit=0.0):
        self.step, self.goal, self.pit = float(step), float(goal), float(pit)

    def initial_state(self):
        return 2

    def to_move(self, place):
        return TERMINAL if place >= 6 else 0

    def is_legal(self, place, action):
        return True

    def apply(self, place, action):
        to = 7 if action == 0 else max(place + 2 * action - 3, 0)
        return to, self.pit if to == 7 else self.goal if to == 6 else self.step

    def observe(self, place, out):
        out[...] = place


class DeclaredRoad(Road):
    def is_goal(self, place):
        return place == 6


class FastRoad(Road, plyground.Compiled):
    pass


class Ahead(plyground.Planner):
    iterations = 1

    def improve(self, state, iteration):
        for action in range(3):
            afterstate, gain = self.move(state, action, 0)
            self.values[action] = gain + self.evaluator.value(afterstate, 0)


for kind in Road, DeclaredRoad, FastRoad:
    plyground.register_game(id := f"{kind.__name__}-v0", kind)
    plyground.register_heuristic(id, "near", lambda game, place, player: place - 6, bounds=(-6, 0))
NAMES = "greedy", "expectimax:depth=3", "minimax", "alphabeta", "mcts", "montecarlo:horizon=0"


def end_of(policy):
    place = 2
    for _ in range(12):
        if place < 6:
            place = policy.game.apply(place, policy.act(place))[0]
    return place


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "points", [(0, 1, 0), (0, 1, -1), (-1, -1, -20), (-1, 0, -20), (-0.01, 1, -0.01), (1, 500, 1)]
)
@pytest.mark.filterwarnings("ignore:minimax and alphabeta cannot batch")
def test_a_heuristic_leads_to_the_goal_and_not_to_the_pit(name, points):
    game = plyground.make_game("Road-v0", **dict(zip(("step", "goal", "pit"), points, strict=True)))
    for value in "near", plyground.heuristic(lambda places: places - 6.0):
        assert end_of(make_policy({"name": name, "value": value}, game, seed=0)) == 6


def test_goals_that_are_declared_or_compiled_or_met_by_a_users_planner():
    unpaid = plyground.make_game("DeclaredRoad-v0", goal=0)
    assert end_of(make_policy("expectimax:depth=3,value=near", unpaid)) == 6
    assert end_of(make_policy("greedy:value=near", "FastRoad-v0")) == 6
    assert end_of(Ahead("Road-v0", value="near")) == 6
    assert end_of(make_policy("montecarlo:rollout=(greedy:value=near)", "Road-v0", seed=0)) == 6


@pytest.mark.parametrize("name", NAMES)
def test_a_last_step_that_pays_as_every_step_does_is_a_death(name):
    game = plyground.make_game("Road-v0", step=1, goal=1, pit=1)
    assert end_of(make_policy({"name": name, "value": "near"}, game, seed=0)) < 6


def test_a_heuristic_reaches_the_goal_of_a_plain_env():
    near = plyground.heuristic(lambda cells: cells // 4 + cells % 4 - 6.0, floor=-7, ceiling=1)
    spec = {"name": "mcts", "value": near, "simulations": 30, "batch": 1}
    env = gym.make("FrozenLake-v1", is_slippery=False)
    assert plyground.compare(env, [spec], games=1, workers=1).policies[0].mean == 1


class Mines(plyground.Game):
    """Every first move but one lets the other player win at once."""

    players, num_actions, value_bound, observation_space = 2, 40, 1, spaces.Discrete(4)

    def __init__(self, safe):
        self.safe = safe

    def initial_state(self):
        return "start"

    def to_move(self, state):
        return {"start": 0, "over": TERMINAL}.get(state, 1)

    def is_legal(self, state, action):
        return state == "start" or action == 0

    def apply(self, state, action):
        if state == "start":
            return "safe" if action == self.safe else "lost", 0
        return "over", int(state == "lost")

    def observe(self, state, out):
        out[...] = ("start", "safe", "lost", "over").index(state)


@pytest.mark.parametrize("options", ["", ",considered=4", ",prior=random"])
def test_gumbel_finds_the_safe_move_wherever_it_is(options):
    for safe in 0, 20, 39:
        policy = make_policy(f"mcts:selection=gumbel{options}", Mines(safe), seed=safe)
        assert policy.analyze_state("start").visits[safe] > 0
        assert policy.act("start") == safe


def test_gumbel_breaks_ties_at_random():
    policy = make_policy("mcts:selection=gumbel,simulations=8,proofs=false", Mines(0), seed=0)
    visits = [policy.analyze_state("start").visits for _ in range(40)]
    assert len({action for one in visits for action in one if one[action]}) > 30


class Endless(plyground.Game):
    players, num_actions, observation_space = 2, 2, spaces.Discrete(2)

    def initial_state(self):
        return 0

    def to_move(self, moves):
        return moves % 2

    def is_legal(self, moves, action):
        return True

    def apply(self, moves, action):
        assert moves < 5_000, "A rollout went far past the cut."
        return moves + 1, 0

    def observe(self, moves, out):
        out[...] = moves % 2


def test_max_moves_bounds_every_rollout_of_a_run():
    plyground.register_game(id := "EndlessRollouts-v0", Endless)
    spec, run = "mcts:simulations=5", {"games": 2, "max_moves": 4, "workers": 1}
    policies = [spec, "montecarlo:rollouts=2,horizon=none", make_policy(spec, id)]
    assert len(plyground.compare(id, policies, env_kwargs={"opponent": spec}, **run).games) == 6
    assert len(plyground.tournament(id, policies, opening_moves=0, **run).games) == 6
    with pytest.raises(AssertionError, match="past the cut"):
        policies[-1].act(0)


@pytest.mark.parametrize(
    "spec",
    [
        "random",
        "greedy",
        "ntuple",
        "alphabeta",
        "mcts",
        lambda observation, mask: mask.argmax(),
        plyground.batched(lambda observations, masks: masks.argmax(1)),
        plyground.adapt(lambda observation, mask: mask.argmax(), actions=range(6, -1, -1)),
    ],
)
def test_a_given_mask_is_honoured(spec):
    env = gym.make("ConnectFour-v0")
    policy, observation = make_policy(spec, env, seed=0), env.reset(seed=0)[0]
    masks = np.array([np.isin(range(7), pair) for pair in ((5, 6), (0, 6), (1, 2))])
    for deterministic in True, False:
        actions = policy.predict(np.stack([observation] * 3), None, None, deterministic, masks)[0]
        assert masks[range(3), actions].all()
        assert policy.predict(observation, None, None, deterministic, masks[0])[0] in (5, 6)


def test_under_a_mask_random_is_uniform_and_a_search_takes_the_best_that_is_left():
    env = gym.make("ConnectFour-v0")
    observation, mask = env.reset(seed=0)[0], np.arange(7) >= 5
    policy = make_policy("random", env, seed=0)
    chosen = [policy.predict(observation, action_masks=mask)[0] for _ in range(400)]
    assert 160 < chosen.count(5) < 240
    search = make_policy("alphabeta", env)
    values = search.analyze(observation).values
    assert search.predict(observation, action_masks=mask)[0] == max((5, 6), key=values.get)


@pytest.mark.parametrize(
    ("mask", "words"),
    [([1, 0], "each of 7"), ([0] * 7, "none of the legal"), ([0, 1, 1, 0, 0, 0, 0], "forbids")],
)
def test_a_mask_that_cannot_be_honoured_is_refused(mask, words):
    env = gym.make("ConnectFour-v0")
    with pytest.raises(PlygroundError, match=words):
        make_policy(lambda *_: 0, env).predict(env.reset(seed=0)[0], action_masks=mask)
