"""Nothing that looks ahead may read what a game hides, unless it is told to and says so."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import plyground
from plyground import CHANCE, TERMINAL, PlygroundError, make_policy

refused = lambda: pytest.raises(PlygroundError, match="has hidden information")  # noqa: E731


class Guess(plyground.Game):
    """Walk `delay` steps. Then a coin is tossed out of sight, and a right guess scores."""

    num_actions, observation_space = 2, spaces.Discrete(10_000)

    def __init__(self, delay=0):
        self.delay = delay

    def initial_state(self):
        return 0, None

    def to_move(self, state):
        step = state[0]
        return TERMINAL if step > self.delay else CHANCE if state == (self.delay, None) else 0

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0] + 1, None), int(action == state[1])

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        return (state[0], index), 0.5

    def observe(self, state, out):
        out[...] = state[0]


class Known(Guess):
    hidden_information = False


class Open(Guess):
    def observe(self, state, out):
        out[...] = 3 * state[0] + (2 if state[1] is None else state[1])


class Locked(Guess):
    """Only 60 right moves in a row lead to the coin, among too many states to list."""

    def initial_state(self):
        return 0, None, 0

    def to_move(self, state):
        return TERMINAL if state[0] > 60 else CHANCE if state == (60, None, 0) else 0

    def apply(self, state, action):
        points = action if state[1] is None else int(action == state[1])
        return (state[0] + 1, None, 2 * state[2] + 1 - action), points

    def outcome(self, state, index):
        return (60, index, 0), 0.5


class Shuffled(plyground.Game):
    """The top `shown` cards of a shuffled deck are face up. Guess the colour of the last."""

    num_actions, observation_space = 2, spaces.Box(0, 52, (52,), np.int64)

    def __init__(self, shown):
        self.shown = shown

    def initial_state(self):
        return ()

    def to_move(self, state):
        return TERMINAL if state == "over" else 0 if state else CHANCE

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return "over", int(action == state[-1] % 2)

    def sample(self, state, uniform):
        return tuple(random.Random(uniform).sample(range(52), 52))

    def observe(self, state, out):
        if len(state) == 52:
            out[: self.shown] = state[: self.shown]


class Bluff(plyground.Game):
    """Player 0 sees a card and speaks. Player 1 guesses it, or if not `counts`, guesses 0."""

    players, num_actions, observation_space = 2, 2, spaces.Discrete(8)

    def __init__(self, counts=True):
        self.counts = counts

    def initial_state(self):
        return None, 0

    def to_move(self, state):
        return CHANCE if state[0] is None else state[1] if state[1] < 2 else TERMINAL

    def is_legal(self, state, action):
        return True

    def apply(self, state, action):
        return (state[0], state[1] + 1), state[1] * int(action == state[0] * self.counts)

    def outcome_count(self, state):
        return 2

    def outcome(self, state, index):
        return (index, 0), 0.5

    def observe(self, state, out):
        out[...] = 2 * state[1] + (state == (1, 0))


class Own(plyground.Planner):
    def __init__(self, env, **options):
        super().__init__(env, **options)

    def improve(self, state, iteration):
        for action in range(2):
            self.values[action] = self.move(state, action, 0)[1]


plyground.register_game("Guess-v0", Guess)
plyground.register_game("Bluff-v0", Bluff)
PLANNERS = ["greedy", "montecarlo", "expectimax", "minimax", "alphabeta", "mcts", "optimal"]


@pytest.mark.parametrize("name", PLANNERS)
def test_a_planner_is_refused_unless_it_is_clairvoyant_or_the_players_know(name):
    with refused():
        make_policy(name, Guess())
    for policy in make_policy(f"{name}:clairvoyant=true", Guess()), make_policy(name, Known()):
        assert [policy.act((0, coin)) for coin in (0, 1)] == [0, 1]
    assert make_policy(name, Open()).act((0, 1)) == 1


def test_other_doors_to_the_true_state():
    for attempt in (
        lambda: Own(Guess()),
        lambda: make_policy("book", Guess(delay=5)),
        lambda: plyground.solve("Guess-v0"),
        lambda: plyground.grade("Guess-v0", ["random"], exploitability=False, workers=1),
        lambda: plyground.check_game("Guess-v0"),
        lambda: plyground.compare("Guess-v0", ["random", "mcts"], games=1, workers=1),
        lambda: gym.make("Bluff-v0", opponent="mcts"),
    ):
        with refused():
            attempt()
    assert Own(Guess(), clairvoyant=True).act((0, 1)) == 1
    assert plyground.solve("Guess-v0", clairvoyant=True).value == 1
    inner = "mcts:clairvoyant=true,rollout=greedy,prior=greedy,value=greedy"
    assert make_policy(inner, Guess()).act((0, 1)) == 1


def test_a_game_that_says_that_it_hides_something_is_sound_and_has_no_planners():
    class Honest(Open):
        hidden_information = True

    plyground.check_game(Honest)
    with refused():
        make_policy("mcts", Honest())


def test_aec_env_is_refused():
    pytest.importorskip("pettingzoo")
    from plyground.pettingzoo import aec_env

    with refused():
        aec_env("Bluff-v0")
    assert aec_env("Bluff-v0", counts=False)


@pytest.mark.parametrize("game", [Guess(delay=900), Shuffled(1), Shuffled(13), Bluff()])
def test_what_is_hidden_late_or_in_a_shuffle_or_from_the_other_player(game):
    with refused():
        make_policy("mcts", game)


@pytest.mark.parametrize("game", [Open(delay=900), Shuffled(52), Bluff(counts=False)])
def test_games_that_hide_nothing_that_counts(game):
    assert not make_policy("mcts", game).clairvoyant


def test_real_play_is_held_to_account_where_no_survey_has_been():
    game, state = Locked(), (0, None, 0)
    policy = make_policy("greedy", game)
    for _ in range(59):
        state = game.apply(state, policy.act(state))[0]
    for position in state, game.initial_state():
        with refused():
            policy.act(position)


def test_a_label_shows_clairvoyance():
    spec = {"name": "greedy", "clairvoyant": True}
    for given in (
        ["greedy:clairvoyant=true"],
        [spec],
        {"mine": spec},
        {"mine": "greedy:clairvoyant=true"},
        [plyground.Greedy("Guess-v0", clairvoyant=True)],
    ):
        (row,) = plyground.compare("Guess-v0", given, games=4, workers=1).policies
        assert row.spec.count("clairvoyant=true") == 1
        assert row.mean == 1


class Table(gym.Env):
    """Shows some cards of a shuffled deck, and after `delay` steps pays for the last's colour."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 52, (53,), np.int64)

    def __init__(self, shown, delay=0, deals_late=False, generator=None):
        self.shown, self.delay, self.deals_late = shown, delay, deals_late
        self.generator, self.deck, self.steps = generator, [0] * 52, 0

    def deal(self):
        self.deck = list(range(52))
        (random if self.generator == "global" else self.np_random).shuffle(self.deck)

    def show(self):
        return np.array([self.steps, *self.deck[52 - self.shown :]] + [0] * (52 - self.shown))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.deck, self.steps = [0] * 52, 0
        if not self.deals_late:
            self.deal()
        return self.show(), {}

    def step(self, action):
        self.steps += 1
        if self.deals_late and self.steps == self.delay - 2:
            self.deal()
        is_over = self.steps > self.delay
        return self.show(), float(is_over and action == self.deck[0] % 2), is_over, False, {}


def without_speeds():
    space = spaces.Box(-5, 5, (2,))
    return gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda row: row[::2], space)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("Blackjack-v1"),
        lambda: Table(13, delay=20),
        lambda: Table(13, generator="global"),
        lambda: Table(0, delay=30, deals_late=True),
        without_speeds,
    ],
)
def test_a_plain_env_whose_hidden_state_changes_a_step(make):
    env = make()
    with refused():
        make_policy("montecarlo", env)
    assert make_policy("montecarlo:clairvoyant=true", env).clairvoyant
    env.unwrapped.hidden_information = False
    assert not make_policy("montecarlo", env).clairvoyant


@pytest.mark.parametrize(
    "env", ["FrozenLake-v1", "Taxi", "CartPole-v1", "MountainCar-v0", "Acrobot-v1", Table(52, 9)]
)
def test_plain_envs_that_hide_nothing(env):
    spec = "montecarlo:rollouts=1,horizon=1"
    result = plyground.compare(env, [spec], games=2, max_moves=10, workers=1)
    assert len(result.games) == 2


def test_a_plain_env_is_held_to_account_in_play():
    env = Table(0, delay=400, deals_late=True)
    policy, observation = make_policy("montecarlo:rollouts=1,horizon=0", env), env.reset(seed=0)[0]
    with refused():
        for _ in range(8):
            env.steps = 397
            policy.predict(observation)


@pytest.mark.parametrize("algorithm", ["td", "value-net", "alphazero"])
def test_learners_that_look_ahead_are_refused(algorithm, tmp_path):
    if algorithm != "td":
        pytest.importorskip("torch")
    config = {"algorithm": algorithm, "env": "Guess-v0", "steps": 100}
    with refused():
        plyground.train_model(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_policy_network_plays_and_its_analysis_shows_nothing_hidden():
    torch = pytest.importorskip("torch")

    class Both(torch.nn.Module):
        def forward(self, rows):
            return torch.zeros(len(rows), 2), torch.zeros(len(rows))

    policy = make_policy(Both(), Guess())
    heads, tails = (policy.analyze_state((0, coin)) for coin in (0, 1))
    assert (heads.action, heads.values) == (tails.action, tails.values)
    assert make_policy(Both(), Known()).analyze_state((0, 1)).values == {0: 0, 1: 1}
