"""What release 0.1.0 wrote in a run folder, where it kept no ledger."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from plyground.util.errors import PlygroundError
from plyground.util.files import read_json

_RESULTS = {
    "compare": ("results.json", "games.csv", "journal.jsonl"),
    "tournament": ("results.json", "games.csv", "journal.jsonl"),
    "grade": ("results.json", "positions.csv", "journal.jsonl"),
    "pass-rates": ("results.json", "trials.csv", "journal.jsonl"),
    "tune": ("results.json", "trials.csv", "journal.jsonl", "config.toml"),
    "train": ("model.safetensors", "checkpoint.safetensors", "progress.csv", "config.toml"),
}
_FIGURES = {
    "compare": ("strength", "scores", "tiles", "differences"),
    "tournament": ("ratings", "cross"),
    "grade": ("mistakes",),
    "pass-rates": ("passes",),
    "tune": ("progress", "weights"),
    "train": ("progress", "tiles", "metrics"),
}
_REPLAYS = {"compare": ("actions.jsonl", "replays.json"), "tournament": ("replays.json",)}
_SCRATCH = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial(\.\w+)")
_MOST_BYTES = 1 << 30


def command_of(settings: dict[str, Any]) -> str:
    return str(settings.get("command", "train" if "algorithm" in settings else ""))


def usual_files(command: str, report: bool) -> set[str]:
    names = {"run.json", *_RESULTS.get(command, ())}
    if report and command in _FIGURES:
        names |= {*_REPLAYS.get(command, ()), *report_files(_FIGURES[command])}
    return names


def report_files(figures: tuple[str, ...]) -> set[str]:
    names = {f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "svg")}
    curve = ["progress.png"] if "progress" in figures else []
    return {"report.html", "table.md", "table.tex", *names, *curve}


def written_files(folder: Path) -> set[str]:
    """The files of the run in `folder`, going by its command. Empty if it holds no run."""
    run = _stored(folder / "run.json").get("settings")
    settings = run if isinstance(run, dict) else {}
    if (command := command_of(settings) or _command_by_results(folder)) not in _RESULTS:
        return set()
    names = usual_files(command, report=(folder / "report.html").exists())
    names |= set(_REPLAYS.get(command, ()))
    if not settings:
        names.remove("run.json")
    if settings.get("tensorboard"):
        names |= {f"tensorboard/{p.name}" for p in folder.glob("tensorboard/events.out.tfevents.*")}
    return {
        name for name in names if (folder / name).is_file() and not (folder / name).is_symlink()
    }


def sweep_old_scratch(folder: Path, command: str) -> None:
    """Remove what a killed write left: our scratch files, and those of safetensors."""
    targets = {folder / name for name in usual_files(command, report=True)}
    for path in [*folder.glob(".*"), *folder.glob("figures/.*")]:
        with suppress(OSError):
            if name := _SCRATCH.fullmatch(path.name):
                if path.with_name(name[1] + name[2]) in targets:
                    path.unlink()
            elif command == "train" and re.fullmatch(r"\.tmp[A-Za-z0-9]{6}", path.name):
                head = _head(path)  # The library sets the size first, which fills it with zeros.
                if not any(head) or (b'{"__metadata__"' in head and b'"format":"1"' in head):
                    path.unlink()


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
        return read_json(path, _MOST_BYTES)
    return {}


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1 << 20)
