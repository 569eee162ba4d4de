"""The folder that a run writes: held by one run at a time, and never overwritten by accident."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from plyground.runs import old_folders
from plyground.util.errors import PlygroundError, brief
from plyground.util.files import PathLike, inputs, read_json, read_text, write_text
from plyground.util.ledger import Ledger
from plyground.util.scratch import sweep
from plyground.util.settings import config_text, read_config
from plyground.util.version import __version__

_LOCK = ".plyground-lock"
_SETTINGS = "run.json"
_CONFIG, _RESOLVED_CONFIG = "config.toml", "config.resolved.toml"
_FORMAT = 1


@contextmanager
def run_folder(
    out: PathLike,
    settings: Mapping[str, Any],
    *,
    resume: bool = False,
    force: bool = False,
    report: bool = True,
    writes: Iterable[str] = (),
) -> Iterator[Path]:
    """Hold `out` for a run with these settings, which a resumed run must match.

    Whatever `replacing` writes there meanwhile is recorded, and only that is ever removed. A
    user's file in the way of the command's usual files, or of `writes`, is refused at once; one
    in the way of any other file is refused when its turn comes.
    """
    if resume and force:
        raise PlygroundError("--resume keeps earlier work and --force discards it. Choose one.")
    folder, settings = Path(out), json.loads(json.dumps(settings, default=_without_address))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / _LOCK, blocking=False)
        lock.acquire()
    except filelock.Timeout:
        raise PlygroundError(f"Another run is using {folder}. Choose another --out.") from None
    except OSError as error:
        raise PlygroundError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        ledger = Ledger(folder)
        wanted = {*old_folders.usual_files(old_folders.command_of(settings), report), *writes}
        with ledger.recording():
            _prepare(ledger, settings, wanted, resume, force)
            try:
                yield folder
            finally:
                with suppress(OSError):  # A name that is free again is a user's to take.
                    ledger.rewrite(ledger.names())
    finally:
        lock.release()


@contextmanager
def report_folder(folder: Path) -> Iterator[Ledger]:
    """Record a report's files. It takes no lock, so a run in progress can be drawn."""
    ledger = Ledger(folder)
    if not ledger.path.exists() and (earlier := old_folders.written_files(folder)):
        ledger.rewrite(earlier)
    with ledger.recording():
        yield ledger


def write_config(folder: Path, values: Mapping[str, Any]) -> None:
    """Store the resolved config: beside config.toml, if the run has just read that."""
    text, path = config_text(values), folder / _CONFIG
    if path.resolve() not in inputs() and not (folder / _RESOLVED_CONFIG).exists():
        write_text(path, text)
    elif not path.exists() or read_text(path) != text:
        write_text(folder / _RESOLVED_CONFIG, text)


def stored_config(folder: Path) -> dict[str, Any]:
    """What `write_config` stored, if anything."""
    paths = (folder / name for name in (_RESOLVED_CONFIG, _CONFIG))
    return next((read_config(path) for path in paths if path.exists()), {})


def _without_address(value: object) -> str:
    """An object, such as an env's opponent, as any process would show it."""
    return re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))


def _prepare(
    ledger: Ledger, settings: dict[str, Any], wanted: set[str], resume: bool, force: bool
) -> None:
    folder, read = ledger.folder, inputs()
    ours = ledger.names() if ledger.path.exists() else old_folders.written_files(folder)
    kept = {name for name in ours | wanted if (folder / name).resolve() in read}
    if _CONFIG in wanted:
        wanted = {*wanted, _RESOLVED_CONFIG} - (kept & {_CONFIG})
        wanted -= kept & {_RESOLVED_CONFIG} if resume else set()
    resumes = resume and bool(ours)
    if resumes:
        _check_same(folder, settings)
    elif ours and not force:
        raise PlygroundError(
            f"{folder} already holds results ({min(ours)}). "
            "Choose another --out, carry on with --resume, or overwrite them with --force."
        )
    elif needed := kept & wanted:
        raise PlygroundError(
            f"This run reads {folder / min(needed)}, and would overwrite it. Choose another --out."
        )
    ledger.check_free(wanted, ours)
    for place in {folder, *((folder / name).parent for name in ours | wanted)}:
        sweep(place, locked=True)
    old_folders.sweep_old_scratch(folder, old_folders.command_of(settings))
    ledger.rewrite(ours)
    if not resumes:
        _remove(folder, ours - kept)
        ledger.rewrite(ledger.names())
        begun = {"format": _FORMAT, "version": __version__, "settings": settings}
        write_text(folder / _SETTINGS, json.dumps(begun))
    for name in wanted - ours if resumes else wanted:
        if name.endswith(".jsonl"):  # Logs are appended to, and never pass through `replacing`.
            ledger.add(name)


def _remove(folder: Path, names: set[str]) -> None:
    # The settings go first, so that half of a run is never resumed.
    for name in sorted(names, key=lambda name: name != _SETTINGS):
        # A linked subfolder could lead anywhere. Its files are replaced as they are written.
        if (path := folder / name).resolve().is_relative_to(folder.resolve()):
            try:
                path.unlink()
            except OSError as error:
                raise PlygroundError(f"Cannot remove {path}: {error.strerror}.") from None


def _check_same(folder: Path, settings: dict[str, Any]) -> None:
    path = folder / _SETTINGS
    begun = read_json(path, newest=_FORMAT)
    if not isinstance(before := begun.get("settings"), dict):
        raise PlygroundError(f"Cannot resume: {path} is damaged: it has no settings.")
    # A setting that the earlier run did not record is one that a later release added.
    changes = [
        f"{name} was {brief(value)} and is now {brief(settings.get(name))}"
        for name, value in before.items()
        if settings.get(name) != value
    ]
    if changes:
        raise PlygroundError(f"Cannot resume {folder} with other settings: {'; '.join(changes)}.")
    if (version := begun.get("version", "0.1.0")) != __version__:
        warnings.warn(
            f"{folder} was begun by plyground {brief(version)}, and this is {__version__}. If "
            "docs/upgrading.md says that a policy of this run now plays or scores differently, "
            "its results will mix the two: start again with --force.",
            stacklevel=1,
        )
