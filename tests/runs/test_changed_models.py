"""`--resume` must not mix two models into one mean."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

import plyground
from plyground import PlygroundError
from plyground.policies.registry import POLICIES

ENV = "Game2048-v0"
QUICK = {"games": 2, "workers": 1, "max_moves": 5, "report": False, "out": "run"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def td(data):
    """The env arguments of the model that it puts in the folder `td`."""
    shutil.copytree(data / "formats/ntuple-1", "td")
    return plyground.load_model("td").info.env_kwargs


def retrain():
    model = plyground.load_model("td")
    model.weights += 1
    model.save("td/model.safetensors")


def check_refused(start, change, name):
    start(resume=False)
    start(resume=True)
    change()
    with pytest.raises(PlygroundError, match=f"Cannot resume.*{re.escape(name)}"):
        start(resume=True)


def comparing(env, policy, **more):
    return lambda resume: plyground.compare(env, {"agent": policy}, resume=resume, **QUICK, **more)


@pytest.mark.parametrize("spec", ["td", "td/model.safetensors", {"name": "greedy", "value": "td"}])
def test_a_changed_model_file_is_named(td, spec):
    check_refused(comparing(ENV, spec, env_kwargs=td), retrain, "td/model.safetensors")


def test_a_folder_with_no_digests_still_resumes(td, tmp_path):
    start, path = comparing(ENV, "td", env_kwargs=td), tmp_path / "run/run.json"
    first = start(resume=False)
    stored = json.loads(path.read_text())
    del stored["settings"]["the digest of the file td/model.safetensors"]
    path.write_text(json.dumps(stored))
    assert start(resume=True).games == first.games


def test_a_changed_tune_folder_is_named(tmp_path):
    def write(weight):
        tuned = {"kind": "tune", "format": 1, "spec": f"greedy:value={weight}*empty"}
        (tmp_path / "tuned/results.json").write_text(json.dumps(tuned))

    (tmp_path / "tuned").mkdir()
    write(1)
    check_refused(comparing(ENV, "tuned"), lambda: write(-1), "tuned/results.json")


@pytest.mark.parametrize("as_opponent", [False, True])
def test_a_changed_book_is_named(tmp_path, as_opponent):
    spec = "book:file=book.json,plies=1,search=random,then=random"

    def change():
        book = json.loads((tmp_path / "book.json").read_text())
        book["lines"][0][0] = (book["lines"][0][0] + 1) % 49
        (tmp_path / "book.json").write_text(json.dumps(book))

    def start(resume):
        if as_opponent:
            comparing("Isolation-v0", "random", env_kwargs={"opponent": spec})(resume)
        else:
            plyground.tournament("Isolation-v0", ["random", spec], resume=resume, **QUICK)

    check_refused(start, change, "book.json")


def test_an_opponent_that_is_a_function_resumes():
    opponents = [lambda obs, mask: int(mask.argmax()) for _ in range(2)]  # As in two processes.
    first, resumed = (
        comparing("Isolation-v0", "random", env_kwargs={"opponent": one})(resume=True)
        for one in opponents
    )
    assert resumed.games == first.games


def test_tune_refuses_a_changed_model(td, monkeypatch):
    monkeypatch.setitem(
        POLICIES, "own", lambda env, value, model: plyground.make_policy(model, env)
    )
    config = {"method": "grid", "env": ENV, "env_kwargs": td, "workers": 1, "max_moves": 3}
    config |= {"policy": "own:model=td", "weights": {"empty": [1, 2]}}
    config |= {"games": 2, "final_games": 2}
    check_refused(lambda resume: plyground.tune(config, "run", resume=resume), retrain, "td/model")


def test_training_refuses_a_changed_teacher(td):
    config = {"algorithm": "value-net", "env_kwargs": td, "teacher": "td", "steps": 1, "envs": 2}
    check_refused(
        lambda resume: plyground.train_model(config, "run", resume=resume), retrain, "td/model"
    )


def test_changed_weights_in_a_policy_object_are_named(td):
    model = plyground.load_model("td")
    policy = plyground.make_policy(model, plyground.make_game(ENV, **td))
    check_refused(comparing(ENV, policy, env_kwargs=td), lambda: model.weights.fill(1), "in agent.")


@pytest.mark.parametrize("changed", ["net", "bias"])
def test_changed_weights_behind_a_function_are_named(changed):
    net, bias, seen = torch.nn.Linear(16 * 18, 4), np.zeros(4), []

    def agent(obs, mask):
        seen.append(obs)  # What it gathers as it plays is no change of model.
        scores = net(torch.tensor(obs).float().flatten()).detach().numpy() + bias
        return int(np.where(mask, scores, -np.inf).argmax())

    changes = {"net": lambda: net.weight.data.mul_(2), "bias": lambda: bias.fill(1)}
    check_refused(comparing(ENV, agent), changes[changed], f"agent.{changed}")


@pytest.mark.parametrize("as_zip", [False, True])
def test_a_changed_sb3_model_is_named(as_zip):
    model = PPO("MlpPolicy", "CartPole-v1", seed=0)
    model.save("ppo.zip")

    def change():
        model.policy.action_net.bias.data += 1
        model.save("ppo.zip")

    start = comparing("CartPole-v1", "ppo.zip" if as_zip else model)
    check_refused(start, change, "ppo.zip" if as_zip else "agent.policy")
