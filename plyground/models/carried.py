"""Which files a run's policies open, and carrying them to workers that do not share our disk."""

import os
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from plyground.util.files import PathLike

#: The file behind each path that this process has opened a model by.
_opened: dict[str, Path] = {}
# For each thread, so that an executor's threads cannot redirect the paths of their caller.
_received = threading.local()
_recorded = ContextVar[dict[str, Path] | None]("recorded", default=None)


def note(source: PathLike, path: Path) -> None:
    """A policy that names `source` is read from `path`, which workers will need too."""
    _opened[os.fspath(source)] = path
    record(Path(source, path.name) if path.parent == Path(source).expanduser() else source, path)


def record(name: PathLike, path: Path) -> None:
    """A policy's play depends on this file, so a resumed run must find it unchanged."""
    if (files := _recorded.get()) is not None:
        files[Path(name).as_posix()] = path


@contextmanager
def recording() -> Iterator[dict[str, Path]]:
    """The files that the policies made in this block depend on, as the user named them."""
    files: dict[str, Path] = {}
    token = _recorded.set(files)
    try:
        yield files
    finally:
        _recorded.reset(token)


def stand_in(source: PathLike) -> Path | None:
    """On a worker, the local copy of the model that the job calls `source`."""
    copies: dict[str, Path] = getattr(_received, "copies", {})
    return copies.get(os.fspath(source))


def pack(job: bytes) -> dict[str, tuple[str, bytes]]:
    """The name and contents of each opened model that a pickled job mentions."""
    return {source: (path.name, path.read_bytes()) for source, path in mentioned(job).items()}


def mentioned(job: bytes) -> dict[str, Path]:
    return {
        source: path
        for source, path in _opened.items()
        if Path(source).name.encode() in job and path.is_file()
    }


def unpack(models: Mapping[str, tuple[str, bytes]]) -> None:
    """Store what `pack` gathered, in place of the last job's models."""
    _received.copies = {}
    _received.folder = tempfile.TemporaryDirectory(prefix="plyground-") if models else None
    for index, (source, (name, contents)) in enumerate(models.items()):
        path = _received.copies[source] = Path(_received.folder.name) / f"{index}-{name}"
        path.write_bytes(contents)
