"""The folder that a run writes: held by one run at a time, and never overwritten by accident."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from plyground.errors import PlygroundError, brief
from plyground.files import PathLike, read_text, write_text

_LOCK = ".lock"
_SETTINGS = "run.json"
_FORMAT = 1

#: All that any command writes. `force` removes these and leaves a user's own files alone.
_OUTPUTS = (
    *(_SETTINGS, "config.toml", "progress.csv", "model.safetensors", "checkpoint.safetensors"),
    *(
        "results.json",
        "games.csv",
        "trials.csv",
        "journal.jsonl",
        "actions.jsonl",
        "replays.json",
        "report.html",
    ),
    *("table.md", "table.tex", "progress.png", "figures/*.png", "figures/*.svg"),
    "tensorboard/events.out.tfevents.*",
)


@contextmanager
def run_folder(
    out: PathLike, settings: Mapping[str, Any], *, resume: bool = False, force: bool = False
) -> Iterator[Path]:
    """Hold `out` for a run with these settings, which a resumed run must match."""
    if resume and force:
        raise PlygroundError("--resume keeps earlier work and --force discards it. Choose one.")
    folder = Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / _LOCK, blocking=False)
        lock.acquire()
    except filelock.Timeout:
        raise PlygroundError(f"Another run is using {folder}. Choose another --out.") from None
    except OSError as error:
        raise PlygroundError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        _prepare(folder, json.loads(json.dumps(settings, default=repr)), resume, force)
        yield folder
    finally:
        lock.release()


def _prepare(folder: Path, settings: dict[str, Any], resume: bool, force: bool) -> None:
    earlier = _matching(folder, _OUTPUTS)
    if resume and earlier:
        _check_same(folder, settings)
    elif earlier and not force:
        raise PlygroundError(
            f"{folder} already holds results ({earlier[0].name}). "
            "Choose another --out, carry on with --resume, or overwrite them with --force."
        )
    else:
        for path in earlier:
            path.unlink()
        write_text(folder / _SETTINGS, json.dumps({"format": _FORMAT, "settings": settings}))
    for path in _matching(folder, [".*.partial.*"]):  # Left by a run that was killed mid-write.
        path.unlink()


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern) if path.is_file()]


def _check_same(folder: Path, settings: dict[str, Any]) -> None:
    path = folder / _SETTINGS
    try:
        stored = json.loads(read_text(path))
        version, before = stored["format"], dict(stored["settings"])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise PlygroundError(f"Cannot resume: {path} is missing or damaged ({error}).") from None
    if version != _FORMAT:
        raise PlygroundError(f"{path} has format {brief(version)}. Upgrade plyground to resume.")
    # A setting that the earlier run did not record is one that a later release added.
    changes = [
        f"{name} was {brief(value)} and is now {brief(settings.get(name))}"
        for name, value in before.items()
        if settings.get(name) != value
    ]
    if changes:
        raise PlygroundError(f"Cannot resume {folder} with other settings: {'; '.join(changes)}.")
