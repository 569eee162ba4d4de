"""Strength over training, from wildcards in specs to the figure's numbers."""

import csv

import pytest

import plyground
from plyground.evaluate.config import CompareConfig
from plyground.evaluate.wildcards import with_each_model
from plyground.runs.records.groups import resolve_groups
from plyground.runs.snapshots import split_snapshot

TD = {"algorithm": "td", "env_kwargs": {"size": 3}, "workers": 1, "tuples": "0134 012"}
GAMES = {"env_kwargs": {"size": 3}, "games": 4, "workers": 1}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for place in ("a/snapshots/900", "a/snapshots/1000", "b/snapshots/5"):
        (tmp_path / place).mkdir(parents=True)
        (tmp_path / place / "model.safetensors").touch()


def test_a_wildcard_stands_for_each_model_in_the_order_of_steps(folders):
    given = ["mcts:value=a/snapshots/*,rollout=(greedy:value=a/snapshots/*)", "b/*/*"]
    given += ["greedy:value=2*b", "none/*"]
    assert list(map(str, with_each_model(given))) == [
        "mcts:value=a/snapshots/900,rollout=(greedy:value=a/snapshots/900)",
        "mcts:value=a/snapshots/1000,rollout=(greedy:value=a/snapshots/1000)",
        "b/snapshots/5",
        "greedy:value=2*b",
        "none/*",
    ]
    assert list(with_each_model({"B": "b/snapshots/*"})) == ["B, b/snapshots/5"]
    flags = {"env": "Game2048-v0", "groups": [{"name": "g", "members": ["greedy:value=a/*/*"]}]}
    policies = CompareConfig.merge(None, flags, ["b/snapshots/*"], {}).arguments()["policies"]
    assert list(policies) == [
        "b/snapshots/5",
        "greedy:value=a/snapshots/900",
        "greedy:value=a/snapshots/1000",
    ]


def test_only_a_folder_of_steps_in_snapshots_is_a_snapshot():
    assert split_snapshot(r"mcts:value=a\snapshots\50,c=2") == (r"mcts:value=a\snapshots\*,c=2", 50)
    for spec in ("my-snapshots/5", "a/snapshots/5b", "m:a=x/snapshots/1,b=x/snapshots/2"):
        assert split_snapshot(spec) is None


def test_a_group_never_pools_the_snapshots_of_one_run():
    def groups(**runs):
        labels = [f"{run}/snapshots/{n}" for run, steps in runs.items() for n in steps]
        return resolve_groups({"g": "*"}, labels)

    assert groups(a=[10, 20, 40], b=[10, 20]) == {
        "g at 10 steps": ["a/snapshots/10", "b/snapshots/10"],
        "g at 20 steps": ["a/snapshots/20", "b/snapshots/20"],
    }
    assert list(groups(a=[9, 20], b=[11, 19])) == ["g at 9 to 11 steps", "g at 19 to 20 steps"]
    assert list(groups(a=[9], b=[11])) == ["g"]
    for runs in ({"a": [1, 2]}, {"a": [1, 2], "b": [3]}):
        with pytest.raises(plyground.PlygroundError, match="snapshots"):
            groups(**runs)


def test_the_snapshots_of_several_seeds_make_one_curve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)
    for seed in (0, 1):
        plyground.train_model(TD | {"steps": 2_000, "snapshots": 2, "seed": seed}, f"td-{seed}")
    policies, groups = ["td-?/snapshots/*", "random"], {"TD": "td-*"}
    result = plyground.compare("Game2048-v0", policies, groups=groups, out="c", **GAMES)
    assert "Strength over training" in str(result)
    assert (tmp_path / "c/figures/snapshots.png").exists()
    plyground.write_report(["c", "td-0"], out="curves")
    table = list(csv.DictReader((tmp_path / "c/snapshots.csv").read_text().splitlines()))
    curves = csv.DictReader((tmp_path / "curves/curves.csv").read_text().splitlines())
    curve = {row["at"]: float(row["mean"]) for row in curves if row["method"] == "TD (snapshots)"}
    assert [row["run"] for row in table] == ["TD", "TD"]
    for row in table:
        runs = [f"td-{seed}/snapshots/{row['steps']}" for seed in (0, 1)]
        alone = plyground.compare("Game2048-v0", runs, **GAMES)
        assert float(row["mean"]) == (alone[0].mean + alone[1].mean) / 2 == curve[row["steps"]]
