"""Games in which each player has its own points, against exact values."""

import gymnasium as gym
import numpy as np
import pig
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from many_games import Tree, action_worths, at_random, register, selfish, worths

import plyground
from plyground import TERMINAL, PlygroundError, make_policy
from plyground.core.play import Playthrough

register()
plyground.register_reward("Tree-v0", "doubled", lambda before, action, after, points: 2 * points)
TREES, EVENLY = ["mcts", "ismcts"], "simulations=4000,exploration=1e6"
STATES = [(), (0, 1), (2, 0), (1, 1, 0)]


def movers_worths(game, state, choose):
    mover = game.to_move(state)
    return {action: one[mover] for action, one in action_worths(game, state, choose).items()}


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("salt", range(3))
def test_search_finds_each_players_own_best_move(name, salt):
    policy = make_policy(f"{name}:simulations=2000", game := Tree(salt), 0)
    for state in STATES:
        exact = movers_worths(game, state, selfish)
        assert exact[policy.act(state)] > max(exact.values()) - 10 ** game.to_move(state)


def test_a_reused_tree_keeps_every_players_values():
    game = Tree()
    policy = make_policy("mcts:simulations=500,reuse=true", game, 0)
    found = [policy.analyze_state(()) for _ in range(4)][-1]
    assert sum(found.visits.values()) == 2000
    assert found.values[found.action] == pytest.approx(worths(game, (), selfish)[0], abs=1.5)


@pytest.mark.parametrize(
    "spec", ["montecarlo:rollouts=1500", *(f"{name}:{EVENLY}" for name in TREES)]
)
def test_a_search_that_tries_all_moves_alike_gives_the_mean_of_random_play(spec):
    policy = make_policy(spec, game := Tree(), 0)
    for state in STATES:
        exact, scale = movers_worths(game, state, at_random), 10 ** game.to_move(state)
        assert policy.analyze_state(state).values == pytest.approx(exact, abs=0.7 * scale)


@pytest.mark.parametrize("name", ["greedy", "montecarlo", "mcts", "ismcts"])
@pytest.mark.parametrize("form", ["function", "evaluator"])
def test_exact_values_of_every_player_give_exact_moves(name, form):
    game = Tree(1)

    class Exact(plyground.Evaluator):
        def value(self, state, player):
            return worths(game, state, selfish)[player]

    def function(observations):
        return [worths(game, game.from_observation(one), selfish) for one in observations]

    options = {"montecarlo": {"horizon": 0}, "greedy": {}}.get(name, {"simulations": 2000})
    value = function if form == "function" else Exact
    policy = make_policy({"name": name, "value": value, **options}, game, 0)
    for state in STATES[1:]:
        exact, found = movers_worths(game, state, selfish), policy.analyze_state(state)
        assert found.values[found.action] == pytest.approx(max(exact.values()), rel=0.1)


def test_a_value_function_must_value_every_player():
    policy = plyground.MCTS(Tree(), value=lambda observations: observations[:, 0])
    with pytest.raises(PlygroundError, match="a row of 3 players' finite values"):
        policy.act(())


@pytest.mark.parametrize(
    "spec", ["alphabeta", "minimax", "expectimax", "optimal", "book", "mcts:proofs=true"]
)
def test_a_search_that_does_not_fit_refuses(spec):
    with pytest.raises(PlygroundError, match="two in a zero-sum game, and Tree-v0 has 3 players"):
        make_policy(spec, "Tree-v0")


def test_a_users_planner_must_say_that_it_fits():
    class OneMove(plyground.Planner):
        def improve(self, state, iteration):
            mover = self.rules.to_move(state)
            for action in self.rules.legal_actions(state):
                after, gain = self.move(state, action, mover)
                self.values[action] = gain + self.play_out(after, mover, 9)
            return True

    with pytest.raises(PlygroundError, match="takes_points_per_player"):
        OneMove(Tree())
    with pytest.raises(PlygroundError, match="has 3 players"):
        plyground.solve("Tree-v0")
    OneMove.takes_points_per_player = True
    found = OneMove(Tree()).analyze_state(STATES[-1])
    assert found.values == movers_worths(Tree(), STATES[-1], selfish)


def total_points(game, state):
    return np.sum([game.pay(state[:end]) for end in range(1, len(state) + 1)], 0)


@settings(max_examples=20)
@given(st.integers(0, 2**70), st.sampled_from(["random", "greedy", lambda seen, mask: 1]))
def test_seats_go_round_and_the_score_is_the_seats_own(seed, opponent):
    env = gym.make("Tree-v0", opponent=opponent)
    for episode in range(4):
        env.reset(seed=None if episode else seed)
        seat = env.unwrapped.game.to_move(env.unwrapped.state)
        assert seat == (seed + episode) % 3
        _, _, terminated, _, info = env.step(1)
        assert terminated
        assert info["score"] == total_points(Tree(), env.unwrapped.state)[seat]


def test_self_play_reports_every_players_points_and_shapes_the_movers():
    envs = gym.make_vec("Tree-v0", 5, opponent="self", reward="doubled")
    observations, info = envs.reset(seed=0)
    totals = np.zeros((5, 3))
    for mover in range(3):
        assert (info["player"] == mover).all()
        before = len(Tree().from_observation(observations[0]))
        observations, rewards, ends, _, info = envs.step(np.arange(5) % 2)
        states = [Tree().from_observation(one) for one in observations]
        of_move = [Tree().pay(state[: before + 1])[mover] for state in states]
        assert (rewards == info["points"][:, mover] + of_move).all()
        totals += info["points"]
    assert ends.all()
    assert (totals == [total_points(Tree(), state) for state in states]).all()
    assert (info["score"] == totals[:, 0]).all()


def test_a_compiled_batch_plays_as_lone_envs_do():
    batches = [
        gym.make_vec("PigDice-v0", 4, vectorization_mode=mode, goal=12)
        for mode in ("vector_entry_point", "sync")
    ]
    results, won = [envs.reset(seed=5) for envs in batches], 0
    for _ in range(60):
        actions = results[0][-1]["action_mask"][:, pig.HOLD]
        results = [envs.step(actions) for envs in batches]
        for ours, theirs in zip(*(result[:-1] for result in results), strict=True):
            assert np.array_equal(ours, theirs)
        won += results[0][1].sum()
    assert won > 0


def test_compiled_search_values_a_roll_by_its_chance():
    state = (3, 9, 11), 1, 2, 0
    found = plyground.MCTS(game := pig.Pig(goal=12), simulations=300, seed=1).analyze_state(state)
    assert found.compiled
    assert found.action == pig.ROLL
    assert found.values[pig.ROLL] == pytest.approx(5 / 6, abs=0.08)
    played = Playthrough(game, iter([0.5]).__next__, state)
    played.play(pig.ROLL), played.play(pig.HOLD)
    assert (played.mover, [played.score(seat) for seat in range(3)]) == (TERMINAL, [0, 1, 0])


class Gift(plyground.Game):
    """Player 0 gives both a point, or takes 2 and costs the other 5. Tuples come late."""

    players, num_actions, observation_space = 2, 2, spaces.Discrete(3)

    def initial_state(self):
        return 0

    def to_move(self, state):
        return (1, 0, TERMINAL)[state]

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return state + 1, ((1, 1), (2, -5))[action] if state else 0

    def observe(self, state, out):
        out[...] = state


def test_two_players_may_each_have_their_own_points():
    plyground.Random(game := Gift())
    (played := Playthrough(game, None)).play_on(lambda state: 1, 2)
    assert [played.score(0), played.score(1)] == [2, -5]
    with pytest.raises(PlygroundError, match="give its points as a single number"):
        plyground.AlphaBeta(game)


@pytest.mark.parametrize("points", [1.0, (1, 2), (1, 2, 3, 4)])
def test_points_of_the_wrong_form_are_refused_at_first_use(points):
    class Wrong(Tree):
        def pay(self, state):
            return points if len(state) == 4 else 0

    with pytest.raises(PlygroundError, match="a number for each of its 3 players"):
        plyground.Random(Wrong())


def test_too_many_players_and_a_seat_that_is_not_there_are_refused():
    with pytest.raises(PlygroundError, match=r"players.*16"):
        gym.make("PigDice-v0", players=17)
    with pytest.raises(PlygroundError, match="from 0 to 2"):
        gym.make("Tree-v0", seat=3)


def test_python_rules_are_given_python_ints():
    """With NumPy's, a bitboard's `1 << action` would wrap round."""

    class Strict(Tree):
        def apply(self, state, action):
            assert type(action) is int
            return super().apply(state, action)

    plyground.register_game("StrictTree-v0", Strict)
    first = plyground.batched(lambda observations, masks: masks.argmax(1))
    envs = gym.make_vec("StrictTree-v0", 2, opponent=first)
    envs.reset(seed=0)
    assert envs.step(np.ones(2, np.int64))[2].all()
    assert plyground.MonteCarlo("StrictTree-v0", rollout=first).act((0, 1)) in (0, 1)
