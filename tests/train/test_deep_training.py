"""`train ppo`, `dqn` and `value-net`, on tiny boards and budgets."""

import copy
import csv
import runpy
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import plyground
from plyground import train_model
from plyground.sb3 import to_sb3
from plyground.train.deep import dqn, ppo, value_net
from plyground.util.errors import RunFailed
from plyground.util.settings import read_config, shipped_configs

ENV = "Game2048-v0"
TINY = {"size": (2, 3)}
#: Exact, for 2×3.
OPTIMAL = 480.26
QUIET = {"evaluations": 0, "tensorboard": False, "eval_games": 2}
SMALL = {"env_kwargs.size": [2, 3], "envs": 64, "batch_size": 256, "reward_scale": 0.01}
QUICK = {
    "ppo": SMALL | {"steps": 30_000, "window": 16, "learning_rate": 0.01},
    "dqn": SMALL | {"steps": 20_000, "target_interval": 256, "learning_rate": 0.01},
    "value-net": SMALL | {"steps": 20_000, "learning_rate": 0.01},
}
LEARNERS = {"ppo": ppo.PPOLearner, "dqn": dqn.DQNLearner, "value-net": value_net.ValueNetLearner}
CONFIGS = {"ppo": ppo.PPOConfig, "dqn": dqn.DQNConfig, "value-net": value_net.ValueNetConfig}


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    """Drawing a run's figures takes longer than these runs do, and has tests of its own."""
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


def mean_score(policy, env=ENV, games=30, env_kwargs=TINY):
    return plyground.compare(env, [policy], games=games, env_kwargs=env_kwargs, workers=1)[0].mean


def progress(folder):
    with (folder / "progress.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", QUICK)
def test_each_learner_improves_and_its_saved_model_plays_alike(name, tmp_path):
    model = train_model(name, tmp_path, overrides=QUICK[name] | {"evaluations": 2})
    score = mean_score(model)
    assert score == mean_score(str(tmp_path))
    assert score > (mean_score("random") + OPTIMAL) / 2 - 30
    evaluations = [float(row["eval_score"]) for row in progress(tmp_path) if row["eval_score"]]
    assert len(evaluations) == 2
    logged = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("eval_score")
    assert [event.value for event in logged] == pytest.approx(evaluations)


@pytest.mark.parametrize("teacher", ["model", "expectimax:depth=1,value={}", "greedy"])
def test_a_value_net_is_distilled_from_a_model_or_a_planner(teacher, tmp_path):
    table = {"algorithm": "td", "env_kwargs": TINY, "steps": 200_000, "workers": 1}
    folder = tmp_path / "td"
    train_model(table, folder)
    teacher = str(folder) if teacher == "model" else teacher.format(folder)
    steps = 4_000 if teacher.startswith("expectimax") else 20_000
    settings = QUICK["value-net"] | QUIET | {"teacher": teacher, "steps": steps, "batch_size": 128}
    pupil = train_model("value-net", tmp_path / "pupil", overrides=settings)
    assert mean_score(pupil) > 0.75 * mean_score(teacher)


def test_a_value_net_learns_the_exact_value_of_2x2(tmp_path):
    settings = QUICK["value-net"] | QUIET | {"env_kwargs.size": 2, "reward_scale": 0.05}
    model = train_model("value-net", tmp_path, overrides=settings | {"steps": 60_000})
    env = gym.make(ENV, size=2)
    greedy = plyground.make_policy(model, env)
    starts = [max(greedy.analyze(env.reset(seed=s)[0]).values.values()) for s in range(40)]
    assert np.mean(starts) / 0.05 == pytest.approx(66.96, rel=0.1)


def test_a_pattern_networks_compiled_step_is_that_of_torch():
    keys = read_config("value-net") | QUICK["value-net"]
    keys["env_kwargs"] = {"size": keys.pop("env_kwargs.size")}
    learner = value_net.ValueNetLearner(value_net.ValueNetConfig.check(keys, "config"))
    network, fitting = learner.network, learner.fitting
    torch.nn.init.normal_(network.embedding.table, std=0.2)
    reference = copy.deepcopy(network)
    # A first step of Adam's is linear in the gradient if its epsilon is large.
    adam = torch.optim.Adam(reference.parameters(), lr=10, eps=1)
    learner.optimizer.param_groups[0] |= {"lr": 10, "eps": 1}
    learner.begin(0, 0)
    observations, targets = (torch.as_tensor(one[-301:]) for one in learner._returns())

    states = [learner.games.states.get(row) for row in range(learner.games.count)]
    shown = torch.as_tensor(learner.games.states.observations(len(states)))
    values = learner.lookahead.evaluator.evaluate(states)[0]
    np.testing.assert_allclose(values, reference(shown).detach().flatten(), atol=1e-5)

    loss = (reference(observations).flatten() - targets).square().mean()
    loss.backward()
    adam.step()
    assert fitting.step(observations, targets) == pytest.approx(loss.item(), rel=1e-5)
    torch.testing.assert_close(network.state_dict(), reference.state_dict(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", QUICK)
def test_a_seed_fixes_the_run_and_an_interrupted_run_resumes(name, tmp_path, monkeypatch):
    settings = QUICK[name] | QUIET | {"steps": 4_096}
    first, again = (train_model(name, tmp_path / f, overrides=settings).tensors() for f in "ab")
    np.testing.assert_equal(first, again)

    trainer, seen = LEARNERS[name], []
    learn = trainer.learn

    def state(learner):
        moments = [one["exp_avg_sq"] for one in learner.optimizer.state.values()]
        return [part.detach().clone() for part in (*learner.model.network.parameters(), *moments)]

    def interrupted(self, fraction, rate):
        if len(seen) == 1:
            seen.append(state(self))
        result = learn(self, fraction, rate)
        if fraction >= 0.5 and not seen:
            seen.append(state(self))
            signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(trainer, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train_model(name, tmp_path / "c", overrides=settings)
    train_model(name, tmp_path / "c", overrides=settings, resume=True)
    torch.testing.assert_close(*seen, rtol=0, atol=0)
    assert progress(tmp_path / "c")[-1]["steps"] == "4096"


class Pick(gym.Env):
    """One step: say the number shown. Saying 3 is illegal, and would pay best."""

    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.Dict({"number": gym.spaces.Discrete(3)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number = int(self.np_random.integers(3))
        return {"number": self.number}, {"action_mask": np.array([1, 1, 1, 0], np.int8)}

    def step(self, action):
        assert action != 3
        return {"number": 0}, float(action == self.number), True, False, {}


@pytest.mark.parametrize("name", ["ppo-general", "dqn-general"])
def test_a_plain_env_with_masks_and_dict_observations_is_learned(name, tmp_path, monkeypatch):
    monkeypatch.setitem(gym.registry, "SayIt-v0", gym.envs.registration.EnvSpec("SayIt-v0", Pick))
    settings = QUIET | {"env": "SayIt-v0", "steps": 2_048, "learning_rate": 0.01}
    train_model(name, tmp_path, overrides=settings)
    assert mean_score(str(tmp_path), "SayIt-v0", env_kwargs={}) == 1
    assert mean_score(f"mcts:simulations=8,prior={tmp_path}", "SayIt-v0", 5, {}) == 1


@pytest.mark.parametrize("name", ["ppo-general", "dqn-general"])
def test_discrete_observations_are_one_hot(name, tmp_path):
    settings = QUIET | {"env": "FrozenLake-v1", "steps": 1_024}
    model = train_model(name, tmp_path, overrides=settings)
    assert model.network.value[0].in_features == 16
    assert to_sb3(tmp_path).predict(3, deterministic=True)[0] == (
        model.action_scores(np.array([3])).argmax()
    )


class Stones(gym.Env):
    """One cell of four holds a −1 among 0s and 1s, and naming it scores."""

    action_space = gym.spaces.Discrete(4)
    observation_space = gym.spaces.MultiDiscrete(np.full((2, 2), 3), start=np.full((2, 2), -1))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.board = self.np_random.integers(2, size=(2, 2))
        self.board.flat[self.np_random.integers(4)] = -1
        return self.board, {}

    def step(self, action):
        return self.board.copy(), float(self.board.flat[action] == -1), True, False, {}


@pytest.mark.parametrize("name", ["ppo-general", "dqn-general"])
def test_a_board_of_classes_is_learned(name, tmp_path, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Stones-v0", Stones)
    monkeypatch.setitem(gym.registry, "Stones-v0", spec)
    train_model(name, tmp_path, overrides=QUIET | {"env": "Stones-v0", "steps": 4_096})
    assert mean_score(str(tmp_path), "Stones-v0", env_kwargs={}) > 0.9
    assert to_sb3(tmp_path).predict(np.array([[0, 1], [-1, 0]]), deterministic=True)[0] == 2


def test_self_play_learns_both_seats_of_isolation(tmp_path):
    board = {"width": 4, "height": 4}
    settings = QUIET | {"env_kwargs": board, "steps": 40_000, "learning_rate": 0.005}
    model = train_model("value-net-general", tmp_path, overrides=settings)
    for seat in (0, 1):
        rules = board | {"seat": seat}
        assert mean_score(model, "Isolation-v0", 60, rules) > 0.3 + mean_score(
            "random", "Isolation-v0", 200, rules
        )


def test_the_shipped_configs_are_valid():
    configs = [read_config(name) for name in shipped_configs()]
    deep = [config for config in configs if config.get("algorithm") in CONFIGS]
    checked = [CONFIGS[config["algorithm"]].check(config, "config") for config in deep]
    assert {config.algorithm for config in checked} == CONFIGS.keys()


@pytest.mark.parametrize(
    ("name", "setting", "message"),
    [
        ("ppo", "batch_size=1000", "must divide"),
        ("ppo", "device=abacus", "Cannot use device"),
        ("ppo", "embedding=7", "multiple of 4"),
        ("ppo", "learning_rat=1", "learning_rate"),
        ("dqn", "replay_size=1e15", "GB of memory"),
        ("dqn-general", "env=Pendulum-v1", "only Discrete"),
        ("dqn-general", "network=patterns", "is for 2048"),
        ("value-net-general", "env=CartPole-v1", "ppo or dqn"),
        ("value-net", "teacher=expectimix", "expectimax"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(name, setting, message, cli, tmp_path):
    done = cli("train", name, "--out", tmp_path / "run", "--set", setting)
    assert done.status == 2
    assert message in " ".join(done.err.split())
    assert not (tmp_path / "run").exists()


def test_divergence_is_reported(tmp_path):
    with pytest.raises(RunFailed, match="diverge"):
        train_model("value-net", tmp_path, overrides=QUICK["value-net"] | {"reward_scale": 1e30})


def test_without_torch_the_commands_say_how_to_install_it(python, data, tmp_path):
    printed = python(f"""
import sys
sys.modules["torch"] = None
import plyground
for attempt in [
    *(lambda name=name: plyground.train_model(name, {str(tmp_path)!r}) for name in {list(QUICK)}),
    lambda: plyground.load_model({str(data / "formats" / "torch-1.safetensors")!r}),
    lambda: __import__("plyground.sb3"),
]:
    try:
        attempt()
    except plyground.PlygroundError as error:
        print(error)
print(plyground.make_policy(lambda obs, mask: 0, "Game2048-v0").compiled)
""")
    assert printed.count('pip install ".[deep]"') == 5
    assert printed.endswith("False\n")


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["main"]


def test_the_sb3_example_learns():
    scores = example("plain_sb3")(steps=20_480, games=200, size=(2, 3))
    assert scores["PPO"] > 1.25 * mean_score("random", games=500)
    assert scores["greedy"] == pytest.approx(mean_score("greedy", games=500), rel=0.15)


@pytest.mark.parametrize(
    ("name", "steps", "games"),
    [("own_network_in_mcts", 100, 12), ("learned_against_search", 20_000, 150)],
)
def test_search_improves_each_examples_network(name, steps, games):
    policies = example(name)(steps=steps, games=games, size=(2, 3)).policies
    alone, searching = policies[0].mean, policies[-1].mean
    assert searching > max(alone, 2.5 * mean_score("random", games=500))
