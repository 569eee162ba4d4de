"""Search in a learned model, against mctx, exact values and the rules themselves."""

import collections
import pickle
import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground import CHANCE, MCTS, TERMINAL, Dynamics, PlygroundError
from plyground.policies.positions import Positions

SELECTIONS = "puct", "gumbel"


class Rooms(plyground.Game):
    """Only gives roots: a number, and a mask that lacks every fourth action if `masked`."""

    def __init__(self, states, actions, masked=False):
        self.observation_space, self.num_actions = spaces.Discrete(states), actions
        self.masked = masked

    def initial_state(self):
        return 0

    def to_move(self, state):
        return 0

    def is_legal(self, state, action):
        return not self.masked or (state + action) % 4 != 0

    def apply(self, state, action):
        raise AssertionError("The search used the rules.")

    def observe(self, state, out):
        out[...] = state

    def from_observation(self, observation):
        return int(observation)


class Tables(Dynamics):
    """A random model with discounts of every kind. RandomState's draws never change."""

    def __init__(self, seed=0, states=12, actions=5):
        draws, shape = np.random.RandomState(seed), (states, actions)
        self.next, self.rewards = draws.randint(states, size=shape), draws.randn(*shape)
        self.discounts = draws.choice([0.9, 1.0, -1.0, -0.5, 0.0], shape)
        self.logits, self.values = draws.randn(*shape), draws.randn(states)

    def initial(self, observations):
        return observations, self.logits[observations], self.values[observations]

    def step(self, states, actions):
        after, moves = self.next[states, actions], (states, actions)
        paid = self.rewards[moves], self.discounts[moves]
        return after, *paid, self.logits[after], self.values[after]


def search(model, count=12, actions=5, **options):
    policy = MCTS(Rooms(count, actions), dynamics=model, **{"simulations": 20, "seed": 0} | options)
    return policy.analyze_batch(np.arange(count))


def assert_same(found, expected):
    np.testing.assert_array_equal(found.visits, expected.visits)
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-9)


@pytest.mark.parametrize(
    ("tables", "simulations", "considered", "actions", "visits", "weights", "values"),
    [
        (
            (0, 12, 5),
            40,
            16,
            [3, 4, 4, 3],
            [[0, 17, 6, 17, 0], [15, 5, 5, 0, 15]],
            [0.765056, 0.98697, 0.988211, 0.830532],
            [0.684242, 2.083502, 1.744374, -0.060726],
        ),
        (
            (3, 200, 9),
            7,
            4,
            [5, 0, 0, 3],
            [[0, 1, 0, 1, 0, 3, 0, 2, 0], [3, 1, 0, 0, 0, 1, 0, 0, 2]],
            [0.951511, 0.896952, 0.498473, 0.600978],
            [3.257263, 0.928752, 0.663401, 0.619979],
        ),
    ],
)
def test_gumbel_gives_what_mctx_gives(
    tables, simulations, considered, actions, visits, weights, values
):
    """The figures are from `gumbel_muzero_policy` of mctx 0.0.71, with `gumbel_scale=0`."""
    options = {"selection": "gumbel", "simulations": simulations, "considered": considered}
    policy = MCTS(Rooms(*tables[1:], masked=True), dynamics=Tables(*tables), **options)
    found = policy.analyze_batch(np.arange(4))
    assert (found.actions.tolist(), found.visits[:2].tolist()) == (actions, visits)
    assert found.weights.max(1) == pytest.approx(weights, abs=1e-6)
    assert found.values[range(4), actions] == pytest.approx(values, abs=1e-6)


class Dice(Dynamics):
    """Two moves, each followed by chance, in 6 rooms. Its own values are all 0."""

    outcomes = 4

    def __init__(self, seed):
        draws = np.random.default_rng(seed)
        self.rewards, self.paid = draws.normal(size=(6, 3)), draws.normal(size=(6, 3, 4))
        self.discounts = draws.choice([1.0, 0.8, -1.0], (6, 3))
        self.later = draws.choice([1.0, 0.5, -0.9, 0.0], (6, 3, 4))
        self.chances = draws.dirichlet(np.ones(4), (6, 3))
        self.next = draws.integers(6, size=(6, 3, 4))
        self.logits, self.calls = np.zeros((6, 3)), []

    def exact(self, moves):
        """Each action's value in each room, by backward induction."""
        future = self.exact(moves - 1).max(1) if moves > 1 else np.zeros(6)
        after = self.paid + self.later * future[self.next]
        return self.rewards + self.discounts * (self.chances * after).sum(2)

    def initial(self, rooms):
        self.calls.append("i")
        return (rooms, np.full(len(rooms), 2)), np.zeros((len(rooms), 3)), np.zeros(len(rooms))

    def step(self, latents, actions):
        self.calls.append("s")
        move, after = (latents[0], actions), {"latents": latents, "actions": actions}
        logits = np.log(self.chances[move])
        return after, self.rewards[move], self.discounts[move], logits, 0 * actions

    def resolve(self, after, outcomes):
        self.calls.append("r")
        rooms, left = after["latents"]
        turn = rooms, after["actions"], outcomes
        discounts, logits = self.later[turn] * (left > 1), self.logits[self.next[turn]]
        return (self.next[turn], left - 1), self.paid[turn], discounts, logits, 0 * outcomes


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("batch", [1, 8])
def test_with_chance_and_two_players_puct_reaches_the_exact_values(seed, batch):
    exact = (model := Dice(seed)).exact(2)
    found = search(model, 6, 3, simulations=20_000, batch=batch)
    assert (found.visits.sum(1) == 20_000).all()
    assert exact[range(6), found.actions] == pytest.approx(exact.max(1), abs=0.03)
    assert found.values[range(6), found.actions] == pytest.approx(exact.max(1), abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_with_chance_and_two_players_gumbel_reaches_the_exact_values(seed):
    """Below the root it may never try a move, so there it is given only the best."""
    model = Dice(seed)
    model.logits = np.where(model.exact(1) == model.exact(1).max(1, keepdims=True), 0, -np.inf)
    found = search(model, 6, 3, selection="gumbel", simulations=20_000)
    assert found.values == pytest.approx(model.exact(2), abs=0.01)
    assert found.actions.tolist() == model.exact(2).argmax(1).tolist()


@pytest.mark.parametrize("selection", SELECTIONS)
def test_many_unlikely_outcomes_count_as_much_as_they_should(selection):
    class Lottery(Dynamics):
        outcomes = 102

        def initial(self, rows):
            return rows, np.zeros((len(rows), 1)), 0 * rows

        def step(self, rows, actions):
            logits = np.array([np.log(100), *[0.0] * 100, -np.inf])
            return rows, 0, 1, np.tile(logits, (len(rows), 1)), 0 * rows + 0.5

        def resolve(self, rows, outcomes):
            assert outcomes.max() < 101
            return rows, outcomes > 0, 0, np.zeros((len(rows), 1)), 0 * rows

    found = search(Lottery(), 12, 1, selection=selection, simulations=30)
    assert found.values == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("selection", SELECTIONS)
def test_one_call_serves_all_the_trees(selection):
    model, sizes = Tables(states=2_000), []
    model.discounts[:], step = 1.0, model.step
    model.step = lambda states, actions: sizes.append(len(states)) or step(states, actions)
    search(model, 2_000, selection=selection)
    assert sizes == [2_000] * 20
    search(model := Dice(0), 6, 3, selection=selection)
    assert model.calls.count("i") == 1
    assert max(map(model.calls.count, "sr")) <= 20


class ByTheRules(Dynamics):
    """A game's own rules, with its states as latents."""

    def __init__(self, game):
        self.game = game

    def judge(self, states):
        latents = np.fromiter(states, object)
        masks = np.array([self.game.action_mask(state) for state in states])
        return latents, np.where(masks, 0, -np.inf), np.zeros(len(states))

    def initial(self, observations):
        return self.judge([self.game.from_observation(one) for one in observations])

    def step(self, states, actions):
        assert all(map(self.game.is_legal, states, actions.tolist()))
        after, points = zip(*map(self.game.apply, states, actions.tolist()), strict=True)
        latents, logits, values = self.judge(after)
        discounts = [0 if self.game.to_move(one) == TERMINAL else -1 for one in after]
        return latents, points, discounts, logits, values


@pytest.mark.parametrize("selection", SELECTIONS)
def test_a_model_of_connect_four_takes_a_win_and_blocks_a_loss(selection):
    game = plyground.make_game("ConnectFour-v0")
    policy = MCTS(game, dynamics=ByTheRules(game), selection=selection, simulations=1_000)
    state = game.initial_state()
    for column in (5, 0, 5, 0, 5):
        state, _ = game.apply(state, column)
    assert policy.predict(game.observation(state))[0] == 5
    winning = policy.analyze(game.observation(game.apply(state, 1)[0]))
    assert (winning.action, winning.values[5]) == (5, 1)


def test_a_small_discount_does_not_hide_untried_moves():
    class Chain(Dynamics):
        """Every move seems worth 10. The second move that the prior likes less pays more."""

        def initial(self, rows):
            return 0 * rows, np.zeros((len(rows), 2)), 0 * rows + 10

        def step(self, depths, actions):
            rewards = np.where(depths, 10 + 10 * actions, 9)
            logits = np.tile([1.0, 0.0], (len(depths), 1))
            return depths + 1, rewards, 0.1 * (depths == 0), logits, 0 * depths + 10

    assert search(Chain(), 1, 2, simulations=200).root_values == pytest.approx(11, abs=0.2)


Pair = collections.namedtuple("Pair", "state nothing")


class Packed(Tables):
    """The same model, with its latents in another form."""

    def __init__(self, pack, unpack):
        super().__init__()
        self.pack, self.unpack = pack, unpack

    def initial(self, observations):
        states, *rest = super().initial(observations)
        return self.pack(states), *rest

    def step(self, latents, actions):
        states, *rest = super().step(self.unpack(latents), np.asarray(actions))
        return self.pack(states), *rest


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda s: s.astype(str), lambda s: s.astype(int)),
        (
            lambda s: np.eye(12, dtype=bool)[s].reshape(-1, 3, 4),
            lambda s: s.reshape(-1, 12).argmax(1),
        ),
        (lambda s: {"a": [s // 4, Pair(s % 4, None)]}, lambda s: 4 * s["a"][0] + s["a"][1].state),
    ],
)
def test_latents_come_back_as_they_were_given(pack, unpack):
    assert_same(search(Packed(pack, unpack), simulations=150), search(Tables(), simulations=150))


def test_latents_of_a_wider_dtype_lose_nothing():
    class Halves(Dynamics):
        def initial(self, rows):
            return rows.astype(np.uint8), np.zeros((len(rows), 1)), 0 * rows

        def step(self, sums, actions):
            return sums + 0.5, sums, 1, np.zeros((len(sums), 1)), 0 * sums

    assert search(Halves(), 1, 1, simulations=3).values == pytest.approx((0 + 0.5 + 1.5) / 3)


def test_torch_latents_keep_their_dtype_and_bring_tensors():
    torch = pytest.importorskip("torch")

    class Tensors(Packed):
        def step(self, latents, actions):
            assert (latents.dtype, actions.dtype) == (torch.bfloat16, torch.int64)
            assert not torch.is_grad_enabled()
            after, *rest = super().step(latents, actions)
            return after, *(torch.tensor(part) for part in rest[:3]), torch.tensor(rest[3])[:, None]

    model = Tensors(lambda s: torch.tensor(s).bfloat16(), lambda s: s.long().numpy())
    assert_same(search(model, simulations=150), search(Tables(), simulations=150))


@pytest.mark.parametrize("is_module", [True, False])
def test_torch_modules_run_as_in_evaluation_and_are_left_as_they_were(is_module):
    torch = pytest.importorskip("torch")
    nn = torch.nn

    class Model(Dynamics, *[nn.Module] * is_module):
        def __init__(self):
            super().__init__()
            self.net = nn.Sequential(nn.Linear(4, 7), nn.BatchNorm1d(7), nn.Dropout()).double()

        def initial(self, observations):
            assert isinstance(observations, torch.Tensor) == is_module
            rows = self.net(observations if is_module else torch.tensor(observations).double())
            return rows[:, :4], rows[:, 4:6], rows[:, 6]

        def step(self, latents, actions):
            rows = self.net(latents + actions[:, None])
            return rows[:, :4], rows[:, 0], 0.9, rows[:, 4:6], rows[:, 6]

    envs, model = gym.make_vec("CartPole-v1", 3), Model()
    observations, _ = envs.reset(seed=0)
    policy = MCTS(envs, dynamics=model, selection="gumbel", simulations=10)
    found = policy.analyze_batch(observations)
    assert policy.analyze(observations[1]).values == pytest.approx(dict(enumerate(found.values[1])))
    assert model.net.training
    assert model.net[1].num_batches_tracked == 0


def test_a_time_budget_stops_the_search():
    policy = MCTS(Rooms(12, 5), dynamics=Tables(), seconds=1e-6)
    assert 0 < sum(policy.analyze(0).visits.values()) < policy.simulations


@pytest.mark.parametrize("selection", SELECTIONS)
def test_noise_and_temperature_vary_the_moves_within_the_mask(selection):
    model = Tables()
    model.logits[0], model.rewards[:], model.values[:] = [0, *[-np.inf] * 4], 0, 0
    options = {"selection": selection, "noise": 0.5, "temperature": 1, "seed": 0}
    policy = MCTS(Rooms(12, 5, masked=True), dynamics=model, simulations=12, **options)
    assert set(policy.predict(np.zeros(100, int))[0].tolist()) == {1, 2, 3}


class Blind(Dynamics):
    """For any env. It values what it is shown, and keeps that."""

    outcomes = 3

    def __init__(self, actions):
        self.actions = actions

    def judge(self, latents, width):
        return latents, np.sin(latents[:, None] * np.arange(width)), np.cos(latents)

    def initial(self, observations):
        self.shown = observations
        rows = observations["board"] if isinstance(observations, dict) else observations
        rows = np.reshape(rows, (len(rows), -1))
        return self.judge((rows * np.arange(1.0, 1 + rows.shape[1])).sum(1), self.actions)

    def step(self, latents, actions):
        after, *rest = self.judge(2 * latents + actions, 3)
        return after, np.sin(after), 1, *rest

    def resolve(self, latents, outcomes):
        after, *rest = self.judge(latents - outcomes, self.actions)
        return after, 0, 0.9, *rest


def blind(actions, **options):
    return {"name": "mcts", "dynamics": Blind(actions), "simulations": 6} | options


def doubled(env):
    space = spaces.Box(0, 99, env.observation_space.shape)
    return gym.wrappers.TransformObservation(env, lambda board: 2 * np.float32(board), space)


def small_2048():
    return gym.make("Game2048-v0", size=(2, 3), observation="exponents")


@pytest.mark.parametrize(
    ("make", "actions"),
    [
        (small_2048, 4),
        (lambda: doubled(small_2048()), 4),
        (lambda: gym.make("CartPole-v1"), 2),
        (lambda: gym.make("Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"), 6),
    ],
)
def test_a_game_depends_on_its_seed_alone(make, actions):
    def games(policy, **options):
        options |= {"games": 4, "seed": 0, "workers": 1, "max_moves": 25}
        results = plyground.compare(make(), {"model": policy}, **options)
        assert not any(game.illegal_moves for game in results.games)
        assert not any("not shown" in note for note in results.notes)
        return sorted((game.seed, game.score, game.moves) for game in results.games)

    spec = blind(actions, noise=0.5, temperature=1)
    made = plyground.make_policy(spec, make())
    assert games(spec) == games(spec, side_by_side=1) == games(made)


@pytest.mark.parametrize("mode", [None, "sync"])
def test_the_model_is_shown_what_wrappers_show(mode):
    env = doubled(small_2048())
    if mode:
        env = gym.vector.SyncVectorEnv([lambda: doubled(small_2048())] * 3)
    (observations, info), model = env.reset(seed=1), Blind(4)
    policy = MCTS(env, dynamics=model, selection="gumbel", simulations=8)
    if mode:
        visits = policy.analyze_batch(observations).visits
    else:
        visits = [policy.analyze(observations).visits.get(action, 0) for action in range(4)]
    np.testing.assert_array_equal(model.shown.ravel(), observations.ravel())
    np.testing.assert_array_equal(np.array(visits) > 0, info["action_mask"])
    with pytest.raises(PlygroundError, match="Make it from this env"):
        plyground.make_policy(policy, small_2048())
    with pytest.raises(PlygroundError, match="Make it from this env"):
        plyground.make_policy(MCTS(small_2048(), dynamics=model), env)


def test_observations_keep_a_dtype_that_their_space_does_not_state():
    env = gym.wrappers.TransformObservation(small_2048(), lambda board: board / 8, None)
    (observation, _), model = env.reset(seed=0), Blind(4)
    MCTS(env, dynamics=model, simulations=1).predict(observation)
    np.testing.assert_array_equal(model.shown, [observation])
    MCTS("CartPole-v1", dynamics=(model := Blind(2)), simulations=1).predict(np.full(4, 0.1))
    assert model.shown.tolist() == [[0.1] * 4]


class Doors(gym.Env):
    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict(board=spaces.Box(0, 2, (1,)), turn=spaces.Discrete(2))

    def reset(self, *, seed=None, options=None):
        self.shut = seed % 3
        return {"board": np.float32([self.shut]), "turn": 0}, {}

    def action_masks(self):
        return np.arange(3) != self.shut


def test_a_plain_vector_env_gives_dicts_and_masks():
    envs, model = gym.vector.SyncVectorEnv([Doors] * 3), Blind(3)
    observations, _ = envs.reset(seed=0)
    policy = MCTS(envs, dynamics=model, selection="gumbel", simulations=4)
    np.testing.assert_array_equal(policy.analyze_batch(observations).visits > 0, 1 - np.eye(3))
    np.testing.assert_array_equal(model.shown["board"], observations["board"])
    assert policy.predict(observations, action_masks=np.eye(3))[0].tolist() == [0, 1, 2]


class Coin(plyground.Game):
    """A coin is tossed out of sight, and a right guess scores."""

    num_actions, observation_space, hidden_information = 2, spaces.Discrete(2), True

    def initial_state(self):
        return -1

    def to_move(self, state):
        return CHANCE if state < 0 else TERMINAL if state == 2 else 0

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return 2, int(action == state)

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        return index, 0.5

    def observe(self, state, out):
        out[...] = state == 2


def test_what_is_hidden_changes_nothing():
    def choices(coins):
        policy = plyground.make_policy(blind(2, noise=1, temperature=1), Coin(), seed=0)
        return policy.act_many(Positions.of(policy.game, coins))

    assert choices([0] * 20).tolist() == choices([0, 1] * 10).tolist()


def test_it_records_and_plays_tournaments():
    data = plyground.record(small_2048(), blind(4, selection="gumbel"), games=2, seed=0)
    assert data.weights.sum(1) == pytest.approx(1)
    assert ((data.weights > 0) <= data.masks).all()
    game = plyground.make_game("ConnectFour-v0")
    spec = {"name": "mcts", "dynamics": ByTheRules(game), "selection": "gumbel", "simulations": 40}
    policies = {"model": spec, "random": "random"}
    results = plyground.tournament("ConnectFour-v0", policies, games=6, workers=1)
    assert results["model"].score > 0.8


def test_a_copy_goes_on_as_the_original_does():
    policy = MCTS(Rooms(6, 3), dynamics=Dice(0), seed=0)
    policy.analyze_batch(np.arange(6))
    copy = pickle.loads(pickle.dumps(policy))
    assert_same(copy.analyze_batch(np.arange(6)), policy.analyze_batch(np.arange(6)))


@pytest.mark.parametrize(
    "option",
    {
        "rollout": "random",
        "rollouts": 2,
        "horizon": 3,
        "value": "zero",
        "prior": "random",
        "proofs": True,
        "reuse": True,
        "max_nodes": 1_000,
        "clairvoyant": True,
    }.items(),
)
def test_options_that_need_the_rules_are_refused_by_name(option):
    with pytest.raises(PlygroundError, match=f"^{option[0]} does not apply with dynamics"):
        search(Tables(), **dict([option]))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Tables, r"dynamics=Tables\(\)"),
        ("model", "inherit from plyground.Dynamics"),
        (Dynamics(), "must write initial"),
        (type("Lucky", (Tables,), {"outcomes": 2})(), "Lucky must write resolve"),
        (type("Sure", (Dice,), {"outcomes": 0})(0), "set its `outcomes`"),
        (type("Wide", (Dice,), {"outcomes": 5})(0), r"its 5 outcomes: shape \(5, 5\)"),
    ],
)
def test_a_model_that_is_not_whole_is_refused(model, message):
    with pytest.raises(PlygroundError, match=message):
        search(model, 5, 3)


@pytest.mark.parametrize(
    ("place", "spoil", "message"),
    [
        (0, lambda latents: latents[1:], "first axis must have a row for each"),
        (0, lambda latents: latents.tolist(), "array of dtype=object"),
        (0, lambda latents: latents[:, None], r"shape \(1,\)>, and from Tables.initial .* \(\)>"),
        (1, lambda rewards: rewards * np.nan, "Tables.step returned the reward nan in row 0"),
        (1, lambda rewards: None, "rewards from Tables.step must be real numbers, not None"),
        (2, lambda discounts: np.inf, "the discount inf"),
        (3, lambda logits: logits[:, 1:], r"the env's 5 actions: shape \(12, 5\)"),
        (3, lambda logits: logits * np.nan, "a logit of NaN"),
        (3, lambda logits: logits - np.inf, "all -inf.*discount of 0"),
        (4, lambda values: values.mean(), r"values of shape \(\) for 12 position"),
        (4, lambda values: values + np.inf, "the value inf"),
        (slice(1, 3), lambda both: both[:1], "must return .latents, rewards, .* returned 4 things"),
    ],
)
def test_bad_results_are_named_and_spoil_no_later_search(place, spoil, message):
    def spoiled(states, actions):
        results = list(Tables.step(model, states, actions))
        results[place] = spoil(results[place])
        return results

    policy = MCTS(Rooms(12, 5), dynamics=(model := Tables()), simulations=20)
    model.step = spoiled
    with pytest.raises(PlygroundError, match=message):
        policy.analyze_batch(np.arange(12))
    del model.step
    assert_same(policy.analyze_batch(np.arange(12)), search(Tables()))


def test_the_example_trains_and_plays():
    pytest.importorskip("torch")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "stochastic_muzero.py"))
    results = example["main"](moves=10, games=3, simulations=4)
    assert [(policy.games, policy.mean > 0) for policy in results] == [(3, True)] * 3
