"""Which files are a run's in a folder that has no ledger, as release 0.1.0 wrote them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from plyground.runs.layout import REPLAYS, RESULTS, command_of, usual_files
from plyground.util.errors import PlygroundError
from plyground.util.files import read_json

_MOST_BYTES = 1 << 30
#: Only keys that every format has are read here.
_NEWEST = 1_000


def written_files(folder: Path) -> set[str]:
    """The files of the run in `folder`, going by its command. Empty if it holds no run."""
    run = _stored(folder / "run.json").get("settings")
    settings = run if isinstance(run, dict) else {}
    if (command := command_of(settings) or _command_by_results(folder)) not in RESULTS:
        return set()
    names = usual_files(command, report=(folder / "report.html").exists())
    names |= set(REPLAYS.get(command, ()))
    if not settings:
        names.remove("run.json")
    if settings.get("tensorboard"):
        names |= {f"tensorboard/{p.name}" for p in folder.glob("tensorboard/events.out.tfevents.*")}
    return {
        name for name in names if (folder / name).is_file() and not (folder / name).is_symlink()
    }


def _command_by_results(folder: Path) -> str:
    """For a folder that was passed on without its run.json."""
    results = _stored(folder / "results.json")
    if isinstance(versions := results.get("versions"), dict) and "plyground" in versions:
        return str(results.get("kind", "compare"))
    with suppress(OSError):
        is_resolved = _head(folder / "config.toml").startswith(b"format = 1\nalgorithm = ")
        if is_resolved and _head(folder / "progress.csv").startswith(b"seconds,steps"):
            return "train"
    return ""


def _stored(path: Path) -> dict[str, Any]:
    with suppress(PlygroundError):
        return read_json(path, _MOST_BYTES, _NEWEST)
    return {}


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1 << 20)
