import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

import plyground

ROOT = Path(__file__).parent.parent


def test_every_public_name_resolves():
    assert all(getattr(plyground, name) is not None for name in plyground.__all__)


def test_the_lowest_constraints_are_the_lower_bounds_and_admit_rllibs_gymnasium():
    def lowest(lines):
        return {
            one.name.lower(): Version(bound.version)
            for one in map(Requirement, lines)
            for bound in one.specifier
            if bound.operator in (">=", "==") and one.name != "torch"
        }

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in project["optional-dependencies"].values() for line in extra]
    pins = (ROOT / "constraints-lowest.txt").read_text().splitlines()
    bounds = lowest(project["dependencies"] + extras)
    assert bounds == lowest(line for line in pins if not line.startswith("#"))
    assert bounds["gymnasium"] <= Version("1.2.2")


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
