"""Searching many positions at once, Gumbel selection, noise and proofs."""

import gymnasium as gym
import numpy as np
import plain_gumbel
import pytest
import torch
from gymnasium import spaces

import plyground
from plyground import CHANCE, MCTS, TERMINAL, PlygroundError, TorchModel

LINES = 0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124
BOARD = plyground.make_game("Game2048-v0", observation="exponents")
ISOLATION = plyground.make_game("Isolation-v0")


def has_line(marks):
    return any(marks & line == line for line in LINES)


class TicTacToe(plyground.Game):
    num_actions, players, observation_space = 9, 2, spaces.MultiBinary((2, 9))

    def initial_state(self):
        return 0, 0

    def to_move(self, state):
        full = state[0] | state[1]
        return TERMINAL if full == 511 or any(map(has_line, state)) else full.bit_count() % 2

    def is_legal(self, state, cell):
        return not (state[0] | state[1]) >> cell & 1

    def apply(self, state, cell):
        mover, after = self.to_move(state), list(state)
        after[mover] |= 1 << cell
        return tuple(after), int(has_line(after[mover]))

    def observe(self, state, out):
        out[:] = np.array(state)[:, None] >> np.arange(9) & 1


class BoundedTicTacToe(TicTacToe):
    value_bound = 1


class Race(plyground.Game):
    """Two players, step rewards, and a die with unequal sides. A state is (total, turn, rolls)."""

    num_actions, players, observation_space = 5, 2, spaces.Box(0, 99, (3,))

    def initial_state(self):
        return 0, 0, 0

    def to_move(self, state):
        return TERMINAL if state[0] > 30 else CHANCE if state[2] else state[1]

    def is_legal(self, state, action):
        return (state[0] + action) % 4 > 0

    def apply(self, state, action):
        return (state[0] + action + 1, 1 - state[1], action % 2), np.sin(state[0] + 3 * action)

    def outcome_count(self, state):
        return 3

    def outcome(self, state, index):
        return (state[0] + index, state[1], 0), (0.31, 0.52, 0.17)[index]

    def chance_points(self, state, outcome):
        return 0.25 * (outcome[0] - state[0])

    def observe(self, state, out):
        out[:] = state

    def from_observation(self, observation):
        return tuple(map(int, observation))


class Network(torch.nn.Module):
    """In float64, so that a row's result hardly depends on its batch. It counts its rows."""

    def __init__(self, game):
        super().__init__()
        torch.manual_seed(0)
        inputs = int(np.prod(game.observation_space.shape))
        self.first = torch.nn.Linear(inputs, 16).double()
        self.last = torch.nn.Linear(16, game.num_actions + 1).double()
        self.calls = []

    def forward(self, observations):
        self.calls.append(len(observations))
        outputs = 3 * self.last(self.first(observations.flatten(1)).sin())
        return outputs[:, :-1], outputs[:, -1].tanh()


def positions(game, count, seed=0):
    """Different states from random games."""
    generator, found, state = np.random.default_rng(seed), {}, game.initial_state()
    while len(found) < count:
        if (mover := game.to_move(state)) == CHANCE:
            state = game.sample(state, generator.random())
        elif mover == TERMINAL:
            state = game.initial_state()
        else:
            found[state] = None
            state = game.apply(state, game.random_action(state, generator.random()))[0]
    return list(found)


def observations(game, count):
    return np.array([game.observation(state) for state in positions(game, count)])


def afterstate_value(boards):
    return np.sin(boards.reshape(len(boards), -1) @ np.arange(boards[0].size))


@pytest.mark.parametrize(
    ("game", "planner", "options"),
    [
        (BOARD, MCTS, {"selection": "gumbel", "simulations": 24}),
        (BOARD, MCTS, {"selection": "puct", "simulations": 40}),
        (BOARD, MCTS, {"value": afterstate_value, "horizon": 3, "max_nodes": 30}),
        (BOARD, MCTS, {"value": None, "simulations": 20}),
        (BOARD, plyground.MonteCarlo, {"rollouts": 3, "horizon": 4}),
        (Race(), MCTS, {"selection": "gumbel", "simulations": 12}),
        (Race(), MCTS, {"selection": "puct", "simulations": 12, "batch": 3}),
    ],
)
def test_each_search_of_a_batch_equals_a_lone_one(game, planner, options):
    policy, batch = planner(game, **{"value": Network(game)} | options), observations(game, 21)
    policy.seed(3)
    found = policy.analyze_batch(batch)
    policy.seed(3)
    assert policy.predict(batch)[0].tolist() == found.actions.tolist()
    for row, observation in enumerate(batch):
        policy.seed(3)
        alone = policy.analyze(observation)
        legal = sorted(alone.visits)
        assert found.actions[row] == alone.action
        assert found.visits[row, legal].tolist() == [alone.visits[action] for action in legal]
        values = [alone.values[action] for action in legal]
        assert found.values[row, legal] == pytest.approx(values, nan_ok=True, rel=1e-5)
        assert found.weights[row, legal].sum() == pytest.approx(1)
        assert np.isnan(np.delete(found.values[row], legal)).all()
        assert np.nanmin(values) - 1e-4 <= found.root_values[row] <= np.nanmax(values) + 1e-4


@pytest.mark.parametrize("as_prior", [lambda network: None, lambda network: network])
def test_a_policy_value_network_runs_once_for_each_leaf(as_prior):
    network = Network(BOARD)
    value = TorchModel(network, outputs="policy_value")
    policy = MCTS(BOARD, simulations=8, value=value, prior=as_prior(network), selection="gumbel")
    network.calls.clear()
    policy.analyze_batch(observations(BOARD, 30))
    assert network.calls == [30] * 9


def test_a_position_that_comes_twice_is_searched_afresh():
    found = MCTS(BOARD, simulations=20, seed=0).analyze_batch(observations(BOARD, 1).repeat(8, 0))
    assert len(set(found.root_values)) == 8


def test_a_finished_game_in_a_batch_has_no_weights():
    over = BOARD.observation(BOARD.from_tiles([[2, 4, 2, 4], [4, 2, 4, 2]] * 2))
    batch = np.array([over, *observations(BOARD, 1)])
    for spec in ("mcts:simulations=20", "greedy", "random", "expectimax:depth=2"):
        found = plyground.make_policy(spec, BOARD).analyze_batch(batch)
        assert found.weights.sum(1) == pytest.approx([0, 1])
        assert (found.actions[0], found.root_values[0]) == (0, 0)


def test_a_game_with_no_from_observation_is_searched_in_its_vector_env():
    plyground.register_game("BatchedNoughts-v0", TicTacToe)
    envs = gym.make_vec("BatchedNoughts-v0", 4)
    batch, info = envs.reset(seed=0)
    policy = MCTS(envs, simulations=20)
    assert (policy.analyze_batch(batch).visits > 0).tolist() == (info["action_mask"] > 0).tolist()
    with pytest.raises(PlygroundError, match="latest of the vector env"):
        policy.predict(batch[:2])


@pytest.mark.parametrize("game", [Race(), TicTacToe()])
@pytest.mark.parametrize(("simulations", "considered"), [(3, 16), (16, 4), (50, 16), (33, 3)])
@pytest.mark.parametrize("temperature", [0, 1])
def test_gumbel_agrees_with_a_plain_reference(game, simulations, considered, temperature):
    network = Network(game)

    def ask(state):
        logits, value = network(torch.as_tensor(game.observation(state)[None]).double())
        return logits[0].detach().float().double().numpy(), float(value.detach().float())

    options = {"considered": considered, "temperature": temperature, "proofs": False}
    policy = MCTS(game, value=network, selection="gumbel", simulations=simulations, **options)
    for state in positions(game, 7):
        analysis = policy.analyze_state(state)
        noise, weights = policy._forest.noise[0], policy._roots.weights[0]
        expected = plain_gumbel.search(game, state, ask, simulations, considered, noise)
        legal, visits, choice, target = expected
        assert (abs(noise).max() > 1e-6) == bool(temperature)  # Less only breaks ties.
        assert (analysis.visits, analysis.action) == (dict(zip(legal, visits, strict=True)), choice)
        assert weights[legal] == pytest.approx(target, abs=1e-5)


def test_sequential_halving_visits_as_published():
    found = MCTS(BOARD, value=Network(BOARD), selection="gumbel", simulations=16).analyze(
        BOARD.observation(BOARD.from_tiles([[0] * 4, [0, 2, 4, 0], [0] * 4, [0] * 4]))
    )
    assert sorted(found.visits.values()) == [2, 2, 6, 6]


def test_an_action_that_was_never_tried_has_no_value():
    game = Race()
    analysis = MCTS(game, value=Network(game), selection="puct", simulations=1).analyze_state(
        (1, 0, 0)
    )
    assert {a for a, value in analysis.values.items() if not np.isnan(value)} == {analysis.action}
    assert max(analysis.values, key=analysis.values.get) == analysis.action


def test_noise_and_temperature_explore_and_are_off_by_default():
    network, batch = Network(BOARD), observations(BOARD, 1).repeat(400, 0)

    def search(**options):
        policy = MCTS(BOARD, value=network, selection="puct", simulations=30, seed=0, **options)
        return policy.analyze_batch(batch)

    plain, noisy, warm = search(), search(noise=1), search(temperature=1)
    assert (plain.weights[np.arange(400), plain.actions] == plain.weights.max(1)).all()
    assert noisy.visits.std(0).sum() > 1.2 * plain.visits.std(0).sum()
    assert np.bincount(warm.actions, minlength=4) / 400 == pytest.approx(
        warm.weights.mean(0), abs=0.06
    )


def test_predict_samples_a_networks_probabilities_when_asked():
    network, batch = Network(BOARD), observations(BOARD, 1).repeat(3000, 0)
    policy, legal = (
        plyground.make_policy(network, BOARD, 0),
        BOARD.action_mask(positions(BOARD, 1)[0]),
    )
    logits = network(torch.as_tensor(batch[:1]).double())[0][0].detach().numpy()
    expected = plain_gumbel.softmax(np.where(legal, logits, -np.inf))
    drawn = policy.predict(batch, deterministic=False)[0]
    assert np.bincount(drawn, minlength=4) / 3000 == pytest.approx(expected, abs=0.03)
    assert len({int(policy.predict(batch[0], deterministic=False)[0]) for _ in range(60)}) > 1
    assert set(policy.predict(batch)[0]) == {expected.argmax()}
    assert policy.analyze_batch(batch[:1]).weights[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("game", [TicTacToe(), BoundedTicTacToe()])
@pytest.mark.parametrize("selection", ["ucb", "puct", "gumbel"])
def test_mcts_wins_in_one_and_blocks_a_loss_in_one(game, selection):
    for seed in range(12):
        policy = MCTS(game, simulations=60, selection=selection, seed=seed)
        assert policy.act((0b110, 0b10000000)) == 0
        assert policy.act((0b11, 0b11000)) == 2


def test_mcts_takes_the_quickest_win():
    moves = "38 6 29 11 16 20 25 5 30 18 15 31 0 22 9 35 4 44 17 39 12 24 27 19 32 10 23 1"
    state = ISOLATION.from_options({"moves": list(map(int, moves.split()))})
    assert ISOLATION.apply(state, MCTS(ISOLATION, simulations=1000, seed=0).act(state))[1] == 1


def test_what_mcts_proves_is_the_solvers_value():
    game = BoundedTicTacToe()
    perfect, policy = plyground.Optimal(game), MCTS(game, simulations=400, seed=0)
    late = [state for state in positions(game, 120) if (state[0] | state[1]).bit_count() >= 4]
    for state in late:
        exact, found = perfect.analyze_state(state).values, policy.analyze_state(state)
        assert found.values[found.action] == exact[found.action] == max(exact.values())
