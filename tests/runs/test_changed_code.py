"""`--resume` never mixes two versions of a user's code, and a harmless edit costs nothing."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import gymnasium as gym
import pytest

import plyground
from plyground import PlygroundError
from plyground.envs.registry import GAMES
from plyground.policies.names import POLICIES
from plyground.report.results import load_tuning
from plyground.runs.code import code_digests
from plyground.train.registry import LEARNERS

SOURCE = """
import functools
import gymnasium as gym
import plyground

POINTS = {"step": [1, 2]}
played, memo = [], {}

@functools.cache
def length():
    return 3

class Walk(plyground.Game):
    num_actions, observation_space, bonus = 2, gym.spaces.Discrete(9), 0

    def initial_state(self):
        return 0

    def to_move(self, state):
        return plyground.TERMINAL if state >= length() else 0

    def is_legal(self, state, action):
        return action in {0, 1} and "a" in {"a", "b", "c"}

    def apply(self, state, action):
        memo[state] = action
        return state + 1, POINTS["step"][action] + self.bonus

    def observe(self, state, out):
        out[...] = state

class Agent:
    def __init__(self, action):
        self.action, self.calls = action, 0

    def __call__(self, observation, mask):
        played.append(observation)
        self.calls += 1
        return self.action

class Scaled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

def unused():
    return 1

plyground.register_game("Walk-v0", Walk)
plyground.register_policy("agent", lambda env: Agent(0))
plyground.register_heuristic("Walk-v0", "far", lambda game, state, player: 1.0 * state)
gym.register("Pole-v0", lambda: Scaled(gym.make("CartPole-v1")))
"""
QUICK = {"games": 2, "workers": 1, "report": False, "out": "run", "resume": True}
RULES = [("[1, 2]", "[10, 2]"), ("return 3", "return 4"), ("(9), 0", "(9), 5")]
RULES += [("state + 1,", "state + 2,")]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Runs the source with one edit, as a new process would."""
    monkeypatch.chdir(tmp_path)

    def forget():
        for id in ("Walk-v0", "Pole-v0"):
            GAMES.pop(id, None), gym.registry.pop(id, None)
        POLICIES.pop("agent", None)

    def load(old="", new="", name="walk"):
        assert old in SOURCE
        forget()
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        exec(compile(SOURCE.replace(old, new), f"{name}.py", "exec"), vars(module))
        return module

    yield load
    forget()


@pytest.mark.parametrize(
    ("env", "spec", "edit"),
    [
        *(("Walk-v0", "agent", edit) for edit in RULES),
        ("Walk-v0", "agent", ("Agent(0)", "Agent(1)")),
        ("Walk-v0", "agent", ("return self.action", "return 1")),
        ("Pole-v0", "random", ("2 * reward", "3 * reward")),
    ],
)
def test_an_edit_that_changes_a_game_is_refused_until_it_is_undone(load, env, spec, edit):
    load()
    first = plyground.compare(env, [spec], **QUICK)
    load(*edit)
    with pytest.raises(PlygroundError, match=r"changed, and the game of .* --force"):
        plyground.compare(env, [spec], **QUICK)
    module = load()
    assert plyground.compare(env, [spec], **QUICK).games == first.games
    assert len(module.played) <= 1  # Warming up.


def digests(**settings):
    return code_digests({"env": "Walk-v0", **settings}, {})


def test_a_heuristic_counts_only_where_a_spec_names_it(load):
    load()
    before = digests(), digests(teacher="mcts:value=0.5*far-1")
    load("1.0 * state", "-1.0 * state")
    assert digests() == before[0]
    assert digests(teacher="mcts:value=0.5*far-1") != before[1]


@pytest.mark.parametrize(
    "edit",
    [
        ("import functools", "# A comment.\n\n\nimport functools"),
        ("def length():", 'def length():\n    """Words."""'),
        ("plyground.Game):", 'plyground.Game):\n    """Words."""'),
        ("return state + 1,", "pass\n        return (state\n + 1),"),
        ("unused():\n    return 1", "unused():\n    return 2"),
        ("[], {}", "[7], {7: 1}"),
        ("", "", "moved"),
    ],
)
def test_an_edit_that_changes_no_code_plays_no_game_again(load, edit, capsys):
    load()
    first = plyground.compare("Walk-v0", ["agent"], **QUICK)
    module = load(*edit)
    assert plyground.compare("Walk-v0", ["agent"], **QUICK).games == first.games
    assert len(module.played) <= 2
    assert "again" not in capsys.readouterr().err


def test_an_edit_that_changes_no_game_is_checked_once(load):
    load()
    first = plyground.compare("Walk-v0", ["agent"], **QUICK)
    for is_checked in (True, False):
        module = load("return self.action", "return int(self.action)")
        assert plyground.compare("Walk-v0", ["agent"], **QUICK).games == first.games
        assert (len(module.played) >= 6) == is_checked


def test_an_object_may_change_as_it_plays_but_not_between_runs(load, capsys):
    agent = load().Agent(0)
    for _ in range(3):
        plyground.compare("Walk-v0", [agent], **QUICK)
    assert "again" not in capsys.readouterr().err
    agent.action = 1
    with pytest.raises(PlygroundError, match="given Agent changed"):
        plyground.compare("Walk-v0", [agent], **QUICK)


def test_the_options_of_a_planner_object_count(load):
    load()
    made = [plyground.make_policy(f"mcts:simulations={n}", "Walk-v0") for n in (5, 5, 6)]
    first, same, other = (code_digests({}, {}, {"agent": one}) for one in made)
    assert first == same != other


def test_digests_are_the_same_in_another_process(load):
    load()
    Path("walk.py").write_text(SOURCE)
    script = "import walk, json, plyground.runs.code as c\n"
    script += "print(json.dumps(c.code_digests({'env': 'Walk-v0', 'policy': 'agent'}, {})))"
    printed = subprocess.check_output([sys.executable, "-c", script])
    assert json.loads(printed) == digests(policy="agent")


class Counter:
    def __init__(self, config):
        pass

    def train(self, run):
        run.restore()
        for _ in run.slices(lambda: ({}, {})):
            run.steps += 1
            run.log(mean_score=1)
            run.checkpoint()
            raise KeyboardInterrupt


def test_training_refuses_edited_rules_and_takes_a_comment(load, monkeypatch):
    monkeypatch.setitem(LEARNERS, "counter", Counter)
    config = {"algorithm": "counter", "env": "Walk-v0", "steps": 9}
    for edit, outcome in [
        ((), pytest.raises(KeyboardInterrupt)),
        (RULES[0], pytest.raises(PlygroundError, match=r"Walk\.apply changed")),
        (("POINTS = ", "# Points.\nPOINTS = "), pytest.raises(KeyboardInterrupt)),
    ]:
        load(*edit)
        with outcome:
            plyground.train_model(config, "run", resume=True)
    assert Path("run/progress.csv").read_text().count("\n") == 3


def test_a_game_that_another_release_scored_otherwise_is_refused(data, tmp_path):
    folder = shutil.copytree(data / "formats/comparison-1", tmp_path / "run")
    journal = folder / "journal.jsonl"
    journal.write_text(text := journal.read_text().replace("4580", "4584"))
    options = QUICK | {"games": 3, "out": folder}
    for _ in range(2):
        with pytest.raises(PlygroundError, match=r"seed 2 .* Finish it with plyground 0\.1\.0"):
            plyground.compare("Game2048-v0", ["random", "greedy"], **options)
    assert journal.read_text() == text


def test_tuning_checks_the_games_of_another_release(data, tmp_path):
    folder = shutil.copytree(data / "formats/tune-1", tmp_path / "run")
    stored = load_tuning(folder)
    (folder / "results.json").unlink()
    resumed = plyground.tune(folder / "config.toml", folder, overrides={"workers": 1}, resume=True)
    assert (resumed.weights, resumed.mean) == (stored.weights, stored.mean)
    assert json.loads((folder / "run.json").read_text())["version"] == plyground.__version__


def test_a_stored_run_with_digests_of_code_resumes(data, tmp_path):
    folder = shutil.copytree(data / "formats/run-2", tmp_path / "run")
    resumed = plyground.compare("Game2048-v0", ["random"], **QUICK | {"out": folder})
    assert resumed.scores(0) == [1612, 652]
