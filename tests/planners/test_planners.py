import copy
import functools
import pickle

import gymnasium as gym
import numpy as np
import plain_2048
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import plyground
from plyground import PlygroundError, make_policy
from plyground.core.actor import Actor
from plyground.core.batch import Batch
from plyground.core.evaluator import Evaluator
from plyground.planners.expectimax.search import ExpectimaxSearch
from plyground.planners.mcts.forest import NONE
from plyground.planners.rollouts import Rollouts
from plyground.policies.values import make_evaluator

ENV = "Game2048-v0"
GAME = plyground.make_game(ENV, observation="exponents")
SMALL = plyground.make_game(ENV, observation="exponents", size=(2, 3))
BOARDS = [
    [[2, 4, 8, 16], [32, 64, 128, 4], [2, 2, 16, 8], [4, 8, 0, 2]],
    [[512, 64, 8, 2], [128, 32, 4, 8], [16, 8, 2, 4], [4, 4, 16, 0]],
    [[32768, 32768, 8, 2], [128, 32, 4, 8], [16, 8, 2, 4], [4, 64, 16, 2]],
    [[65536, 256, 8, 2], [128, 32, 4, 8], [16, 8, 2, 4], [4, 4, 16, 0]],
]


def observe(board, game=GAME):
    return game.observation(game.from_tiles(board))


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize(("depth", "cutoff"), [(1, 0), (2, 0), (4, 0), (3, 0.07)])
def test_expectimax_agrees_with_plain_recursion(board, depth, cutoff):
    policy = plyground.Expectimax(GAME, depth=depth, cutoff=cutoff)
    options = {"add_points": False, "lost": policy.evaluator.floor, "cutoff": cutoff}
    expected = plain_2048.expectimax(board, depth, plain_2048.rows_heuristic, **options)
    analysis = policy.analyze(observe(board))
    assert analysis.values == pytest.approx(expected, rel=1e-12 if cutoff == 0 else 1e-2)
    assert (analysis.depth, analysis.compiled) == (depth, True)


def test_expectimax_lists_an_open_boards_many_outcomes_in_parts():
    board = [[2, 2, 0, 0], [0, 4, 0, 0], [0] * 4, [0] * 4]
    policy = plyground.Expectimax(GAME, depth=3, cutoff=0)
    options = {"add_points": False, "lost": policy.evaluator.floor}
    expected = plain_2048.expectimax(board, 3, plain_2048.rows_heuristic, **options)
    assert policy.analyze(observe(board)).values == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("four", [0, 0.1, 0.8, 1])
@given(
    cells=st.lists(st.sampled_from([0, 1, 1, 2, 3, 9, 13, 14]), min_size=15, max_size=15),
    limits=st.sampled_from([(2, 0), (3, 0), (3, 0.6), (9, 0.95)]),
)
def test_the_search_on_words_agrees_with_the_general_one(four, cells, limits):
    (depth, cutoff), lines = limits, lines_with(four)
    state = lines.game.from_observation(np.array([0, *cells], np.uint8).reshape(4, 4))
    assume(sum(cells) and cells.count(0) < 6)
    quick, general = searches_with(four, cutoff)
    for search in (quick, general):
        search.run(state, depth)
    assert quick.found() == pytest.approx(general.found(), rel=1e-12)


def test_a_copy_of_expectimax_gives_the_same_values():
    policy, board = plyground.Expectimax(GAME, depth=3), observe(BOARDS[0])
    for other in (copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))):
        assert other.analyze(board).values == policy.analyze(board).values


@functools.cache
def lines_with(four):
    return make_evaluator("rows", plyground.make_game(ENV, four_probability=four))


@functools.cache
def searches_with(four, cutoff):
    """With exact tables, whose values do not depend on the order of the search."""
    searches = lines_with(four).expectimax(cutoff), ExpectimaxSearch(lines_with(four), cutoff)
    for search in searches:
        search.successors.table.exact = True
    return searches


def test_a_lone_rollout_plays_as_one_in_a_batch_does():
    class InBatches(Actor):
        batched = True

    start, returns = SMALL.from_tiles([[2, 0, 4], [0, 8, 0]]), []
    for actor in (Actor(SMALL), InBatches(SMALL)):
        rollouts = Rollouts(Batch(SMALL, 1), actor, Evaluator(SMALL), horizon=12)
        returns.append(rollouts.evaluate([start] * 30)[0].tolist())
    assert returns[0] == returns[1]
    assert len(set(returns[0])) > 5


def test_a_value_function_has_rewards_added_and_a_heuristic_does_not():
    board, batches = [[2, 2, 4], [0, 8, 4]], []

    def empty_cells(observations):
        batches.append(len(observations))
        return (observations == 0).sum(axis=(1, 2))

    for value, add_points, lost in [
        (empty_cells, True, 0),
        (plyground.heuristic(empty_cells, floor=-5), False, -5),
    ]:
        expected = plain_2048.expectimax(
            board, 4, lambda after: np.sum(np.array(after) == 0), add_points=add_points, lost=lost
        )
        policy = plyground.Expectimax(SMALL, depth=4, cutoff=0, value=value)
        assert policy.analyze(observe(board, SMALL)).values == pytest.approx(expected)
    assert len(batches) == 2


@pytest.mark.parametrize(
    "spec",
    [
        "random",
        "expectimax:depth=3,value=zero,cutoff=0",
        "montecarlo:rollouts=3,horizon=5",
        "mcts:simulations=40,reuse=true",
    ],
)
def test_compiled_and_interpreted_runs_agree(spec):
    fast, slow = (make_policy(spec, game, 5) for game in (SMALL, plain_2048.Interpreted(SMALL)))
    env = gym.make(ENV, observation="exponents", size=(2, 3))
    observation, _ = env.reset(seed=0)
    for _ in range(6):
        ours, theirs = fast.analyze(observation), slow.analyze(observation)
        assert (ours.compiled, theirs.compiled) == (True, False)
        assert (ours.action, ours.visits) == (theirs.action, theirs.visits)
        assert ours.values == pytest.approx(theirs.values, rel=1e-12)
        observation = env.step(ours.action)[0]


def test_monte_carlo_estimates_the_exact_value_of_random_play():
    def random_play(board):
        options = plain_2048.moves(board).values()
        return np.mean([points + after_move(after) for after, points in options] or [0])

    known = {}

    def after_move(after):
        if str(after) not in known:
            known[str(after)] = sum(p * random_play(one) for one, p in plain_2048.spawns(after))
        return known[str(after)]

    game, board = plyground.make_game(ENV, size=2), [[2, 2], [4, 0]]
    exact = {
        a: points + after_move(after) for a, (after, points) in plain_2048.moves(board).items()
    }
    policy = plyground.MonteCarlo(game, rollouts=20_000, horizon=None, seed=0)
    assert policy.analyze(observe(board, game)).values == pytest.approx(exact, rel=0.02)


def test_mcts_approaches_the_optimal_value():
    game, board = plyground.make_game(ENV, size=2), [[8, 4], [16, 0]]
    exact = plain_2048.expectimax(board, 12, lambda after: 0, add_points=True, lost=0)
    analysis = plyground.MCTS(game, simulations=200_000, seed=0).analyze(observe(board, game))
    assert analysis.action == max(exact, key=exact.get)
    assert analysis.values[analysis.action] == pytest.approx(max(exact.values()), rel=0.05)
    assert sum(analysis.visits.values()) == 200_000


def test_mcts_is_blind_to_the_scale_of_values():
    analyses = [
        make_policy(f"mcts:value={scale}*rows", GAME, 0).analyze(observe(BOARDS[0]))
        for scale in (1, 1024, 2**-10)
    ]
    assert analyses[0].visits == analyses[1].visits == analyses[2].visits


def test_each_selection_rule_spreads_visits_its_own_way():
    def visits(**options):
        policy = plyground.MCTS(SMALL, simulations=600, seed=0, **options)
        return policy.analyze(observe([[2, 0, 4], [0, 8, 0]], SMALL)).visits

    assert min(visits(selection="random").values()) > 100
    assert max(visits(selection="greedy").values()) > max(visits(selection="ucb").values())
    guided = visits(prior=lambda obs, mask: int(np.flatnonzero(mask)[-1]), exploration=100)
    assert guided[3] > 400


def test_reuse_keeps_the_subtree_within_a_bounded_tree():
    env = gym.make(ENV, size=(2, 3))
    policy = plyground.MCTS(env, simulations=300, reuse=True, max_nodes=400, seed=0)
    (observation, _), over, totals = env.reset(seed=0), False, []
    while not over:
        analysis = policy.analyze(observation)
        totals.append(sum(analysis.visits.values()))
        nodes = policy._forest.nodes[: analysis.nodes]
        children = np.flatnonzero(nodes["child"] != NONE)
        assert analysis.nodes <= 400
        assert (nodes["parent"][nodes["child"][children]] == children).all()
        observation, _, over, _, _ = env.step(analysis.action)
    assert totals[0] == 300
    assert max(totals) > 320


@pytest.mark.parametrize("spec", ["mcts:rollout=ntuple", "montecarlo:rollout=ntuple,horizon=2"])
def test_a_short_rollout_ends_in_the_networks_value(spec):
    observation = observe([[64, 32, 8, 2], [4, 2, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    alone = max(make_policy("ntuple", GAME).analyze(observation).values.values())
    analysis = make_policy(spec, GAME, 0).analyze(observation)
    assert analysis.compiled
    assert analysis.values[analysis.action] == pytest.approx(alone, rel=0.05)
    assert alone > 50_000


@pytest.mark.parametrize(
    "spec",
    [
        "greedy",
        "expectimax:depth=2",
        "minimax:depth=2",
        "alphabeta",
        "montecarlo",
        "ntuple",
        "mcts:rollout=ntuple",
    ],
)
@pytest.mark.parametrize("top", [[32768, 32768, 0, 0], [65536, 0, 0, 0]])
def test_planners_play_on_from_the_largest_tiles(spec, top):
    env = gym.make(ENV)
    policy = make_policy(spec, env, 0)
    env.reset(seed=0, options={"board": [top, [4, 2, 0, 0], [0] * 4, [0] * 4]})
    for _ in range(150):
        _, _, over, _, info = env.step(policy.act(env.unwrapped.state))
    assert not over
    assert info["score"] > 1_000


@pytest.mark.parametrize("spec", ["greedy", "expectimax:depth=2", "montecarlo", "mcts"])
@pytest.mark.parametrize("size", [(3, 3), (8, 8)])
def test_planners_play_other_sizes(spec, size):
    env = gym.make(ENV, size=size, on_illegal="raise")
    policy = make_policy(spec + ":horizon=10" * (spec == "mcts"), env, 0)
    observation, _ = env.reset(seed=0)
    for _ in range(20):
        observation, _, _, _, info = env.step(policy.predict(observation)[0])
    assert info["score"] > 0
    assert policy.compiled


@pytest.mark.parametrize("capacity", [1 << 21, 300])
def test_expectimax_values_the_leaves_of_many_positions_together(capacity, monkeypatch):
    boards = [[[2, 2, 4], [0, 8, 4]], [[2, 4, 8], [4, 8, 2]], [[0, 2, 0], [16, 0, 4]]] * 3
    observations, calls = np.array([observe(board, SMALL) for board in boards]), []

    def value(afterstates):
        calls.append(len(afterstates))
        return np.sin(afterstates.reshape(-1, 6) @ np.arange(6.0))

    monkeypatch.setattr("plyground.planners.expectimax.tape._CAPACITY", capacity)
    policy = plyground.Expectimax(SMALL, depth=3, value=value)
    found = policy.analyze_batch(observations)
    assert policy.batched
    assert len(calls) in ([1] if capacity > 300 else range(2, 10))
    assert policy.predict(observations)[0].tolist() == found.actions.tolist()
    for row in (0, 2, 6, 8):
        alone = policy.analyze(observations[row])
        assert {a: found.values[row, a] for a in alone.values} == pytest.approx(alone.values)
        assert (found.actions[row], found.visits[row].sum()) == (alone.action, len(alone.values))


def test_a_time_budget_reports_the_deepest_finished_search():
    timed = make_policy("expectimax:seconds=0.02", GAME).analyze(observe(BOARDS[0]))
    fixed = plyground.Expectimax(GAME, depth=timed.depth).analyze(observe(BOARDS[0]))
    assert timed.values == fixed.values
    assert make_policy("expectimax:seconds=60,depth=2", GAME).analyze(observe(BOARDS[0])).depth == 2


@pytest.mark.parametrize("name", ["expectimax", "montecarlo", "mcts"])
def test_no_time_at_all_still_gives_a_legal_action(name):
    board = [[2, 4, 8, 16], [0] * 4, [0] * 4, [0] * 4]
    assert make_policy(f"{name}:seconds=1e-6", GAME).predict(observe(board))[0] == 2


def test_automatic_depth_grows_as_the_board_fills():
    policy, open_board = make_policy("expectimax", GAME), [[2, 0, 0, 0], *[[0] * 4] * 3]
    assert policy.analyze(observe(BOARDS[0])).depth > policy.analyze(observe(open_board)).depth


def test_predict_takes_a_batch():
    policy, batch = make_policy("greedy", GAME), np.array([observe(board) for board in BOARDS])
    actions, memory = policy.predict(batch)
    assert memory is None
    assert actions.tolist() == [policy.predict(one.astype(np.float32))[0] for one in batch]


@pytest.mark.parametrize(
    "observation", [np.zeros((3, 3)), np.full((4, 4), 2048), np.full((4, 4), np.nan), "board"]
)
def test_bad_observations_are_refused(observation):
    with pytest.raises(PlygroundError, match="observation"):
        make_policy("greedy", GAME).predict(observation)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("expectimx", "Did you mean 'expectimax'"),
        ("expectimax:dept=3", "Did you mean 'depth'"),
        ("expectimax:depth=0", "depth"),
        ("expectimax:depth", "key=value"),
        ("expectimax:value=row", "Did you mean 'rows'"),
        ("mcts:seconds=-1", "seconds"),
        ("mcts:rollout=(greedy", "brackets"),
        ("mcts:max_nodes=1e9", "GB of memory"),
        ("mcts:prior=random,selection=ucb", "puct"),
        ("./missing", "no model"),
    ],
)
def test_bad_specs_are_refused(spec, message):
    with pytest.raises(PlygroundError, match=message):
        make_policy(spec, GAME)


def test_specs_nest_and_ignore_case():
    policy = make_policy("MonteCarlo:Rollouts=1e1, rollout=(greedy:value=rows), horizon=3", GAME)
    assert set(policy.analyze(observe(BOARDS[0])).visits.values()) == {10}


def test_one_policy_serves_several_threads(python):
    code = """
from concurrent.futures import ThreadPoolExecutor
import plyground

game = plyground.make_game("Game2048-v0", observation="exponents")
tiles = ([[2 << n, 4, 2, 0], *[[0, 0, 8, 0]] * 3] for n in range(8))
boards = [game.observation(game.from_tiles(one)) for one in tiles]
exact, sampled = plyground.Expectimax(game, depth=3), plyground.MCTS(game, simulations=60)
with ThreadPoolExecutor(4) as pool:
    together = [found.values for found in pool.map(exact.analyze, boards * 20)]
    visits = {sum(found.visits.values()) for found in pool.map(sampled.analyze, boards * 20)}
print(together == [exact.analyze(board).values for board in boards] * 20, visits)
"""
    assert python(code) == "True {60}\n"
