"""Opening a stored file imports nothing and writes nothing that it names."""

import json
import shutil
import sys

import pytest

import plyground
from plyground import PlygroundError
from plyground.util.tensors import read_tensors, write_tensors

BOOK = "book:file=written.json,plies=1,search=random,then=random"


@pytest.fixture(autouse=True)
def named_module(tmp_path, monkeypatch):
    (tmp_path / "named_module.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("named_module", None)


def edited(source, tmp_path, **changes):
    path = shutil.copytree(source, tmp_path / "run") / "results.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return path.parent


def test_a_report_imports_a_module_only_when_asked(cli, data, tmp_path):
    folder = edited(data / "formats/tournament-1", tmp_path, env="named_module:Isolation-v0")
    done = cli("report", folder)
    assert (done.status, "--import" in done.err) == (0, True)
    assert "named_module" not in sys.modules
    assert not (folder / "replays.json").exists()
    assert cli("report", folder, "--import", "named_module").status == 0
    assert (folder / "replays.json").exists()


@pytest.mark.parametrize(
    "spec", [BOOK, "Book: FILE = (written.json)", f"mcts:rollout=(book:plies=1,then=({BOOK}))"]
)
def test_a_tune_folder_writes_no_book(spec, data, tmp_path):
    folder = edited(data / "formats/tune-1", tmp_path, spec=spec)
    with pytest.raises(PlygroundError, match="never writes"):
        plyground.make_policy(folder, "Isolation-v0")
    assert not (tmp_path / "written.json").exists()


def test_a_tune_folder_reads_a_book_that_is_there(data, tmp_path):
    built = plyground.make_policy(BOOK, "Isolation-v0")
    folder = edited(data / "formats/tune-1", tmp_path, spec=BOOK)
    assert plyground.make_policy(folder, "Isolation-v0").positions == built.positions == 1


@pytest.mark.parametrize(
    ("env", "env_kwargs", "message"),
    [
        ("named_module:Game2048-v0", {}, "--import"),
        ("Unregistered-v0", {}, "--import"),
        ("Game2048-v0", {"game": "named_module:Game2048-v0"}, "--import"),
        ("Isolation-v0", {"opponent": BOOK}, "never writes"),
        ("Isolation-v0", {"opponent": {"name": "book", "file": "written.json"}}, "never writes"),
        ("Isolation-v0", {"opponent": {"name": BOOK}}, "never writes"),
    ],
)
def test_a_models_metadata_does_not_act(env, env_kwargs, message, data, tmp_path):
    pytest.importorskip("sb3_contrib")
    from plyground import sb3

    tensors, header = read_tensors(data / "formats/torch-1.safetensors")
    path = tmp_path / "model.safetensors"
    write_tensors(path, tensors, header | {"env": env, "env_kwargs": env_kwargs})
    with pytest.raises(PlygroundError, match=message):
        sb3.to_sb3(path)
    assert "named_module" not in sys.modules
    assert not (tmp_path / "written.json").exists()
