"""Snapshots, extension, `start_from` and `data`, for the torch learners."""

import csv
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
import tiny_games  # noqa: F401

import plyground
from plyground import PlygroundError, load_model, train_model
from plyground.train.registry import make_learner
from plyground.util.tensors import read_tensors, write_tensors

torch = pytest.importorskip("torch")
pytest.importorskip("sb3_contrib")
nn = torch.nn

COMMON = {"env": "Matches-v0", "workers": 1, "envs": 8, "batch_size": 32, "steps": 128}
COMMON |= {"evaluations": 0, "eval_games": 4, "tensorboard": False, "device": "cpu"}
KEYS = {
    "value-net": {"window": 4},
    "alphazero": {"window": 4, "simulations": 2, "replays": 1},
    "ppo": {"window": 4},
    "dqn": {"warm_up_steps": 0},
}
FROZEN = {"learning_rate": 1e-30, "steps": 32}
SEEN = np.eye(11, dtype=np.int8)[1:]


def config(algorithm, **keys):
    return {"algorithm": algorithm} | COMMON | KEYS[algorithm] | keys


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


def outputs(model, observations=SEEN):
    scores, values = model.run(observations, model.has_scores, True)
    return np.column_stack([scores, values]) if model.has_scores else values


def steps_of(folder):
    rows = csv.DictReader((folder / "progress.csv").read_text().splitlines())
    return [int(row["steps"]) for row in rows]


def perfect(observation):
    return max(int(observation.argmax()) % 4 - 1, 0)


class Player:
    def __init__(self, choose):
        self.choose = choose

    def predict(self, observation, deterministic=True):
        return self.choose(observation), None


def recorded(path, opponent="random", choose=perfect, **options):
    options = {"games": 40, "keep_repeats": True, "env_kwargs": {"opponent": opponent}} | options
    plyground.record("Matches-v0", Player(choose), out=path, side_by_side=1, **options)
    return path


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("data") / "games.npz")


@pytest.mark.parametrize("algorithm", KEYS)
def test_each_learner_keeps_snapshots_is_extended_and_takes_a_start(algorithm, tmp_path):
    run = config(algorithm, layers=[8], snapshots=2)
    half = outputs(train_model(run, tmp_path / "a"))
    whole = train_model(run | {"steps": 256}, tmp_path / "a", resume=True)
    assert len(set(np.diff([0, *steps_of(tmp_path / "a")]))) == 1
    assert steps_of(tmp_path / "a")[-1] == 256
    assert {path.name for path in (tmp_path / "a/snapshots").iterdir()} == {"64", "128", "256"}
    assert (outputs(load_model(tmp_path / "a/snapshots/128")) == half).all()
    assert (outputs(whole) != half).any()
    started = config(algorithm, start_from=tmp_path / "a/snapshots/128", seed=1, **FROZEN)
    assert outputs(train_model(started, tmp_path / "b")) == pytest.approx(half)
    (tmp_path / "a/resume.state").unlink()
    later = train_model(run | {"steps": 320}, tmp_path / "a", resume=True)
    assert outputs(later) == pytest.approx(outputs(whole), abs=0.02)


@pytest.mark.parametrize(
    ("env", "keys"),
    [
        ({"env": "Matches-v0"}, {"layers": [8, 4], "reward_scale": 3, "discount": 0.9}),
        ({"env": "Lamps-v0"}, {"network": "resnet", "channels": 2, "symmetries": False}),
    ],
)
def test_ppo_starts_from_alphazeros_policy_and_value(env, keys, tmp_path):
    source = train_model(config("alphazero", **env, **keys), tmp_path / "a")
    started = train_model(config("ppo", start_from=tmp_path / "a", **env, **FROZEN), tmp_path / "b")
    seen = np.random.default_rng(0).integers(2, size=(20, *source.shape))
    assert outputs(started, seen) == pytest.approx(outputs(source, seen), abs=1e-6)
    assert (started.info.reward_scale, started.info.discount) == (
        source.info.reward_scale,
        source.info.discount,
    )


def test_a_start_that_does_not_fit_is_refused(tmp_path):
    train_model(config("ppo", layers=[8]), tmp_path / "a")
    for run, cause in [
        (config("ppo", layers=[9]), r"layers = \[8\]"),
        (config("ppo", discount=0.5), "discount = 0.99"),
        (config("ppo", reward_scale=2), "reward_scale = 1.0"),
        (config("ppo", env="Lamps-v0"), "trained on Matches-v0"),
        (config("ppo", network=nn.Linear(11, 4)), "another kind"),
        (config("dqn"), "Q-values"),
        (config("value-net"), "one value"),
        (config("alphazero"), "separate layers"),
    ]:
        with pytest.raises(PlygroundError, match=cause):
            train_model(run | {"start_from": tmp_path / "a"}, tmp_path / "b")
    assert not (tmp_path / "b").exists()


class Idle:
    def __init__(self, config):
        self.module = nn.Linear(11, 4)
        self.model = plyground.TorchModel(self.module, outputs="policy_value", discount=0.997)

    def train(self, run):
        for _ in run.slices():
            run.steps += 1
            run.log(mean_score=0)
        return self.model


plyground.register_learner("life-idle", Idle)


def test_a_users_module_goes_from_learner_to_learner(tmp_path):
    module = nn.Linear(11, 4)
    source = outputs(train_model(config("alphazero", network=module), tmp_path / "a"))
    run = config("ppo", network=module, start_from=tmp_path / "a", **FROZEN)
    assert outputs(train_model(run, tmp_path / "b")) == pytest.approx(source)
    run = {"algorithm": "life-idle", "env": "Matches-v0", "steps": 2, "snapshots": 2}
    train_model(run | {"start_from": tmp_path / "a"}, tmp_path / "c")
    first = load_model(tmp_path / "c/snapshots/1", network=module)
    assert outputs(first) == pytest.approx(source)
    own = outputs(train_model(run, tmp_path / "d"))
    assert (outputs(train_model(run | {"steps": 4}, tmp_path / "d", resume=True)) == own).all()
    assert steps_of(tmp_path / "d") == [1, 2, 3, 4]


def test_a_softmax_that_was_learned_as_logits_stays_logits(tmp_path):
    module = plyground.PolicyValue(
        nn.Identity(), nn.Sequential(nn.Linear(11, 3), nn.Softmax(1)), nn.Linear(11, 1)
    )
    run = config("alphazero", network=module, learning_rate=1e-30)
    with pytest.raises(ZeroDivisionError):
        train_model(run, tmp_path / "new", callback=lambda row: 1 / 0)
    old = shutil.copytree(tmp_path / "new", tmp_path / "old")
    arrays, header = read_tensors(old / "checkpoint.safetensors")
    write_tensors(old / "checkpoint.safetensors", arrays, header | {"learner": {}})
    chances = module(torch.tensor(SEEN).float())[0].detach().numpy()
    new = train_model(run, tmp_path / "new", resume=True)
    assert new.action_scores(SEEN) == pytest.approx(np.log(chances), abs=1e-6)
    with pytest.warns(UserWarning, match="as logits"):
        train_model(run, old, resume=True)
    with pytest.warns(UserWarning, match="as logits"):
        train_model(run | {"steps": 256}, old, resume=True)
    assert load_model(old, network=module).action_scores(SEEN) == pytest.approx(chances, abs=1e-6)


@pytest.mark.parametrize("algorithm", ["value-net", "alphazero"])
def test_a_recording_teaches_its_moves_and_their_worth(algorithm, games, tmp_path):
    run = config(algorithm, data=games, steps=6_400, layers=[32], learning_rate=0.02, discount=0.8)
    model = train_model(run, tmp_path)
    assert steps_of(tmp_path)[-1] == 6_400
    policy = plyground.make_policy(model, "Matches-v0")
    assert [policy.act((left, 0)) for left in (10, 7, 6, 5, 3, 2, 1)] == [1, 2, 1, 0, 2, 1, 0]
    # Whoever has 4 loses to the next move, and whoever has 6 wins with the third.
    left, worth = (4, -0.8) if algorithm == "value-net" else (6, 0.64)
    assert model.values(SEEN)[left - 1] == pytest.approx(worth, abs=0.15)


def returns(path, **keys):
    imitation = make_learner(config("alphazero", data=str(path), **keys), "")[0].imitation
    return imitation.returns.tolist(), imitation.tails.tolist()


def test_returns_are_the_movers_and_a_cut_is_no_ending(tmp_path):
    # 10, 8, 7, 4, 3: the first player wins with the fifth move.
    both = recorded(tmp_path / "self.npz", "self", games=1)
    assert returns(both, discount=0.5, reward_scale=16) == ([1, -2, 4, -8, 16], [0] * 5)
    cut = recorded(tmp_path / "cut.npz", "self", games=1, max_moves=3)
    assert returns(cut, discount=0.5) == ([0, 0, 0], [0.25, -0.5, 1])
    train_model(config("value-net", data=cut, discount=0.5), tmp_path / "run")
    with pytest.raises(PlygroundError, match="cut short"):
        returns(cut, discount=1)
    # Both take one each time, so the first player loses to the tenth move.
    kwargs = {"opponent": Player(lambda _: 0), "seat": 0}
    lost = recorded(tmp_path / "lost.npz", games=1, env_kwargs=kwargs, choose=lambda _: 0)
    assert returns(lost, discount=0.5, reward_scale=512)[0] == [-1, -4, -16, -64, -256]


def damaged(games, path, change):
    with np.load(games) as stored:
        arrays = dict(stored)
    np.savez(path, **{k: v for k, v in (arrays | change(arrays)).items() if v is not None})


def about(**keys):
    return lambda a: {"about": np.array(json.dumps(json.loads(str(a["about"])) | keys))}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (about(env="Lamps-v0"), "It is of Lamps-v0"),
        (about(env_kwargs={"prize": 2}), "prize=2"),
        (about(format=99), "format 99"),
        (lambda a: {"rewards": None}, "rewards"),
        (lambda a: {"rewards": a["rewards"] * 2}, "do not add up"),
        (lambda a: {"rewards": a["rewards"] * np.nan}, "NaN"),
        (lambda a: {"rewards": a["rewards"].astype(object)}, "allow_pickle"),
        (lambda a: {"actions": a["actions"] + 3}, "out of range"),
        (lambda a: {"masks": a["masks"][:-1]}, "masks"),
        (lambda a: {"masks": a["masks"] | True}, "masks differ"),
        (lambda a: {"observations": a["observations"][:, :5]}, "observations"),
        (lambda a: {"observations": a["observations"][:, ::-1]}, "do not follow"),
        (lambda a: {"episodes": a["episodes"][::-1]}, "order"),
        (lambda a: {k: v[:0] for k, v in a.items() if k != "about"}, "no moves"),
    ],
)
def test_a_bad_recording_is_refused_before_the_folder_is_made(change, cause, games, tmp_path):
    damaged(games, tmp_path / "bad.npz", change)
    with pytest.raises(PlygroundError, match=cause):
        train_model(config("value-net", data=tmp_path / "bad.npz"), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_recording_that_is_cut_or_changed_is_refused(games, tmp_path):
    run = config("value-net", data=shutil.copy(games, tmp_path / "own.npz"))
    train_model(run, tmp_path / "run")
    recorded(tmp_path / "own.npz", games=3, force=True)
    with pytest.raises(PlygroundError, match=r"digest of the file \S+own.npz"):
        train_model(run | {"steps": 256}, tmp_path / "run", resume=True)
    whole = games.read_bytes()
    flags = whole.index(b"PK\1\2") + 8
    for content in (whole[:-99], whole[:flags] + b"\1" + whole[flags + 1 :]):
        (tmp_path / "own.npz").write_bytes(content)
        with pytest.raises(PlygroundError, match=r"not an \.npz"):
            train_model(run, tmp_path / "other")


def test_boards_are_converted_to_the_runs_observation_and_rewards_are_not(tmp_path):
    path, kwargs = tmp_path / "onehot.npz", {"size": 3}
    data = plyground.record("Game2048-v0", "random", games=2, env_kwargs=kwargs, out=path)
    run = config("value-net", env="Game2048-v0", data=str(path), network="mlp", reward_scale=1)
    keys = {"env_kwargs": {"size": "3x3", "observation": "exponents"}}
    imitation = make_learner(run | keys, "")[0].imitation
    shown = imitation.moves.states.observations(len(data.actions))
    assert (shown == data.observations.argmax(1)).all()
    assert imitation.returns[0] == data.games["scores"][0]
    with pytest.raises(PlygroundError, match="Its reward is score"):
        make_learner(run | {"env_kwargs": kwargs | {"reward": "log_score"}}, "")
    keys["env_kwargs"]["reward"] = "log_score"
    env = gym.make("Game2048-v0", size=3, reward="log_score")
    doubled = gym.wrappers.TransformReward(env, lambda one: 2 * one)
    plyground.record(doubled, "random", games=2, out=path, force=True)
    with pytest.raises(PlygroundError, match="not the game's"):
        make_learner(run | keys, "")
