"""Labels shortened as a set, the series among them, and configs that list an option's values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import plyground
from plyground.evaluate.config import CompareConfig
from plyground.policies.names import POLICIES
from plyground.report.labels import shorten
from plyground.report.series import Series, find_series


def test_what_differs_is_kept_and_what_is_dropped_is_dropped_from_all():
    counts = 10, 100, 200, 400
    labels = [f"mcts:simulations={n},rollout=ntuple" for n in counts]
    assert shorten(labels, 34, 1) == [f"mcts:simulations={n},…" for n in counts]
    assert shorten(labels, 26, 2) == [f"mcts:simulations={n},\nrollout=ntuple" for n in counts]
    folders = [f"/home/me/experiments/{lr}/spring/seed-{n}/best" for lr in "ab" for n in (0, 1)]
    for folder, short in zip(folders, shorten(folders, 16, 1), strict=True):
        assert all(part in short for part in (f"{folder.split('/')[4]}/", folder.split("/")[6]))
    for digit, short in enumerate(shorten([f"{'x' * 80}{n}{'y' * 80}" for n in range(2)], 20, 1)):
        assert f"{digit}y" in short


def test_a_label_is_never_broken_inside_a_number():
    numbers = "0.000125e-3", "1_000_000", "123456789012"
    labels = [f"averylongnamewithnomarks{n}andmoreofitafterwards" for n in numbers]
    for number, short in zip(numbers, shorten(labels, 16, 4), strict=True):
        assert number in short


WORDS = st.sampled_from(["a", "mcts", "depth=1", "depth=10", "x" * 30, "y_" * 20, *":,/ \n"])


@given(st.lists(st.lists(WORDS, max_size=25).map("".join), unique=True, max_size=8))
def test_labels_that_differ_still_differ_and_fit(labels):
    short = shorten(labels, 22, 2)
    assert len(set(short)) == len(labels)
    assert all(text.count("\n") <= 2 for text in short)
    assert all(len(line) <= 28 for text in short for line in text.split("\n"))


def series(*specs):
    return find_series({spec: [spec] for spec in specs})


def test_policies_that_differ_in_one_number_are_a_series():
    few, many = "mcts:simulations=10,rollout=ntuple", "mcts:simulations=1e3,rollout=ntuple"
    found = series(many, "mcts:simulations=50", "random", few, "mine: (")
    assert found == [
        Series("mcts:simulations=N,rollout=ntuple", "simulations", {few: 10, many: 1000})
    ]
    assert series("mcts:a=1,b=2", "MCTS:b=3,a=1")[0].option == "b"
    assert series("m:rollout=(e:depth=1)", "m:rollout=(e:depth=2)")[0].option == "rollout.depth"
    assert not series("m:a=1,b=1", "m:a=2,b=2", "n:a=3,b=1", "m:seed=1", "m:seed=2")


def test_groups_of_the_same_runs_are_a_series():
    specs = {f"TD(0), depth {n}": [f"e:depth={n},value=run-{s}" for s in "ab"] for n in (1, 2)}
    specs["other runs"] = ["e:depth=3,value=run-a", "e:depth=3,value=run-c"]
    (found,) = find_series(specs)
    assert (found.name, list(found.values.values())) == ("TD(0), depth N", [1, 2])


def policies(*tables):
    config = CompareConfig.check({"env": "Game2048-v0", "policies": list(tables)}, "test")
    return {label: str(spec) for label, spec in config.arguments()["policies"].items()}


def test_a_config_lists_an_options_values(monkeypatch):
    rollout = {"name": "greedy", "value": ["rows", "empty"]}
    assert policies({"name": "mcts", "simulations": [1, 2], "rollout": rollout, "label": "M"}) == {
        f"M, simulations={n}, value={value}": f"mcts:simulations={n},rollout=(greedy:value={value})"
        for n in (1, 2)
        for value in rollout["value"]
    }
    monkeypatch.setitem(POLICIES, "mine", lambda env, layers=None, depth=1: None)
    assert list(policies({"name": "mine", "layers": [8, 8], "depth": [1, 2]})) == [
        f"mine:layers=([8, 8]),depth={n}" for n in (1, 2)
    ]
    with pytest.raises(plyground.PlygroundError, match="make 0 policies"):
        policies({"name": "mcts", "simulations": []})
