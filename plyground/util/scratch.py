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
_NAME = re.compile(r"\.plyground-([0-9a-f]{8})-([0-9]{1,9})-[0-9a-f]{8}\.partial")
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
    folder = parent / f".plyground-{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:8]}.partial"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sweep(folder: Path, *, locked: bool = False) -> None:
    """Remove the scratch of dead writers. Only a lock shows that another machine's is dead."""
    for path in folder.glob(".plyground-*.partial"):
        if name := _NAME.fullmatch(path.name):
            with suppress(OSError, psutil.Error):
                if _has_died(int(name[2]), path) if name[1] == _HOST else locked:
                    shutil.rmtree(path)


def _has_died(pid: int, scratch: Path) -> bool:
    try:
        writer = psutil.Process(pid)
        is_another = writer.create_time() > scratch.stat().st_mtime + _CLOCK_SLACK
        return bool(is_another or writer.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True
