"""A run folder's record of the files that we wrote there. No other is replaced or removed."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from plyground.util.errors import PlygroundError
from plyground.util.formats import parse_versioned
from plyground.util.scratch import scratch_for

#: A line of JSON for the format, and one for each name. Names are appended, so that a report can
#: be drawn while a run goes on.
LEDGER_FILE = ".plyground-files"
_HEADER = {"format": 1}

_active: list["Ledger"] = []


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.abspath(folder))
        self.path = self.folder / LEDGER_FILE

    def names(self) -> set[str]:
        """The recorded files that are still there. A link is always a user's."""
        if not os.path.lexists(self.path):
            return set()
        header, *lines = (b"" if self.path.is_symlink() else self.path.read_bytes()).split(b"\n")
        parse_versioned(header, f"{self.path} (which may be deleted)")
        entries = []
        for line in lines:
            with suppress(ValueError, RecursionError):  # A kill can cut a line short.
                entries.append(json.loads(line))
        return {name for name in entries if isinstance(name, str) and self._is_plain_file(name)}

    def rewrite(self, names: Iterable[str]) -> None:
        with scratch_for(self.path) as scratch:
            scratch.write_bytes("\n".join(map(json.dumps, [_HEADER, *sorted(names)])).encode())

    def add(self, name: str) -> None:
        if not self.path.exists():
            self.rewrite([])
        with self.path.open("ab") as file:
            file.write(b"\n" + json.dumps(name).encode())
            file.flush()
            os.fsync(file.fileno())

    def check_free(self, wanted: Iterable[str], ours: set[str]) -> None:
        """Refuse if anything but `ours` is where a wanted file or its folder would go."""
        blocked = set()
        for name in set(wanted) - ours:
            if os.path.lexists(self.folder / name):
                blocked.add(name)
            for parent in PurePosixPath(name).parents:
                if os.path.lexists(self.folder / parent) and not (self.folder / parent).is_dir():
                    blocked.add(str(parent))
        if blocked:
            raise PlygroundError(
                f"{self.folder} has {', '.join(sorted(blocked))}, which plyground has no record "
                "of writing and never overwrites, even with --force. Move what is in the way, or "
                "choose another --out."
            )

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Meanwhile, `record` enters here each file that is written below the folder."""
        _active.append(self)
        try:
            yield
        finally:
            _active.remove(self)

    def _is_plain_file(self, name: str) -> bool:
        path = self.folder / name
        is_below = path.is_relative_to(self.folder) and ".." not in path.parts
        return is_below and os.path.isfile(path) and not path.is_symlink()


def record(path: Path, *, made: bool = False) -> None:
    """Call before writing a file, or with `made` after a library has created a new one.

    In a folder that a run or a report holds, it refuses a user's file and records any other.
    """
    path = Path(os.path.abspath(path))
    if holders := [ledger for ledger in _active if path.is_relative_to(ledger.folder)]:
        ledger = max(holders, key=lambda ledger: len(ledger.folder.parts))
        name, ours = path.relative_to(ledger.folder).as_posix(), ledger.names()
        if name not in ours:
            ledger.check_free([] if made else [name], ours)
            ledger.add(name)
