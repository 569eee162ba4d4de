"""Text and tables become the same Spec, and objects inside one stay objects."""

import gymnasium as gym
import numpy as np
import own_games  # noqa: F401
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plyground
from plyground import PlygroundError, make_policy
from plyground.envs.registry import GAMES
from plyground.policies.grammar import Spec
from plyground.policies.names import POLICIES

ENV = "Pig-v0"
WORDS = st.sampled_from(["rows", "a+2*b", "runs/td", "C:\\runs\\td", "a,b", "auto"])
VALUES = st.none() | st.booleans() | st.integers(-9, 10**9) | st.floats(1e-9, 1e9) | WORDS


def tables(values):
    options = st.dictionaries(st.sampled_from(["depth", "Max-Nodes", "then"]), values, max_size=3)
    return options.map(lambda options: {"name": "MCTS", **options})


def lead(observations):
    return (observations[:, 0].astype(float) - observations[:, 1]) / 100


def scores(policy, **options):
    options = {"games": 4, "workers": 1, "max_moves": 30} | options
    return plyground.compare(ENV, [policy], **options).scores(0)


@pytest.fixture
def register(monkeypatch):
    return lambda name, factory: monkeypatch.setitem(POLICIES, name, factory)


@pytest.fixture
def network():
    torch = pytest.importorskip("torch")

    class Network(torch.nn.Linear):
        def forward(self, observations):
            outputs = super().forward(observations)
            return outputs[:, :-1], outputs[:, -1]

    torch.manual_seed(0)
    game = plyground.make_game(ENV)
    return Network(game.observation_space.shape[0], game.num_actions + 1)


@settings(max_examples=50)
@given(tables(st.recursive(VALUES, tables, max_leaves=4)))
def test_a_table_and_its_label_are_the_same_spec(table):
    spec = Spec.of(table)
    assert Spec.of(str(spec)) == spec
    assert spec.is_plain


def test_labels_are_as_written():
    table = {"name": "MCTS", "reuse": True, "horizon": None, "prior": "greedy:value=a"}
    table |= {"rollout": {"name": "random"}, "value": lead, "simulations": "1e2"}
    spec = Spec.of(table)
    assert str(spec) == (
        "MCTS:reuse=true,horizon=none,prior=(greedy:value=a),rollout=(random),value=<lead>,"
        "simulations=1e2"
    )
    assert spec.options["prior"] == Spec.of({"name": "greedy", "value": "a"})
    assert (spec.options["value"], spec.options["simulations"]) == (lead, 100)
    assert not spec.is_plain


def test_endless_nesting_is_refused():
    table = {"name": "mcts"}
    table["rollout"] = table
    for spec in table, "mcts:rollout=" * 700 + "random":
        with pytest.raises(PlygroundError, match="nest at most"):
            make_policy(spec, ENV)


def test_a_function_in_a_table_plays_as_in_the_class():
    greedy = {"name": "greedy", "value": lead}
    right = plyground.Greedy(ENV, value=lead)
    assert scores(greedy) == scores(right)
    outer = {"name": "montecarlo", "rollouts": 2, "horizon": 2}
    direct = plyground.MonteCarlo(ENV, rollouts=2, horizon=2, rollout=right)
    assert scores(outer | {"rollout": greedy}) == scores(direct)
    assert scores(outer | {"rollout": right}) == scores(direct)
    opposed = (scores("random", env_kwargs={"opponent": one}) for one in (greedy, right))
    assert next(opposed) == next(opposed)
    result = plyground.compare(ENV, ["random"], games=1, workers=1, env_kwargs={"opponent": greedy})
    assert result.to_dict()["env_kwargs"] == {"opponent": "greedy:value=<lead>"}
    played = plyground.tournament(ENV, [greedy, "random"], games=2, workers=1, max_moves=30)
    assert [one.spec for one in played.policies] == ["greedy:value=<lead>", "random"]


def test_tune_keeps_an_object_in_its_policy(tmp_path, monkeypatch):
    monkeypatch.setattr("plyground.tuning.search.write_report", lambda folder: None)
    calls, name = [], "TicTacToe-v0"
    heuristic = next(iter(GAMES[name].heuristics))
    policy = {"name": "montecarlo", "rollouts": 1, "horizon": 1}
    policy["rollout"] = lambda observation, mask: calls.append(1) or mask.argmax()
    config = {"method": "grid", "env": name, "policy": policy, "weights": {heuristic: [2]}}
    result = plyground.tune(config | {"games": 1, "final_games": 1, "workers": 1}, tmp_path)
    assert result.spec == f"montecarlo:rollouts=1,horizon=1,rollout=<lambda>,value=2*{heuristic}"
    assert calls
    with pytest.raises(PlygroundError, match="had the object <lambda>"):
        make_policy(tmp_path, name)


def test_resuming_notices_a_changed_option_or_network_in_a_table(network, tmp_path):
    def start(simulations, resume):
        spec = {"name": "mcts", "simulations": simulations, "value": network}
        options = {"games": 1, "max_moves": 2, "workers": 1, "report": False}
        return plyground.compare(ENV, {"mine": spec}, out=tmp_path, resume=resume, **options)

    assert start(2, False)[0].source == "mcts:simulations=2,value=<Network>"
    start(2, True)
    with pytest.raises(PlygroundError, match="policies"):
        start(3, True)
    network.bias.data += 1
    with pytest.raises(PlygroundError, match="weights"):
        start(2, True)


def test_a_registered_model_is_a_value_a_prior_and_a_rollout(network, register):
    env = gym.make(ENV)
    observation = env.reset(seed=0)[0]
    register("mine", lambda env: env.action_space and network)
    for role in "prior", "rollout":
        named = make_policy(f"mcts:simulations=8,{role}=mine", env, 0)
        direct = plyground.MCTS(env, simulations=8, seed=0, **{role: network})
        assert named.analyze(observation).values == direct.analyze(observation).values
    register("scaled", lambda env, scale=1: plyground.TorchModel(network, outputs="policy_value"))
    for value in "mine", "(scaled:scale=2)":
        named, direct = (
            make_policy(f"greedy:value={value}", env),
            plyground.Greedy(env, value=network),
        )
        assert named.analyze(observation).values == direct.analyze(observation).values


def test_a_policy_lends_its_values_or_says_that_it_has_none(register):
    register("plain", lambda env: lambda observation, mask: 0)
    lent = plyground.Greedy(ENV, value=plyground.Greedy(ENV, value=lead))
    assert scores(lent) == scores({"name": "greedy", "value": lead})
    for name in "plain", "random":
        with pytest.raises(PlygroundError, match=f"value={name} is a policy that has no values"):
            make_policy(f"greedy:value={name}", ENV)


def test_a_users_factory_gets_a_nested_spec_as_text_unless_it_holds_an_object(register):
    seen = []
    register("around", lambda env, inner: seen.append(inner) or make_policy(inner, env))
    make_policy("around:inner=(greedy:value=zero)", ENV)
    make_policy({"name": "around", "inner": {"name": "greedy", "value": "zero"}}, ENV)
    policy = make_policy({"name": "around", "inner": {"name": "greedy", "value": lead}}, ENV)
    assert seen[:2] == ["greedy:value=zero"] * 2
    assert policy.own_evaluator().function is lead
    assert np.isin(scores(policy), (-1, 0, 1)).all()
