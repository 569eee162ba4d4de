"""The files that the command in progress has read."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from plyground.util.context import holding


@dataclass
class Opened:
    #: All of them, resolved. A run spares those that lie in its folder.
    paths: set[Path] = field(default_factory=set)
    #: Those that policies were made from, by what the specs call them. They go to the workers.
    sources: dict[str, Path] = field(default_factory=dict)


_opened = ContextVar[Opened | None]("opened", default=None)
_copies = ContextVar[Mapping[str, Path] | None]("copies", default=None)


@contextmanager
def recording() -> Iterator[Opened]:
    """Wraps a command. It starts with the paths of any command around it, such as a config's."""
    with holding(_opened, Opened(set(so_far().paths))) as record:
        yield record


def so_far() -> Opened:
    return _opened.get() or Opened()


def note(source: str | os.PathLike[str] | None, path: str | os.PathLike[str]) -> None:
    """`path` has been read. `source` is what a spec calls it, if a policy is made from it."""
    if record := _opened.get():
        record.paths.add(Path(path).resolve())
        if source is not None:
            record.sources[os.fspath(source)] = Path(path)


def replaying(files: Mapping[str, Path]) -> AbstractContextManager[object]:
    """Policies that are made in this block open these files, wherever their names point."""
    return holding(_copies, files)


def pinned(source: str | os.PathLike[str]) -> Path | None:
    """The file that `replaying` gives for `source`, if any."""
    return (_copies.get() or {}).get(os.fspath(source))
