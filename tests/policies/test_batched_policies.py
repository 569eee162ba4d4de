"""Policies of whole batches, in every role, against the same choices made one at a time."""

import functools
import pickle

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest
from gymnasium.wrappers import TransformAction

import plyground
from plyground import PlygroundError, adapt, make_policy
from plyground.policies import pickling

ENV = "Pig-v0"


def lone(observation, mask):
    return int(not mask[0] or (mask[1] and observation.sum() % 3 == 0))


@plyground.batched
def many(observations, masks):
    assert observations.shape[:1] == masks.shape[:1]
    return (~masks[:, 0] | masks[:, 1] & (observations.sum(1) % 3 == 0)).astype(int)


def counted(calls):
    return plyground.batched(lambda rows, masks: calls.append(len(rows)) or many(rows, masks))


def scores(env, policy, **options):
    return plyground.compare(env, [policy], games=4, workers=1, max_moves=30, **options).scores(0)


def played(env, count=12):
    """Observations from random games."""
    policy, rows, (observation, info) = plyground.Random(env, seed=0), [], env.reset(seed=0)
    while len(rows) < count:
        if info["action_mask"].any():
            rows.append(observation)
            observation, *_, info = env.step(policy.predict(observation)[0])
        else:
            observation, info = env.reset()
    return np.array(rows)


@pytest.fixture(scope="module")
def observations():
    return played(gym.make(ENV))


def test_a_batch_is_one_call(observations):
    policy = make_policy(counted(calls := []), ENV)
    right = make_policy(lone, ENV).predict(observations)[0].tolist()
    assert (policy.batched, set(right)) == (True, {0, 1})
    assert policy.predict(observations)[0].tolist() == right
    assert policy.predict(observations, deterministic=False)[0].tolist() == right
    assert policy.analyze_batch(observations).weights.argmax(1).tolist() == right
    assert policy.predict(observations[3])[0] == right[3]
    assert calls == [12, 12, 12, 1]


def test_it_plays_every_role_as_the_plain_function_does():
    assert scores(ENV, many) == scores(ENV, lone)
    opposed = [scores(ENV, "random", env_kwargs={"opponent": one}) for one in (many, lone)]
    assert opposed[0] == opposed[1]
    observation, calls = gym.make(ENV).reset(seed=0)[0], []
    searches = (plyground.MonteCarlo(ENV, rollout=one, seed=0) for one in (counted(calls), lone))
    assert next(searches).analyze(observation).values == next(searches).analyze(observation).values
    assert max(calls) >= 30


def test_it_keeps_its_batches_through_adapt_and_wrappers(observations):
    adapted = make_policy(adapt(counted(calls := []), actions=[1, 0]), ENV)
    right = make_policy(adapt(lone, actions=[1, 0]), ENV).predict(observations)[0].tolist()
    found = adapted.analyze_batch(observations)
    assert adapted.predict(observations)[0].tolist() == found.actions.tolist() == right
    assert (adapted.batched, calls) == (True, [12, 12])

    def swapped():
        return TransformAction(gym.make(ENV), lambda action: 1 - action, gym.spaces.Discrete(2))

    envs = gym.vector.SyncVectorEnv([swapped] * 3)
    rows, wrapped = envs.reset(seed=0)[0], make_policy(counted(calls := []), envs)
    assert wrapped.predict(rows)[0].tolist() == make_policy(lone, envs).predict(rows)[0].tolist()
    assert (wrapped.batched, calls) == (True, [2])  # The opponent has already won the third game.
    assert scores(swapped(), many) == scores(swapped(), lone)


def test_it_stays_batched_when_pickled_bound_or_partly_applied():
    class Agent:
        @plyground.batched
        def choose(self, observations, masks):
            return masks.argmax(1)

    assert pickle.loads(pickle.dumps(many)) is many
    for function in counted([]), Agent().choose, functools.partial(many):
        assert make_policy(pickle.loads(pickling.dumps(function)), ENV).batched


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (0, "returned 0 for 12 observation"),
        ([0] * 11, r"shape \(11,\) for 12"),
        (np.zeros((12, 2)), "argmax"),
        (np.zeros(12), "float64 values"),
        (np.zeros(12, bool), "bool values"),
        ([0] * 11 + [2], "2 in row 11.*from 0 to 1"),
        ([-1] * 12, "-1 in row 0"),
        ([[0], [0, 1]], "one action for each"),
    ],
)
def test_a_bad_result_is_named(observations, result, message):
    with pytest.raises(PlygroundError, match=message):
        make_policy(plyground.batched(lambda *_: result), ENV).predict(observations)


def test_networks_are_batched_and_agree_with_single_calls(observations):
    torch, contrib = pytest.importorskip("torch"), pytest.importorskip("sb3_contrib")
    torch.manual_seed(0)
    env, size = gym.make(ENV), observations.shape[1]
    model = contrib.MaskablePPO("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": [8]})
    scorer, valuer = torch.nn.Linear(size, 2), torch.nn.Linear(size, 1)
    swapped = [adapt(agent, actions=[1, 0]) for agent in (model, scorer)]
    for spec in model, scorer, valuer, {"name": "greedy", "value": model}, *swapped:
        policy = make_policy(spec, env)
        right = [policy.predict(row)[0] for row in observations]
        assert policy.batched
        assert policy.predict(observations)[0].tolist() == right
        assert policy.analyze_batch(observations).actions.tolist() == right
    plain, turned = (
        make_policy(one, env).analyze_batch(observations) for one in (scorer, swapped[1])
    )
    both = plain.weights.all(1)
    assert both.any()
    assert turned.weights[both, ::-1] == pytest.approx(plain.weights[both])
    env = gym.make("CartPole-v1")
    recurrent = contrib.RecurrentPPO("MlpLstmPolicy", env, policy_kwargs={"lstm_hidden_size": 2})
    assert not make_policy(recurrent, env).batched


def test_a_subclass_with_its_own_act_is_not_bypassed(observations):
    class Stubborn(plyground.Greedy):
        def act(self, state):
            return 0

    policy = Stubborn(ENV, value=lambda rows: rows.sum(1))
    assert not policy.batched
    assert not policy.predict(observations)[0].any()


class OnlyActs(plyground.Policy):
    def act(self, state):
        return self.game.legal_actions(state)[-1]


@pytest.mark.parametrize(
    "spec",
    [
        *("random", "greedy", "expectimax:depth=1", "mcts:simulations=4,horizon=2"),
        *("montecarlo:rollouts=1,horizon=2", lone, adapt(lone), OnlyActs(ENV)),
    ],
)
def test_every_policy_analyzes_a_batch(observations, spec):
    policy = make_policy(spec, ENV, 0)
    found, game = policy.analyze_batch(observations), policy.game
    legal = np.array([game.action_mask(game.from_observation(row)) for row in observations])
    assert found.weights.sum(1) == pytest.approx(1)
    assert not found.weights[~legal].any()
    assert np.isnan(found.values[~legal]).all()
    assert legal[np.arange(12), found.actions].all()
    assert len(policy.analyze_batch(observations[:0])) == 0
