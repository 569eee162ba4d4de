"""An edit of a run's file is never lost, and folders work on file systems that offer little."""

import errno
import os
import shutil
import sys
from pathlib import Path

import filelock
import numpy as np
import psutil
import pytest

import plyground
from plyground import PlygroundError
from plyground.cli.train import _command_line
from plyground.runs.folder import report_folder, run_folder
from plyground.util.files import write_text
from plyground.util.tensors import read_tensors, write_tensors


def compare(out, **options):
    return plyground.compare("CartPole-v1", ["random"], games=2, workers=1, out=out, **options)


def edit(path, mark=b"\n"):
    path.write_bytes(edited := path.read_bytes() + mark)
    return edited


def test_a_report_backs_up_each_edit_and_nothing_else(tmp_path, capsys):
    compare(tmp_path)
    table = tmp_path / "table.tex"
    fresh, first = table.read_bytes(), edit(table, b"% first")
    plyground.write_report(tmp_path)
    assert str(tmp_path / "backup/table.tex") in capsys.readouterr().err
    assert table.read_bytes() == fresh
    second = edit(table, b"% second")
    compare(tmp_path, resume=True)
    kept = {path.relative_to(tmp_path).as_posix(): path for path in tmp_path.glob("backup*/*")}
    assert {name: path.read_bytes() for name, path in kept.items()} == {
        "backup/table.tex": first,
        "backup-2/table.tex": second,
    }


def test_force_backs_up_every_edited_file_of_a_copied_run(tmp_path):
    compare(tmp_path / "first", report=False)
    folder = shutil.copytree(tmp_path / "first", tmp_path / "run", copy_function=shutil.copy)
    compare(folder, report=False, force=True)
    assert not (folder / "backup").exists()
    edited = {path.name: edit(path) for path in folder.glob("[!.]*")}
    compare(folder, report=False, force=True)
    assert {"run.json", "journal.jsonl", "games.csv", "results.json"} <= set(edited)
    assert {path.name: path.read_bytes() for path in folder.glob("backup/*")} == edited


def test_an_edit_during_a_run_is_kept_and_the_run_goes_on(tmp_path):
    with run_folder(tmp_path, {}):
        write_text(tmp_path / "progress.csv", "1")
        edit(tmp_path / "progress.csv", b" mine")
        write_text(tmp_path / "progress.csv", "2")
        write_text(tmp_path / "progress.csv", "3")
    assert [path.read_text() for path in tmp_path.glob("backup*/*")] == ["1 mine"]


@pytest.mark.parametrize(("version", "is_kept"), [(1, True), (2, False)])
def test_only_a_ledger_with_digests_can_vouch_for_a_file(data, tmp_path, version, is_kept):
    folder = shutil.copytree(data / f"formats/ledger-{version}", tmp_path / "run")
    (folder / "games.csv").write_text("old")
    with report_folder(folder):
        write_text(folder / "games.csv", "new")
        write_text(folder / "games.csv", "newer")
    assert [path.read_text() for path in folder.glob("backup*/*")] == ["old"] * is_kept


def refusing(number):
    def refuse(*arguments, **options):
        raise OSError(number, os.strerror(number))

    return refuse


def test_a_model_is_saved_where_chmod_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "chmod", refusing(errno.EPERM))
    write_tensors(tmp_path / "model.safetensors", {"weights": np.ones(2)}, {})
    assert read_tensors(tmp_path / "model.safetensors")[0]["weights"].tolist() == [1, 1]


@pytest.mark.parametrize("locks", [(False, False), (False, True), (True, False)])
def test_two_runs_never_share_a_folder_without_locks(tmp_path, monkeypatch, locks):
    acquires = [filelock.FileLock.acquire if has else refusing(errno.ENOLCK) for has in locks]
    monkeypatch.setattr(filelock.FileLock, "acquire", acquires[0])
    with run_folder(tmp_path, {}):
        monkeypatch.setattr(filelock.FileLock, "acquire", acquires[1])
        with pytest.raises(PlygroundError, match="Another run"):
            compare(tmp_path, force=True, report=False)
    assert len(compare(tmp_path, force=True, report=False).games) == 2


def test_a_killed_run_frees_a_folder_without_locks_only_on_its_own_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(filelock.FileLock, "acquire", refusing(errno.ENOLCK))
    with run_folder(tmp_path, {}):
        (marker,) = tmp_path.glob("*.running")
    dead = marker.with_name(marker.name.replace(f"-{os.getpid()}-", "-999999999-"))
    dead.touch()
    with run_folder(tmp_path, {}, resume=True):
        assert not dead.exists()
    (elsewhere := tmp_path / ".plyground-00000000-999999999-00000000.running").touch()
    with pytest.raises(PlygroundError, match=f"delete .*{elsewhere.name}"):
        compare(tmp_path, force=True)


def test_a_recording_holds_no_file_open_and_never_reads_another(tmp_path):
    first = plyground.record("CartPole-v1", "random", games=2, out=tmp_path / "a.npz")
    assert len(first.actions) == first.about["moves"]
    assert not [file for file in psutil.Process().open_files() if file.path.endswith("a.npz")]
    plyground.record("CartPole-v1", "random", games=3, out=tmp_path / "a.npz", force=True)
    with pytest.raises(PlygroundError, match="replaced"):
        first["actions"]


def test_minari_takes_a_relative_folder(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "datasets")
    plyground.record("CartPole-v1", "random", games=2, minari="cartpole/random-v0")
    assert minari.load_dataset("cartpole/random-v0").total_episodes == 2


def test_a_hint_is_quoted_for_the_windows_shells(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = ["compare", r"runs\td", r"my runs\td", "opponent=mcts:c=1,batch=2"]
    assert _command_line(words) == r'compare runs\td "my runs\td" "opponent=mcts:c=1,batch=2"'
