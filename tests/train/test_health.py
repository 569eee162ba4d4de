"""A learner that fails says so, and keeps what was sound."""

import math

import numpy as np
import pytest
import torch
from tiny_games import TINY, train
from torch import nn

import plyground
from plyground import RunFailed
from plyground.train.alphazero.learner import AlphaZeroLearner
from plyground.train.deep.dqn import DQNLearner
from plyground.train.deep.ppo import PPOLearner
from plyground.train.deep.value_net import ValueNetLearner
from plyground.train.td.learner import TDLearner
from plyground.util.tensors import read_tensors

pytestmark = pytest.mark.usefixtures("no_reports")


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


def harm(monkeypatch, kind, name, value, first=0.25, last=1.0):
    """Write over one of the network's parameters after each slice in this part of the run."""
    learn = kind.learn

    def harmed(self, fraction, rate):
        result = learn(self, fraction, rate)
        if fraction >= first:
            self.network.get_parameter(name).data[:] = value if fraction <= last else 0
        return result

    monkeypatch.setattr(kind, "learn", harmed)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(-1e3, "same action scores and value.*value.1 is dead"), (math.nan, "diverged.*NaN")],
)
def test_a_failed_run_stops_and_resumes_from_its_last_sound_checkpoint(
    value, cause, tmp_path, monkeypatch
):
    keys = {"normalize": False, "checkpoint_seconds": 1e-9, "simulations": 1, "replays": 1}
    with monkeypatch.context() as patch:
        harm(patch, AlphaZeroLearner, "value.0.bias", value)
        with pytest.raises(RunFailed, match=f"{cause}.*checkpoint, of step 96, is kept"):
            train(tmp_path, **keys)
    assert not (tmp_path / "model.safetensors").exists()
    assert (
        np.abs(read_tensors(tmp_path / "checkpoint.safetensors")[0]["network.value.0.bias"]).max()
        < 1
    )
    assert train(tmp_path, **keys, arguments={"resume": True}).values(np.eye(11)).std() > 0


def test_a_layer_that_comes_back_is_no_failure(tmp_path, monkeypatch):
    harm(monkeypatch, AlphaZeroLearner, "value.0.bias", -1e3, last=0.25)
    train(tmp_path, normalize=False, checkpoint_seconds=1e-9, simulations=1, replays=1)
    assert (tmp_path / "model.safetensors").exists()


def test_a_normalised_layer_cannot_be_shifted_to_death(tmp_path, monkeypatch):
    harm(monkeypatch, AlphaZeroLearner, "value.0.bias", -10)
    assert train(tmp_path, simulations=1, replays=1).values(np.eye(11)).std() > 0.01


@pytest.mark.parametrize(
    ("name", "learner"), [("ppo", PPOLearner), ("dqn", DQNLearner), ("value-net", ValueNetLearner)]
)
def test_the_other_learners_layers_cannot_either(name, learner, tmp_path, monkeypatch):
    harm(monkeypatch, learner, "value.0.bias", -10)
    keys = {"env": "Matches-v0", "steps": 4_096, "evaluations": 0}
    model = plyground.train_model(f"{name}-general", tmp_path, overrides=keys)
    assert model.values(np.eye(11)).std() > 0.01


def test_a_dead_critic_fails_the_command(tmp_path, monkeypatch, cli):
    harm(monkeypatch, PPOLearner, "value.0.bias", -1e3)
    keys = {"env": "Matches-v0", "steps": 256, "window": 4, "batch_size": 64, "evaluations": 0}
    settings = [f"--set={key}={value}" for key, value in keys.items()]
    done = cli("train", "ppo-general", "--out", tmp_path, "--set=normalize=false", *settings)
    assert done.status == 1
    assert "ppo failed" in done.err
    assert "the same value for" in done.err


def test_td_never_saves_weights_that_have_diverged(tmp_path, monkeypatch):
    moves = TDLearner._slice_moves

    def harmed(self, run):
        self.network.weights.flat[-1] = math.nan if run.fraction > 0.5 else 0
        return moves(self, run)

    monkeypatch.setattr(TDLearner, "_slice_moves", harmed)
    keys = {"env_kwargs.size": 2, "steps": 1_000, "workers": 1, "checkpoint_seconds": 1e-9}
    with pytest.raises(RunFailed, match=r"diverged.*is kept"):
        plyground.train_model("td-quick", tmp_path, overrides=keys)
    assert np.isfinite(read_tensors(tmp_path / "checkpoint.safetensors")[0]["weights"]).all()


class Scripted:
    """Logs the losses that it is given, and returns a module with these weights."""

    def __init__(self, config, *, losses=None, weight=1.0):
        self.losses, self.module = losses, nn.Linear(11, 3)
        self.module.weight.data[:] = weight * torch.arange(33).view(3, 11)

    def train(self, run):
        for _ in run.slices(lambda: ({}, {})):
            run.steps += 1
            run.log(policy_loss=float(self.losses[run.steps - 1]))
        return self.module


plyground.register_learner("scripted", Scripted)


@pytest.mark.parametrize(
    ("losses", "weight", "cause"),
    [
        (["nan", 1, 1], 1, None),
        ([1, "nan", 1], 1, "step 2.*policy_loss is nan"),
        (["inf", 1, 1], 1, "step 1.*policy_loss is inf"),
        (["nan"] * 3, 1, "step 3"),
        ([1, 1, 1], 0, "same action scores"),
    ],
)
def test_a_users_learner_is_watched_too(losses, weight, cause, tmp_path):
    config = {"algorithm": "scripted", "env": "Matches-v0", "steps": 3}
    config |= {"losses": losses, "weight": weight}
    if cause is None:
        assert plyground.train_model(config, tmp_path).kind == "module"
    else:
        with pytest.raises(RunFailed, match=cause):
            plyground.train_model(config, tmp_path)


def test_the_summary_sets_the_model_beside_random_play(tmp_path, cli):
    def summary(name, **keys):
        sets = (f"--set={key}={value}" for key, value in (TINY | keys).items())
        return cli("train", "alphazero-general", "--out", tmp_path / name, *sets).out

    learned = summary("learned", env="Matches-v0")
    model, random = (float(line[14:].split()[0]) for line in learned.splitlines()[1:3])
    assert model > random + 0.4
    assert "not clearly" not in learned
    assert "not clearly better" in summary("even", env="Matches-v0", **{"env_kwargs.prize": 0})
