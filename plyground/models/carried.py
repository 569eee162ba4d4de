"""Carrying model files to workers that do not share our disk."""

import os
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from plyground.files import PathLike

#: The file behind each path that this process has opened a model by.
_opened: dict[str, Path] = {}
# For each thread, so that an executor's threads cannot redirect the paths of their caller.
_received = threading.local()


def note(source: PathLike, path: Path) -> None:
    _opened[os.fspath(source)] = path


def stand_in(source: PathLike) -> Path | None:
    """On a worker, the local copy of the model that the job calls `source`."""
    copies: dict[str, Path] = getattr(_received, "copies", {})
    return copies.get(os.fspath(source))


def pack(job: bytes) -> dict[str, tuple[str, bytes]]:
    """The name and contents of each opened model that a pickled job mentions."""
    return {
        source: (path.name, path.read_bytes())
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
