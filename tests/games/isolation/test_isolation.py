import copy
import json
import pickle
import runpy
import warnings
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from isolation_reference import cell_of, legal, make, mover_wins, random_game, state_of, targets

import plyground
from plyground import TERMINAL, PlygroundError, make_policy
from plyground.games.isolation.counting import SequenceCounter
from plyground.jit import is_compiled
from plyground.policies.policy import PolicyActor
from plyground.policies.values import make_evaluator

BOARDS = [(7, 7), (8, 8), (5, 5), (16, 4), (4, 16), (2, 2), (2, 7), (6, 3)]


@pytest.fixture
def positions(data):
    lines = (data / "isolation-positions.jsonl").read_text().splitlines()
    return [(make(p["width"], p["height"]), p) for p in map(json.loads, lines)]


def test_positions_agree_with_the_courses_board(positions):
    for game, position in positions:
        state, counter = state_of(game, position["moves"]), SequenceCounter(game)
        assert game.legal_actions(state) == position["legal"]
        assert [counter.count(state, plies) for plies in range(1, 7)] == position["perft"]


def test_alphabeta_finds_exactly_the_winning_moves(positions):
    for game, position in positions:
        state, policy = state_of(game, position["moves"]), make_policy("alphabeta:depth=49", game)
        values = policy.analyze(game.observation(state)).values
        assert [action for action, value in values.items() if value > 0] == position["winning"]
        assert policy.act(state) in (position["winning"] or position["legal"])
        assert policy.prove(state) == (1 if position["winning"] else -1)


def test_sequence_counts_from_the_start():
    counts = [SequenceCounter(make()).count(make().initial_state(), n) for n in range(6)]
    assert counts == [1, 49, 2_352, 11_280, 52_672, 232_416]


@pytest.mark.parametrize("kind", ["knight", "queen"])
@pytest.mark.parametrize("size", BOARDS)
def test_rules_agree_with_a_plain_board(size, kind):
    game = make(*size, kind)
    for seed in range(6):
        moves, state = random_game(game, seed), game.initial_state()
        for played, move in enumerate(moves):
            assert game.to_move(state) == played % 2
            assert game.legal_actions(state) == legal(game, moves[:played])
            assert game.from_observation(game.observation(state)) == state
            state, points = game.apply(state, move)
            assert points == (played == len(moves) - 1)
        assert game.to_move(state) == TERMINAL


@pytest.mark.parametrize("size", [(8, 8), (5, 5), (6, 4)])
def test_canonical_is_one_of_the_images_and_the_same_for_all(size):
    game = make(*size)
    grid = np.arange(game.num_actions).reshape(size[::-1])
    images = [np.rot90(side, turns) for side in (grid, grid[::-1]) for turns in range(4)]
    images = [image.ravel() for image in images if image.shape == grid.shape]
    for seed in range(8):
        moves = random_game(game, seed)
        for played in range(len(moves)):
            states = {state_of(game, image[moves[:played]]) for image in images}
            (canonical,) = {game.canonical(state) for state in states}
            assert canonical in states


def reference_shares(game, moves, player):
    def distances(owner):
        found, steps = {}, 0
        layer = targets(game, cell_of(moves, owner), moves)
        while layer:
            steps += 1
            found |= dict.fromkeys(layer, steps)
            layer = {c for cell in layer for c in targets(game, cell, moves)} - found.keys()
        return found

    mover, waiter = distances(len(moves) % 2), distances(1 - len(moves) % 2)
    land = mover.keys() | waiter.keys()
    first = {cell for cell in land if mover.get(cell, 99) <= waiter.get(cell, 99)}
    sign, cells = 1 if player == len(moves) % 2 else -1, (first, land - first)

    def share(counts, padding):
        own, other = counts
        return sign * (own - other) / (own + other + padding)

    links = [sum(len(targets(game, cell, moves)) for cell in own) for own in cells]
    reach = [list(found.values()).count(2) for found in (mover, waiter)]
    return {
        "territory": share(map(len, cells), 2),
        "links": share(links, 4),
        "reach": share(reach, 2),
    }


@pytest.mark.parametrize("size", [(7, 7), (8, 8), (6, 4)])
def test_heuristics_follow_their_definitions(size):
    game = make(*size)
    moves = random_game(game, 3)
    for played in range(2, len(moves)):
        line = moves[:played]
        for player in (0, 1):
            own, other = (targets(game, cell_of(line, p), line) for p in (player, 1 - player))
            row, col = divmod(cell_of(line, player), game.width)
            expected = {
                "null": 0,
                "open": len(own),
                "improved": len(own) - len(other),
                "aggressive": len(own) - 2 * len(other),
                "center": (row - game.height / 2) ** 2 + (col - game.width / 2) ** 2,
                **reference_shares(game, line, player),
            }
            expected["open-0.5*center"] = expected["open"] - expected["center"] / 2
            for name, value in expected.items():
                evaluator = make_evaluator(name, game)
                assert evaluator.value(state_of(game, line), player) == value, name
                assert abs(value) < evaluator.gain(1.0)


def test_the_example_learns_a_sum_that_beats_territory():
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "isolation_weights.py"))
    assert example["share_of_wins"](example["learn"](1, 20), 600, seed=0) > 0.5


def test_both_libraries_checkers_pass_without_a_warning():
    sb3_checker = pytest.importorskip("stable_baselines3.common.env_checker")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make("Isolation-v0").unwrapped)
        sb3_checker.check_env(gym.make("Isolation-v0"))


@pytest.mark.parametrize("opponent", ["random", "alphabeta:depth=2", "mcts:simulations=10"])
def test_the_vector_env_equals_sync_vector_env(opponent):
    native, sync = (
        gym.make_vec("Isolation-v0", 3, mode, width=5, height=4, opponent=opponent)
        for mode in ("vector_entry_point", "sync")
    )
    draws, ended = np.random.default_rng(0), 0
    ours, theirs = native.reset(seed=5), sync.reset(seed=5)
    for _ in range(60):
        np.testing.assert_equal(ours, theirs)
        # Now and then the noise outweighs the mask, and an action is illegal.
        actions = (ours[-1]["action_mask"] + 1.3 * draws.random((3, 20))).argmax(1)
        ours, theirs = native.step(actions), sync.step(actions)
        ended += ours[2].sum()
    assert ended > 5


@pytest.mark.parametrize("seat", [0, 1])
def test_the_agent_gets_its_seat_and_the_result(seat):
    env = gym.make("Isolation-v0", seat=seat, opponent="alphabeta:depth=2")
    game, results = env.unwrapped.game, set()
    for seed, spec in enumerate(["random", "alphabeta:depth=8,value=territory"] * 3):
        policy, (observation, info), over = (
            make_policy(spec, env, seed),
            env.reset(seed=seed),
            False,
        )
        while not over:
            assert observation[0].sum() % 2 == seat == observation[3].mean()
            observation, reward, over, _, info = env.step(policy.predict(observation)[0])
            assert over or reward == 0
        assert reward == info["score"] == (-1 if game.seat(env.unwrapped.state) == seat else 1)
        results.add(reward)
    assert results == {-1, 1}


def test_a_position_seats_the_agent_and_copies_replay_it():
    env = gym.make("Isolation-v0", seat=0, opponent="mcts:simulations=10")
    observation, info = env.reset(seed=0, options={"moves": [24, 0, 9]})
    assert [np.flatnonzero(plane).tolist() for plane in observation[:3]] == [[0, 9, 24], [0], [9]]
    assert observation[3].all()
    assert np.flatnonzero(info["action_mask"]).tolist() == [15]
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = env.step(15)
    for other in copies:
        np.testing.assert_equal(other.step(15), expected)


def test_an_actor_as_opponent_is_compiled_and_replies_the_same():
    game = make()
    for spec in ("greedy", "greedy:value=territory"):
        policy = plyground.make_policy(spec, game)
        fast, plain = policy.as_opponent(), PolicyActor(policy)
        assert is_compiled(fast)
        for seed in range(20):
            state = state_of(game, random_game(game, seed)[:3])
            assert fast.choose(state, seed) == plain.choose(state, seed)


def test_an_opponents_illegal_move_is_reported():
    env = gym.make("Isolation-v0", seat=0, opponent=lambda observation, mask: 3)
    env.reset(seed=0)
    with pytest.raises(PlygroundError, match="opponent chose the illegal action 3"):
        env.step(3)


@pytest.mark.parametrize(
    "spec", ["expectimax:depth=20", "mcts:simulations=3000", "montecarlo:rollouts=300,horizon=none"]
)
def test_other_planners_play_both_seats(spec):
    game, seats = make(5, 4), set()
    policy = make_policy(spec, game, seed=0)
    for seed in range(40):
        # Random rollouts can be trusted only a move from the end.
        line = random_game(game, seed)[: -1 if "montecarlo" in spec else -4]
        winning = [move for move in legal(game, line) if not mover_wins(game, [*line, move])]
        if 0 < len(winning) < len(legal(game, line)):
            assert policy.act(state_of(game, line)) in winning
            seats.add(len(line) % 2)
    assert seats == {0, 1}


def test_rendering():
    game = make(4, 3)
    state = state_of(game, [0, 11, 6])
    assert game.render_text(state).splitlines() == [
        "   a b c d",
        " 1 # . + .",
        " 2 . + 0 .",
        " 3 . . . 1",
        "Player 1 to move",
    ]
    frames = [game.render_image(one, 0) for one in (game.initial_state(), state)]
    assert frames[0].shape == frames[1].shape
    assert frames[0].dtype == np.uint8
    assert (frames[0] != frames[1]).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"width": 9, "height": 8}, "at most 64 cells"),
        ({"width": 1}, "width must be"),
        ({"height": 2.5}, "height must be"),
        ({"moves": "quen"}, "Did you mean 'queen'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(PlygroundError, match=message):
        plyground.make_game("Isolation-v0", **arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moves": [0, 0]}, "Move 2, action 0, is illegal"),
        ({"moves": [49]}, "Move 1 must be"),
        ({"moves": "0 1"}, "list of actions"),
        ({"move": []}, "Did you mean 'moves'"),
    ],
)
def test_bad_positions(options, message):
    with pytest.raises(PlygroundError, match=message):
        gym.make("Isolation-v0").reset(options=options)


@pytest.mark.parametrize(
    "place", [(0, 0, 0), (0, 6, 6), (1, 0, 0), (1, 6, 6), (2, 1, 2), (3, 0, 0)]
)
def test_an_impossible_observation_is_refused(place):
    observation = make().observation(state_of(make(), [24, 0, 9]))
    observation[place] ^= 1
    with pytest.raises(PlygroundError, match="not an Isolation observation"):
        make().from_observation(observation)


class TestPettingZoo:
    @pytest.fixture
    def aec_env(self):
        pytest.importorskip("pettingzoo")
        from plyground.pettingzoo import aec_env

        return aec_env

    @pytest.mark.filterwarnings("ignore::DeprecationWarning")
    @pytest.mark.filterwarnings("ignore::UserWarning")  # Advice that its own board games waive.
    def test_its_own_checks(self, aec_env):
        from pettingzoo.test import api_test, seed_test

        api_test(aec_env(), num_cycles=200)
        api_test(aec_env("Isolation-v0", width=5, height=5, moves="queen"), num_cycles=100)
        seed_test(aec_env, num_cycles=50)

    def test_rendering(self, aec_env, monkeypatch):
        monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
        for mode, kind in [("ansi", str), ("rgb_array", np.ndarray), ("human", type(None))]:
            env = aec_env(render_mode=mode)
            env.metadata["render_fps"] = 1000
            env.reset()
            assert isinstance(env.render(), kind)
            env.close()

    def test_the_last_mover_wins(self, aec_env):
        env, totals = aec_env(), {}
        for seed in range(4):
            env.reset()
            moves = random_game(make(), seed)
            remaining = iter(moves)
            for agent in env.agent_iter():
                _, totals[agent], terminated, _, _ = env.last()
                env.step(None if terminated else next(remaining))
            assert totals == {f"player_{len(moves) % 2}": -1, f"player_{1 - len(moves) % 2}": 1}

    def test_illegal_actions(self, aec_env):
        env = aec_env(max_illegal_moves=2)
        env.reset(options={"moves": [3]})
        assert not env.observe("player_0")["action_mask"].any()
        env.step(3)
        assert (env.agent_selection, *env.last()[1:4]) == ("player_1", 0, False, False)
        env.step(3)
        assert all(env.truncations.values())
        env = aec_env(on_illegal="terminate")
        env.reset(options={"moves": [3]})
        with pytest.raises(ValueError, match="from 0 to 48"):
            env.step(49)
        env.step(3)
        assert env.rewards == {"player_0": 1, "player_1": -1}

    def test_one_player_is_refused(self, aec_env):
        with pytest.raises(PlygroundError, match="one player"):
            aec_env("Game2048-v0")
