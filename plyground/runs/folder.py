"""The folder that a run writes: held by one run at a time, and never overwritten by accident."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from plyground.runs.layout import command_of, usual_files
from plyground.runs.lock import locked
from plyground.runs.old_folders import written_files
from plyground.runs.provenance import RUN_FILE, Provenance
from plyground.util import opened
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike, read_text, write_text
from plyground.util.ledger import IN_USE, UNKNOWN, Ledger
from plyground.util.scratch import sweep
from plyground.util.settings import config_text, read_config

_CONFIG, _RESOLVED_CONFIG = "config.toml", "config.resolved.toml"
#: The files that a run keeps writing, and from which a resumed one carries on.
_WORKING = (".jsonl", "checkpoint.safetensors")


@contextmanager
def run_folder(
    out: PathLike,
    settings: Mapping[str, Any],
    *,
    resume: bool = False,
    force: bool = False,
    report: bool = True,
    writes: Iterable[str] = (),
    may_change: Collection[str] = (),
) -> Iterator[Path]:
    """Hold `out` for a run with these settings, which a resumed run must match.

    The settings named in `may_change` are left for the caller to check.

    Whatever `replacing` writes there meanwhile is recorded, and only that is ever removed. A
    user's file in the way of the command's usual files, or of `writes`, is refused at once; one
    in the way of any other file is refused when its turn comes.
    """
    if resume and force:
        raise PlygroundError("--resume keeps earlier work and --force discards it. Choose one.")
    folder, settings = Path(out), json.loads(json.dumps(settings, default=_without_address))
    with locked(folder), (ledger := Ledger(folder)).recording():
        wanted = {*usual_files(command_of(settings), report), *writes}
        _prepare(ledger, settings, wanted, resume, force, may_change)
        try:
            yield folder
        finally:
            with suppress(OSError):
                ledger.close()


@contextmanager
def report_folder(folder: Path) -> Iterator[Ledger]:
    """Record a report's files. It takes no lock, so a run in progress can be drawn."""
    ledger = Ledger(folder)
    if not ledger.path.exists() and (earlier := _recorded(ledger)):
        ledger.rewrite(earlier)
    with ledger.recording():
        yield ledger


def write_config(folder: Path, values: Mapping[str, Any]) -> None:
    """Store the resolved config: beside config.toml, if the run has just read that."""
    text, path = config_text(values), folder / _CONFIG
    if path.resolve() not in opened.so_far().paths and not (folder / _RESOLVED_CONFIG).exists():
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


def _recorded(ledger: Ledger) -> dict[str, str]:
    if ledger.path.exists():
        return ledger.digests()
    return dict.fromkeys(written_files(ledger.folder), UNKNOWN)


def _prepare(
    ledger: Ledger,
    settings: dict[str, Any],
    wanted: set[str],
    resume: bool,
    force: bool,
    may_change: Collection[str],
) -> None:
    folder, read = ledger.folder, set(opened.so_far().paths)  # Before we read its own files.
    ours = set(recorded := _recorded(ledger))
    kept = {name for name in ours | wanted if (folder / name).resolve() in read}
    if _CONFIG in wanted:
        wanted = {*wanted, _RESOLVED_CONFIG} - (kept & {_CONFIG})
        wanted -= kept & {_RESOLVED_CONFIG} if resume else set()
    resumes = resume and bool(ours)
    if resumes:
        begun = Provenance.read(folder)
        earlier = {name: begun.settings.get(name) for name in may_change}
        begun.check_settings(folder, settings | earlier)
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
    ledger.rewrite(recorded)
    if not resumes:
        # The settings go first, so that half of a run is never resumed.
        for name in sorted(ours - kept, key=lambda name: name != RUN_FILE):
            ledger.remove(name)
        Provenance(settings).write(folder)
    for name in wanted:
        if name.endswith(_WORKING):
            ledger.add(name, IN_USE)
