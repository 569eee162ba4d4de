"""Snapshots, extension and `start_from`, for `td` and users' learners."""

import csv
import json
import shutil

import numpy as np
import pytest

import plyground
from plyground import PlygroundError, load_model, train_model
from plyground.train.resume_file import read_resume_file, write_resume_file
from plyground.util.tensors import write_tensors

TD = {
    "algorithm": "td",
    "env_kwargs": {"size": 3},
    "steps": 40_000,
    "workers": 1,
    "tuples": "0134 012",
    "downgrade_tile": 0,
}
TC = TD | {"trace_decay": 0.5, "coherence_from": 0, "restart_tiles": [32]}


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


def rows(folder):
    return list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))


def snapshots(folder):
    return sorted(int(path.name) for path in (folder / "snapshots").iterdir())


def values(model, size=3):
    game, draws = plyground.make_game("Game2048-v0", size=size), np.random.default_rng(0)
    boards = 2 ** draws.integers(1, 7, (50, size, size)) * (draws.random((50, size, size)) < 0.7)
    return model.evaluator(game).evaluate([game.from_tiles(one.tolist()) for one in boards])[0]


def stop_at(steps):
    def callback(row):
        if row["steps"] >= steps:
            raise ZeroDivisionError

    return callback


def test_a_snapshot_is_the_model_of_a_run_that_ends_there(tmp_path):
    staged = TC | {"stages": [32], "promote_at": 0.6}
    model = train_model(staged | {"snapshots": 4}, tmp_path / "a")
    steps = snapshots(tmp_path / "a")
    assert steps == pytest.approx([10_000, 20_000, 30_000, 40_000], abs=410)
    assert (load_model(tmp_path / "a/snapshots/40000").weights == model.weights).all()
    assert (train_model(staged, tmp_path / "b").weights == model.weights).all()
    # Before promotion, the later stage has learned nothing and must not be read.
    short = train_model(TC | {"steps": steps[1]}, tmp_path / "c")
    assert (values(load_model(tmp_path / f"a/snapshots/{steps[1]}")) == values(short)).all()


def test_force_leaves_no_earlier_snapshot_and_all_of_a_users(tmp_path):
    train_model(TD | {"snapshots": 4}, tmp_path)
    (note := tmp_path / "snapshots/40000/note.txt").write_text("mine")
    train_model(TD | {"snapshots": 1, "steps": 800}, tmp_path, force=True)
    assert snapshots(tmp_path) == [800, 40_000]
    assert list(note.parent.iterdir()) == [note]


def test_snapshots_after_the_last_checkpoint_are_taken_again(tmp_path):
    def kill(row):
        if row["steps"] > 31_000:
            raise SystemExit

    with pytest.raises(SystemExit):
        train_model(TD | {"snapshots": 4}, tmp_path, callback=kill)
    assert len(snapshots(tmp_path)) == 3
    train_model(TD | {"snapshots": 2}, tmp_path, resume=True)
    assert len(snapshots(tmp_path)) == 2


@pytest.mark.parametrize("keys", [{}, {"precision": "int8"}])
def test_an_extended_run_is_the_run_of_the_larger_budget(keys, tmp_path):
    config, out = TC | keys | {"snapshots": 2}, tmp_path / "extended"
    whole = train_model(config, tmp_path / "whole")
    train_model(config, out, overrides={"steps": 20_000})
    first, half = rows(out), values(load_model(out))
    assert not (out / "checkpoint.safetensors").exists()
    with pytest.raises(ZeroDivisionError):
        train_model(config, out, resume=True, callback=stop_at(30_000))
    assert (values(load_model(out)) == half).all()
    assert (train_model(config, out, resume=True).weights == whole.weights).all()
    steps = [int(row["steps"]) for row in rows(out)]
    assert rows(out)[: len(first)] == first
    assert 0 < min(np.diff(steps)) <= max(np.diff(steps)) < 2_000
    assert snapshots(out)[1:] == [20_000, 40_000]
    assert "steps = 40000" in (out / "config.toml").read_text()
    # The same command again has nothing to do.
    train_model(config, out, resume=True, callback=stop_at(0))


def test_a_stopped_run_takes_a_larger_budget_and_no_other(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train_model(TD, tmp_path, callback=stop_at(10_000))
    for keys, cause in [
        ({"steps": 30_000}, "smaller budget: steps was 40000"),
        ({"seconds": 1e-9}, "leaves nothing to do"),
        ({"steps": 80_000, "seed": 1}, "seed was 0 and is now 1"),
    ]:
        with pytest.raises(PlygroundError, match=cause):
            train_model(TD, tmp_path, overrides=keys, resume=True)
    train_model(TD, tmp_path, overrides={"steps": 80_000}, resume=True)
    assert int(rows(tmp_path)[-1]["steps"]) > 79_000


def test_a_run_with_only_its_model_left_is_extended_from_that(tmp_path):
    before = train_model(TD, tmp_path)
    first = rows(tmp_path)
    (tmp_path / "resume.state").unlink()
    after = train_model(TD, tmp_path, overrides={"steps": 40_400}, resume=True)
    assert rows(tmp_path)[: len(first)] == first
    assert 0.5 < np.mean((after.weights == before.weights)[before.weights != 0]) < 1


def test_format_1_of_the_resume_file_opens(data, tmp_path):
    run = shutil.copytree(data / "formats" / "resume-1", tmp_path / "run")
    longer = {"steps": 4_000}
    extended = train_model(run / "config.toml", run, overrides=longer, resume=True)
    whole = train_model(run / "config.toml", tmp_path / "whole", overrides=longer)
    assert extended.weights == pytest.approx(whole.weights, rel=1e-3, abs=1e-3)


def test_a_replaced_model_is_not_mixed_with_the_rest_of_the_run(tmp_path):
    train_model(TD, tmp_path / "a")
    train_model(TD | {"seed": 1}, tmp_path / "b").save(tmp_path / "a/model.safetensors")
    with pytest.raises(PlygroundError, match="has changed since the run finished"):
        train_model(TD, tmp_path / "a", overrides={"steps": 50_000}, resume=True)


def test_the_resume_file_keeps_every_bit_and_little_else(tmp_path):
    draws = np.random.default_rng(0)
    model = {"weights": draws.random(100_000, np.float32)}
    sparse = np.where(draws.random((3, 33_335)) < 0.01, 1.5, 0.0)
    sparse[0, :2] = -0.0, np.nan
    arrays = {
        "w": model["weights"],
        "sparse": sparse,
        "step": np.array(3),
        "none": np.zeros((2, 0)),
    }
    write_tensors(tmp_path / "model.safetensors", model, {})
    write_resume_file(tmp_path, arrays, {"steps": 1}, model)
    found, header = read_resume_file(tmp_path)
    assert header == {"steps": 1}
    assert {k: (v.shape, v.tobytes()) for k, v in found.items()} == {
        k: (v.shape, v.tobytes()) for k, v in arrays.items()
    }
    assert (tmp_path / "resume.state").stat().st_size < 25_000


@pytest.mark.parametrize(
    "keys", [{"tuples": "auto"}, {"tuples": "345 012 0134"}, {"stages": [32], "initial_value": 9}]
)
def test_a_start_gives_the_same_values(keys, tmp_path):
    start = train_model(TD, tmp_path / "a")
    keys = keys | {"start_from": tmp_path / "a", "learning_rate": 1e-30, "steps": 100}
    assert values(train_model(TD | keys, tmp_path / "b")) == pytest.approx(values(start))


def test_temporal_coherence_does_not_shake_a_start(tmp_path):
    start = values(train_model(TC, tmp_path / "a"))
    later = train_model(TC | {"start_from": tmp_path / "a", "steps": 2_000}, tmp_path / "b")
    assert np.abs(values(later) - start).mean() < 0.02 * start.mean()


def test_a_shipped_model_is_a_start(tmp_path):
    config = {"algorithm": "td", "start_from": "ntuple", "learning_rate": 1e-30, "steps": 100}
    started = train_model(config | {"workers": 1}, tmp_path)
    assert values(started, 4) == pytest.approx(values(load_model("ntuple"), 4))


def test_a_start_that_does_not_fit_is_refused_before_the_folder_is_made(tmp_path):
    train_model(TD | {"stages": [32]}, tmp_path / "a")
    (tmp_path / "cut").write_bytes((tmp_path / "a/model.safetensors").read_bytes()[:999])
    for keys, cause in [
        ({"env": "ConnectFour-v0", "env_kwargs": {}}, "trained on Game2048-v0"),
        ({"env_kwargs": {}}, "size 3x3, not 4x4"),
        ({"env_kwargs": {"size": 3, "reward": "log_score"}}, "reward = 'score'"),
        ({"discount": 0.9}, "discount = 1.0"),
        ({"tuples": "0134"}, "tuple 012"),
        ({"stages": [64]}, r"stages = \[32\]"),
        ({"start_from": tmp_path / "nowhere"}, "no model at"),
        ({"start_from": tmp_path / "cut"}, "truncated"),
        ({"data": "games.npz"}, "td cannot learn from a recording"),
    ]:
        with pytest.raises(PlygroundError, match=cause):
            train_model(TD | {"start_from": tmp_path / "a"} | keys, tmp_path / "b")
        assert not (tmp_path / "b").exists()
    with pytest.raises(PlygroundError, match="own folder"):
        train_model(TD | {"start_from": tmp_path / "a"}, tmp_path / "a", force=True)


def test_a_start_that_changed_is_caught_on_resume(tmp_path):
    train_model(TD, tmp_path / "a")
    config = TD | {"start_from": tmp_path / "a"}
    with pytest.raises(ZeroDivisionError):
        train_model(config, tmp_path / "b", callback=stop_at(1_000))
    train_model(TD | {"seed": 1}, tmp_path / "a", force=True)
    with pytest.raises(PlygroundError, match=r"digest of the file \S+model.safetensors"):
        train_model(config, tmp_path / "b", resume=True)


def test_a_start_cannot_join_a_run_that_knew_no_such_key(tmp_path):
    train_model(TD, tmp_path / "a")
    train_model(TD | {"discount": 1}, tmp_path / "b")
    stored = json.loads((path := tmp_path / "b/run.json").read_text())
    del stored["settings"]["start_from"]
    path.write_text(json.dumps(stored))
    with pytest.raises(PlygroundError, match="began with no start_from"):
        train_model(TD | {"start_from": tmp_path / "a"}, tmp_path / "b", resume=True)


class Counter:
    def __init__(self, config):
        self.count = np.zeros(1)

    def train(self, run):
        if checkpoint := run.restore():
            self.count = checkpoint[0]["count"]
        for _ in run.slices(lambda: ({"count": self.count}, {})):
            self.count, run.steps = self.count + 1, run.steps + 1
            if run.log_due():
                run.log(mean_score=self.count[0])
        return int(self.count[0])


class WithOwnKeys(Counter):
    def __init__(self, config, snapshots="all", start_from=0, data="none of ours"):
        self.count = np.array([start_from])


plyground.register_learner("life-counter", Counter)
plyground.register_learner("life-own-keys", WithOwnKeys)


def test_a_users_learner_is_extended_and_refuses_what_it_cannot_do(tmp_path):
    config = {"algorithm": "life-counter", "steps": 5}
    for keys, cause in [({"snapshots": 2}, "`model`"), ({"start_from": "ntuple"}, "start_from")]:
        with pytest.raises(PlygroundError, match=cause):
            train_model(config | keys, tmp_path / "a")
    assert not (tmp_path / "a").exists()
    assert train_model(config, tmp_path / "a") == 5
    assert train_model(config | {"steps": 8}, tmp_path / "a", resume=True) == 8
    assert [int(row["steps"]) for row in rows(tmp_path / "a")] == list(range(1, 9))


def test_a_users_learner_may_take_these_keys_as_its_own(tmp_path):
    config = {"algorithm": "life-own-keys", "steps": 5, "start_from": 10, "data": "x"}
    assert train_model(config, tmp_path) == 15
