"""`train_model`'s callback, and the hint that `plyground train` prints."""

import csv
import shlex
import time

import numpy as np
import pytest

import plyground
from plyground import PlygroundError, train_model

TINY = {"algorithm": "td", "env_kwargs": {"size": 2}, "steps": 20_000, "workers": 1}


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr("plyground.train.training.write_report", lambda folder: None)


def stored_rows(folder):
    with (folder / "progress.csv").open() as file:
        return [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def test_a_callback_gets_every_row_and_none_of_the_clock(tmp_path, monkeypatch):
    rows, clock = [], time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + 1000 * len(rows))
    train_model(TINY, tmp_path, callback=lambda row: rows.append(row) or 0)
    assert rows == stored_rows(tmp_path)
    assert len(rows) > 90
    assert rows[-1]["seconds"] < 1000
    assert {type(value) for row in rows for value in row.values()} == {int, float}


@pytest.mark.parametrize("kind", [bool, np.bool_])
def test_false_stops_the_run_and_saves_it(tmp_path, kind):
    model = train_model(TINY, tmp_path, callback=lambda row: kind(row.pop("steps") < 5_000))
    *_, before, last = stored_rows(tmp_path)
    assert before["steps"] < 5_000 <= last["steps"]
    assert np.array_equal(plyground.load_model(tmp_path).weights, model.weights)


def test_a_run_whose_callback_raised_carries_on_as_if_it_had_not(tmp_path):
    def track(row):
        if row["steps"] > 5_000:
            raise ConnectionError

    with pytest.raises(ConnectionError):
        train_model(TINY, tmp_path / "a", callback=track)
    rows = []
    resumed = train_model(TINY, tmp_path / "a", resume=True, callback=rows.append)
    assert rows[0]["steps"] > 5_000
    assert np.array_equal(resumed.weights, train_model(TINY, tmp_path / "b").weights)
    with pytest.raises(PlygroundError, match="callback must be a function"):
        train_model(TINY, tmp_path / "c", callback=[track])


def test_the_hint_after_training_can_be_pasted(cli, tmp_path):
    flags = "--env", "size=2", "--set", "steps=100", "--set", "env=json:Game2048-v0"
    out = tmp_path / "my run"
    hint = cli("train", "td-quick", "--out", out, *flags, "--import", "own_games").out
    assert shlex.split(hint.splitlines()[-1]) == [
        *("plyground", "compare", "Game2048-v0", str(out), "--env", "size=2"),
        *("--import", "own_games", "--import", "json"),
    ]
