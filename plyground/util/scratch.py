"""The hidden folders in which files are written, and clearing those that a kill left behind."""

import os
import platform
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_NAME = re.compile(r"\.plyground-([0-9a-f]{8})-([0-9]{1,9})-[0-9a-f]{8}\.\w+")
_CLOCK_SLACK = 60


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """Yield a path that takes the place of `path` once it is written in full.

    It lies in a folder of its own, which also catches any scratch file that a library makes.
    """
    with scratch_folder(path.parent) as folder:
        yield (scratch := folder / path.name)
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that goes when the block ends or, after a kill, at the next `sweep`."""
    sweep(parent)
    folder = parent / own_name(".partial")
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def own_name(suffix: str) -> str:
    """A new hidden name, which says which machine and process made it."""
    return f".plyground-{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}{suffix}"


def sweep(folder: Path, *, locked: bool = False) -> None:
    """Remove the scratch of dead writers. Only a lock shows that another machine's is dead."""
    for path in folder.glob(".plyground-*.partial"):
        if (name := _NAME.fullmatch(path.name)) and (
            has_died(path) if name[1] == _HOST else locked
        ):
            shutil.rmtree(path, ignore_errors=True)


def has_died(path: Path) -> bool:
    """Whether the process that gave a file its `own_name` is known to have ended."""
    if (name := _NAME.fullmatch(path.name)) and name[1] == _HOST:
        with suppress(OSError, psutil.Error):
            if not psutil.pid_exists(int(name[2])):
                return True
            writer = psutil.Process(int(name[2]))
            is_another = writer.create_time() > path.stat().st_mtime + _CLOCK_SLACK
            return bool(is_another or writer.status() == psutil.STATUS_ZOMBIE)
    return False
