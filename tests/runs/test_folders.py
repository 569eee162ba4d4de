"""Nothing of a user's is lost: a command replaces and removes only what a run wrote."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import plyground
from plyground import PlygroundError
from plyground.runs.folder import run_folder, stored_config
from plyground.util.files import decode_text, write_text

COMPARE = ["compare", "Game2048-v0", "random", "--games", 2, "--workers", 1]
TOURNAMENT = ["tournament", "Isolation-v0", "random", "random", "--games", 2, "--workers", 1]
MINE = ("figures/my_diagram.png", "tensorboard/events.out.tfevents.1", ".notes.partial.txt")
MINE += (".lock", ".tmpconfig")


@pytest.fixture
def old(data, tmp_path):
    return lambda name: shutil.copytree(data / "formats" / name, tmp_path / name)


@pytest.fixture
def td(data):
    return data / "formats" / "ntuple-1" / "config.toml"


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")


def intact(folder, *names):
    return all((folder / name).read_text() == "mine" for name in names)


def refuse_renames(monkeypatch, name, refusals):
    rename, left = os.replace, iter(range(refusals))

    def held_open(source, target):
        if Path(target).name == name and next(left, None) is not None:
            raise PermissionError(13, "Access is denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", held_open)


def test_force_spares_a_users_figure_and_the_config_that_it_read(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path, *MINE, "model.safetensors")
    config = 'env = "Game2048-v0"\npolicies = ["random"]\ngames = 2\nworkers = 1\n'
    Path("config.toml").write_text(config)
    command = ["compare", "--config", "config.toml", "--out", ".", "--force"]
    assert cli(*command).status == 0
    assert Path("figures/scores.png").exists()
    assert cli(*command, "--no-report").status == 0
    assert not Path("figures/scores.png").exists()
    assert not Path("actions.jsonl").exists()
    assert intact(tmp_path, *MINE, "model.safetensors")
    assert Path("config.toml").read_text() == config


@pytest.mark.parametrize("flags", [[], ["--force"], ["--resume"]])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(
            (COMPARE, name)
            for name in ("run.json", "results.json", "figures/scores.png", "figures")
        ),
        (TOURNAMENT, "table.tex"),
        (["tune", "tetris-genetic", "--workers", 1], "config.toml"),
        (["train", "td-quick", "--env", "size=2", "--set", "tuples=01"], "model.safetensors"),
    ],
)
def test_a_users_file_in_the_way_is_refused_before_any_work(command, name, flags, cli, tmp_path):
    put(tmp_path, name)
    done = cli(*command, "--out", tmp_path, *flags)
    assert done.status == 2
    assert f"has {name}, which" in done.err
    assert intact(tmp_path, name)
    assert {path.name for path in tmp_path.glob("[!.]*")} == {name.partition("/")[0]}


def test_any_new_kind_of_file_is_recorded_and_never_takes_a_users_place(tmp_path):
    put(tmp_path, "plots/mine.pdf")
    with run_folder(tmp_path, {}):
        write_text(tmp_path / "plots/new.pdf", "ours")
        write_text(tmp_path / "passing.bin", "ours")
        (tmp_path / "passing.bin").unlink()
        with pytest.raises(PlygroundError, match=r"plots/mine\.pdf"):
            write_text(tmp_path / "plots/mine.pdf", "ours")
    put(tmp_path, "passing.bin")
    with run_folder(tmp_path, {}, force=True):
        assert not (tmp_path / "plots/new.pdf").exists()
    assert intact(tmp_path, "plots/mine.pdf", "passing.bin")


def test_a_ledger_removes_nothing_outside_its_folder(old, tmp_path):
    folder = old("ledger-1")
    put(tmp_path, "elsewhere/a")
    put(folder, "games.csv", "notes.txt")
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    with (folder / ".plyground-files").open("a") as ledger:
        for name in ("../elsewhere/a", str(tmp_path / "elsewhere/a"), "link/a", "\0", 3):
            ledger.write("\n" + json.dumps(name))
    with run_folder(folder, {}, force=True):
        assert not (folder / "games.csv").exists()
    assert intact(tmp_path, "elsewhere/a", "ledger-1/notes.txt")


@pytest.mark.parametrize(
    "name", ["comparison-1", "tournament-1", "tune-1", "ntuple-1", "checkpoint-1", "replays-1"]
)
def test_a_folder_of_the_first_release_takes_force(name, old):
    folder = old(name)
    earlier = {path.name for path in folder.iterdir()} - {"run.json"}
    mine = [*MINE, *({"config.toml", "model.safetensors", "table.md"} - earlier)]
    mine = [file for file in mine if (name, file) != ("checkpoint-1", "model.safetensors")]
    put(folder, *mine)
    with pytest.raises(PlygroundError, match="already holds results"), run_folder(folder, {}):
        pass
    with run_folder(folder, {}, force=True):
        assert not earlier & {path.name for path in folder.iterdir()}
    assert intact(folder, *mine)


def test_a_report_refuses_to_replace_a_users_table(cli, old):
    folder = old("comparison-1")
    put(folder, "table.tex")
    done = cli("report", folder)
    assert (done.status, "table.tex" in done.err) == (2, True)
    assert intact(folder, "table.tex")
    assert not (folder / "figures").exists()


def test_training_keeps_the_config_that_it_read_from_its_own_folder(old):
    config = old("ntuple-1") / "config.toml"
    config.write_text(text := config.read_text() + "# My notes.\n")
    plyground.train_model(config, config.parent, overrides={"steps": 200}, force=True)
    assert config.read_text() == text
    assert stored_config(config.parent)["steps"] == 200
    plyground.train_model(config, config.parent, overrides={"steps": 200}, resume=True)


def test_force_spares_the_model_that_is_being_compared(old):
    folder = old("ntuple-1")
    before = (folder / "model.safetensors").read_bytes()
    options = {"games": 1, "workers": 1, "env_kwargs": {"size": 2}, "report": False}
    plyground.compare("Game2048-v0", [folder], out=folder, force=True, **options)
    assert (folder / "model.safetensors").read_bytes() == before


KILLED_WRITE = """
import os, pathlib, sys
from plyground.util.files import replacing
with replacing(pathlib.Path(sys.argv[1])) as scratch:
    scratch.with_name(".tmpAb12Cd").write_text("a library's own scratch file")
    os._exit(0)
"""


def test_the_scratch_files_of_a_killed_write_are_cleared(old):
    folder = old("checkpoint-1")
    checkpoint = folder / "checkpoint.safetensors"
    subprocess.run([sys.executable, "-c", KILLED_WRITE, checkpoint], check=True)
    put(folder, *MINE)
    plyground.train_model(folder / "config.toml", folder, resume=True)
    hidden = {path.name for path in folder.glob(".*")} - {".plyground-files", ".plyground-lock"}
    assert hidden == {name for name in MINE if name.startswith(".")}


@pytest.mark.parametrize("refusals", [1, 10_000])
def test_a_refused_rename_of_the_progress_costs_nothing(refusals, td, tmp_path, monkeypatch):
    refuse_renames(monkeypatch, "progress.csv", refusals)
    model = plyground.train_model(td, tmp_path)
    assert (model.weights == plyground.load_model(td.parent).weights).all()
    (progress,) = tmp_path.glob("progress*.csv")
    steps = [
        [row["steps"] for row in csv.DictReader(path.read_text().splitlines())]
        for path in (progress, td.with_name("progress.csv"))
    ]
    assert steps[0] == steps[1]
    assert (tmp_path / "report.html").exists()


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0\r")),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
    st.sampled_from(["2", "\ufeff2", "\ufeff│"]),
)
def test_text_is_read_in_each_encoding(rest, encoding, start):
    data = (start + rest).replace("\n", "\r\n").encode(encoding)
    assert decode_text(data, "It") == start[-1] + rest


def test_force_removes_only_the_runs_own_tensorboard_logs(tmp_path):
    pytest.importorskip("torch.utils.tensorboard")
    from plyground.train.deep.learner import _tensorboard

    put(tmp_path, *MINE)
    with run_folder(tmp_path, {}):
        _tensorboard(SimpleNamespace(folder=tmp_path, steps=0)).close()
    assert len(list(tmp_path.glob("tensorboard/*"))) == 2
    with run_folder(tmp_path, {}, force=True):
        assert len(list(tmp_path.glob("tensorboard/*"))) == 1
    assert intact(tmp_path, *MINE)


def test_tuning_goes_on_past_a_refused_rename_of_its_trials(old, monkeypatch):
    folder = old("tune-1")
    refuse_renames(monkeypatch, "trials.csv", 1)
    result = plyground.tune(folder / "config.toml", folder, overrides={"workers": 1}, force=True)
    assert len((folder / "trials.csv").read_text().splitlines()) == 1 + result.trials
