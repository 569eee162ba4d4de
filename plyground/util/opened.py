"""The files that policies are made from, by the names that the user gave them."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path

from plyground.util.files import PathLike, holding

_recorded = ContextVar[dict[str, Path] | None]("recorded", default=None)
_copies = ContextVar[Mapping[str, Path] | None]("copies", default=None)


def note(source: PathLike, path: Path) -> None:
    """What a spec calls `source` was read from `path`."""
    if (files := _recorded.get()) is not None:
        files[os.fspath(source)] = path


def recording() -> AbstractContextManager[dict[str, Path]]:
    """The files behind the policies that are made in this block."""
    return holding(_recorded, {})


def replaying(files: Mapping[str, Path]) -> AbstractContextManager[object]:
    """Policies that are made in this block open these files, wherever their names point."""
    return holding(_copies, files)


def pinned(source: PathLike) -> Path | None:
    """The file that `replaying` gives for `source`, if any."""
    return (_copies.get() or {}).get(os.fspath(source))
