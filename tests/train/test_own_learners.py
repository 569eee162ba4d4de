"""A user's own torch module in our learners, and a user's own learner in our runs."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from tiny_games import plays_matches_perfectly, rows_of, train
from torch import nn

import plyground
from plyground import PlygroundError, load_model, train_model


@pytest.fixture(autouse=True)
def no_reports(monkeypatch, request):
    if "report" not in request.node.name:
        monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


class Net(nn.Module):
    def __init__(self, activation=torch.relu):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(11, 32), nn.BatchNorm1d(32), nn.Dropout(0.05))
        self.activation, self.policy, self.value = activation, nn.Linear(32, 3), nn.Linear(32, 1)

    def forward(self, observations):
        features = self.activation(self.body(observations))
        return self.policy(features), self.value(features)


def test_alphazero_trains_a_copy_of_a_module_which_loads_with_no_pickle(tmp_path):
    torch.manual_seed(0)
    module = Net()
    before = module.value.weight.clone()
    model = train(tmp_path, network=module)
    assert torch.equal(module.value.weight, before)
    assert isinstance(model.module, Net)
    loaded = load_model(tmp_path, network=module)
    np.testing.assert_equal(loaded.tensors(), model.tensors())
    assert plays_matches_perfectly(loaded)
    assert plyground.MCTS("Matches-v0", value=loaded).selection == "puct"
    resumed = train(tmp_path, network=module, arguments={"resume": True})
    np.testing.assert_equal(resumed.tensors(), model.tensors())

    with pytest.raises(PlygroundError, match=r"load_model\(path, network=module\)"):
        plyground.make_policy(str(tmp_path), "Matches-v0")
    with pytest.raises(PlygroundError, match="do not fit"):
        load_model(tmp_path, network=nn.Linear(11, 4))
    with pytest.raises(PlygroundError, match="does not compute what the trained one did"):
        load_model(tmp_path, network=Net(torch.tanh))
    with pytest.raises(PlygroundError, match="trained on Matches-v0"):
        plyground.make_policy(loaded, "ConnectFour-v0")


@pytest.mark.parametrize(("name", "outputs"), [("value-net", 1), ("ppo", 4), ("dqn", 3)])
def test_the_other_learners_take_a_module(name, outputs, tmp_path):
    torch.manual_seed(0)
    module = nn.Linear(11, outputs)
    keys = {"env": "Matches-v0", "network": module, "steps": 3_072, "learning_rate": 0.05}
    keys |= {"envs": 16, "evaluations": 0, "tensorboard": False, "batch_size": 64}
    train_model(f"{name}-general", tmp_path, overrides=keys)
    player = plyground.make_policy(load_model(tmp_path, network=module), "Matches-v0")
    assert [player.act((left, 0)) for left in (2, 3, 5)] == [1, 2, 0]


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (nn.Linear(10, 4), "cannot take a batch"),
        (nn.Linear(11, 5), "must give 3 scores"),
        (nn.Flatten(), "no parameters"),
        (Net, "Unknown network"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(module, message, tmp_path):
    with pytest.raises(PlygroundError, match=message):
        train(tmp_path / "run", network=module)
    assert not (tmp_path / "run").exists()


@pytest.mark.filterwarnings("error")
def test_a_modules_file_of_format_1_opens_for_ever(data):
    path = data / "formats" / "module-1.safetensors"
    player = plyground.make_policy(load_model(path, network=nn.Linear(11, 4)), "Matches-v0")
    assert [player.act((left, 0)) for left in (2, 3)] == [1, 2]


class Sweeps:
    """Value iteration for Matches, with a table."""

    def __init__(self, config, *, rate=1.0, as_module=False):
        self.rate, self.values = rate, np.zeros(11)
        self.module = nn.Linear(11, 1, bias=False) if as_module else None

    def train(self, run):
        if checkpoint := run.restore():
            self.values = checkpoint[0]["values"]
        for _ in run.slices(lambda: ({"values": self.values}, {})):
            left = 1 + run.steps % 10
            best = max(-self.values[left - n] if left > n else 1 for n in (1, 2, 3) if n <= left)
            self.values[left] += self.rate * (best - self.values[left])
            run.steps += 1
            if run.log_due():
                run.log(mean_score=torch.tensor(self.values[10]))
        if self.module is None:
            return self.values
        self.module.weight.data[:] = torch.tensor(self.values)
        return plyground.TorchModel(self.module, values="states")


plyground.register_learner("sweeps", Sweeps)
SWEEPS = {"algorithm": "Sweeps", "env": "Matches-v0", "steps": 20}


def test_a_learner_gets_a_folder_checkpoints_and_a_report(tmp_path):
    def crash(row):
        if row["steps"] == 7:
            raise ConnectionError

    config = SWEEPS | {"rate": 0.5}
    with pytest.raises(ConnectionError):
        train_model(config, tmp_path, callback=crash)
    values = train_model(config, tmp_path, resume=True)
    assert values[1:5].tolist() == [0.75, 0.75, 0.75, -0.5]
    assert [int(row["steps"]) for row in rows_of(tmp_path)] == list(range(1, 21))
    assert "sweeps trained for 20 steps" in (tmp_path / "report.html").read_text()
    assert "rate = 0.5" in (tmp_path / "config.toml").read_text()
    assert np.array_equal(train_model(config, tmp_path, resume=True), values)


def test_a_learners_torch_model_is_saved_with_its_units(tmp_path):
    train_model(SWEEPS | {"as_module": True}, tmp_path)
    assert plays_matches_perfectly(load_model(tmp_path, network=nn.Linear(11, 1, bias=False)))
    assert plays_matches_perfectly(train_model(SWEEPS | {"as_module": True}, tmp_path, resume=True))


def test_a_learners_keys_and_name_are_checked(tmp_path):
    for keys, message in ({"rat": 1}, "Did you mean 'rate'"), ({"rate": "fast"}, "rate = 'fast'"):
        with pytest.raises(PlygroundError, match=message):
            train_model(SWEEPS | keys, tmp_path)

    class Clashing(Sweeps):
        def __init__(self, config, seed=0):
            pass

    for name, learner, message in [
        ("TD", Sweeps, "is taken"),
        ("a b", Sweeps, "letters, digits"),
        ("function", lambda config: None, "is a class"),
        ("clashing", Clashing, "cannot be called seed"),
    ]:
        with pytest.raises(PlygroundError, match=message):
            plyground.register_learner(name, learner)


def test_the_example_learns(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_learner.py"))
    learned, random = example["main"](tmp_path, steps=20_000).policies
    assert learned.mean > random.mean + 0.4
