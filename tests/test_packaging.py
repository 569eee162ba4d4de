import subprocess
import sys
import zipfile
from pathlib import Path

import plyground

ROOT = Path(__file__).parent.parent


def test_every_public_name_resolves():
    assert all(getattr(plyground, name) is not None for name in plyground.__all__)


def test_the_wheel_works_outside_the_checkout(python, tmp_path, monkeypatch):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    monkeypatch.chdir(tmp_path)
    code = """
import plyground
print(plyground.__file__)
plyground.train_model("td-quick", "run", overrides={"steps": 1000, "env_kwargs.size": 2})
print(plyground.compare("Game2048-v0", ["ntuple"], games=2, workers=1)[0].games)
"""
    location, games = python(code, PYTHONPATH=tmp_path / "site").splitlines()
    assert (Path(location).is_relative_to(tmp_path), games) == (True, "2")
    assert (tmp_path / "run" / "report.html").is_file()
