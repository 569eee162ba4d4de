"""Plain Gymnasium envs in compare, montecarlo and mcts."""

import random
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils import EzPickle

import plyground
from plyground import PlygroundError, make_policy
from plyground.envs.interop.masked import make_masked_env
from plyground.envs.interop.unwrap import find_game, live_state, make_plain_env


class Guess(gym.Env):
    """Call a coin. A planner that saw the env's future would always be right."""

    action_space = observation_space = gym.spaces.Discrete(2)

    def __init__(self, source):
        self.source = source
        self.own = {"random": random.Random(0), "legacy": np.random.RandomState(0)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.calls = 0
        return 0, {}

    def step(self, action):
        generator = {"np_random": self.np_random, "global": random, **self.own}[self.source]
        self.calls += 1
        coin = int(generator.random() < 0.5)
        return coin, float(action == coin), self.calls == 30, False, {}


def test_planners_cross_a_lake_that_is_not_slippery():
    specs = ["random", "montecarlo:rollouts=30,horizon=4", "mcts:simulations=60,reuse=true"]
    lake = {"is_slippery": False, "desc": ["SFH", "HFF", "HHG"]}
    result = plyground.compare("FrozenLake-v1", specs, games=3, workers=1, env_kwargs=lake)
    assert [policy.mean for policy in result.policies] == [0, 1, 1]


def test_values_on_a_slippery_lake_match_its_transition_table():
    env = gym.make("FrozenLake-v1", desc=["HFH", "FSG", "HFH"])
    observation, _ = env.reset(seed=0)
    analysis = make_policy("montecarlo:rollouts=300,horizon=0", env, seed=0).analyze(observation)
    for action, outcomes in env.unwrapped.P[observation].items():
        exact = sum(chance * reward for chance, _, reward, _ in outcomes)
        assert analysis.values[action] == pytest.approx(exact, abs=0.09)


@pytest.mark.parametrize("source", ["np_random", "random", "legacy", "global"])
@pytest.mark.parametrize(
    "spec", ["montecarlo:rollouts=1,horizon=0", "mcts:simulations=8,horizon=1"]
)
def test_a_planner_cannot_see_the_envs_future(source, spec):
    assert plyground.compare(Guess(source), [spec], games=1, workers=1).policies[0].mean < 25


def test_planning_leaves_the_env_and_its_recorders_alone():
    env, twin = (gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1")) for _ in "ab")
    policy = make_policy("mcts:simulations=10", env, seed=0)
    for seed in range(3):
        observation, ended = env.reset(seed=seed)[0], False
        twin.reset(seed=seed)
        while not ended:
            action = int(policy.predict(observation)[0])
            observation, _, terminated, truncated, _ = env.step(action)
            assert twin.step(action)[0] == observation
            ended = terminated or truncated
    assert env.length_queue == twin.length_queue


def test_a_snapshot_that_lent_its_copy_still_steps_the_same():
    env = make_plain_env("CartPole-v1")
    env.reset(seed=0)
    game = find_game(env)
    states = [live_state(env, game)]
    for step in range(6):
        states.append(game.sample(game.apply(states[-1], step % 2)[0], step / 7))
    for step in (4, 1, 4, 0, 5):
        again = game.sample(game.apply(states[step], step % 2)[0], step / 7)
        np.testing.assert_array_equal(again.observation, states[step + 1].observation)


def test_an_env_object_keeps_its_wrappers_and_step_limit():
    env = gym.wrappers.TransformReward(
        gym.make("CartPole-v1", max_episode_steps=4), lambda r: 3 * r
    )
    game = plyground.compare(env, ["montecarlo:rollouts=1"], games=1, workers=1).games[0]
    assert (game.score, game.moves, game.truncated) == (12, 4, True)


def test_masks_in_info_are_obeyed():
    taxi = max(id for id in gym.registry if id.startswith("Taxi"))
    result = plyground.compare(taxi, ["random"], games=2, workers=1, max_moves=40)
    assert min(game.score for game in result.games) >= -40  # An illegal pick-up costs 10.


class Doors(gym.Env):
    """One door of four is open, and only the observation says which. A shut one pays more."""

    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.Dict(action_mask=gym.spaces.MultiBinary(4))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.open = 0
        return {"action_mask": np.eye(4, dtype=np.int8)[0]}, {}

    def step(self, action):
        reward = 1.0 if action == self.open else 100.0
        self.open += 1
        return (
            {"action_mask": np.eye(4, dtype=np.int8)[self.open]},
            reward,
            self.open == 3,
            False,
            {},
        )


def test_masks_in_observations_are_obeyed(monkeypatch):
    policies = ["random", "montecarlo:rollouts=2", "mcts:simulations=8", lambda _, m: m.argmax()]
    result = plyground.compare(Doors(), policies, games=3, workers=1)
    assert {game.score for game in result.games} == {3}

    env = Doors()
    analysis = make_policy("montecarlo:rollouts=2", env).analyze(env.reset()[0])
    assert (analysis.action, analysis.values[0]) == (0, 3)

    monkeypatch.setitem(gym.registry, "Doors-v0", gym.envs.registration.EnvSpec("Doors-v0", Doors))
    learned = make_masked_env("Doors-v0", {})
    learned.reset()
    assert learned.step(0)[4]["action_mask"].tolist() == [False, True, False, False]


def test_observations_may_be_tuples():
    def stick_on_17(hand, mask):
        return int(hand[0] < 17)

    env = gym.make("Blackjack-v1")
    valued = plyground.MCTS(
        env, simulations=5, clairvoyant=True, value=lambda hands: [h[0] / 21 for h in hands]
    )
    assert valued.predict(env.reset(seed=0)[0])[0] in (0, 1)
    policies = [stick_on_17, lambda hand, mask: 1]
    careful, reckless = plyground.compare("Blackjack-v1", policies, games=50, workers=1).policies
    assert careful.mean > reckless.mean == -1


def test_workers_play_the_same_games():
    def outcomes(workers):
        result = plyground.compare(
            "FrozenLake-v1", ["mcts:simulations=4"], games=4, workers=workers
        )
        return [(game.score, game.moves) for game in result.games]

    assert outcomes(1) == outcomes(2)


@pytest.mark.parametrize("spec", ["greedy", "expectimax", "minimax", "alphabeta", "optimal"])
def test_a_planner_that_needs_the_rules_says_so(spec):
    with pytest.raises(PlygroundError, match="Use mcts or montecarlo"):
        make_policy(spec, gym.make("FrozenLake-v1"))


def test_continuous_actions_are_refused(cli):
    finished = cli("compare", "Pendulum-v1", "random")
    assert finished.status == 2
    assert "Discrete(n)" in finished.err


def test_an_env_that_cannot_be_copied_is_refused_only_by_planners():
    class Rebuilt(Guess, EzPickle):
        def __init__(self, source):
            Guess.__init__(self, source)
            EzPickle.__init__(self, source)

    for env, reason in ((Guess("np_random"), "cannot pickle"), (Rebuilt("np_random"), "EzPickle")):
        env.lock = threading.Lock()
        observation, _ = env.reset(seed=0)
        assert make_policy("random", env).predict(observation)[0] in (0, 1)
        with pytest.raises(PlygroundError, match=reason):
            make_policy("mcts", env).predict(observation)
