"""A run folder's record of what we wrote there. Nothing else in it is ever lost."""

import hashlib
import itertools
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from plyground.util.errors import PlygroundError
from plyground.util.formats import parse_versioned
from plyground.util.scratch import scratch_for
from plyground.util.text import printable

#: A line of JSON for the format, and then a name and its digest on each. Lines are appended, so
#: that a report can be drawn while a run goes on, and a name's last line counts.
LEDGER_FILE = ".plyground-files"
_FORMAT = 2
_HEADER = json.dumps({"format": _FORMAT}).encode()
#: In place of a digest: a log or a checkpoint that a run is still writing, and a file that an
#: older release wrote, which may have been edited since.
IN_USE, UNKNOWN = "in use", "unknown"

_active: list["Ledger"] = []


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(os.path.abspath(folder))
        self.path = self.folder / LEDGER_FILE

    def digests(self) -> dict[str, str]:
        """The recorded files that are still there. A link is always a user's."""
        return {name: one for name, one in self._entries().items() if self._is_plain_file(name)}

    def names(self) -> set[str]:
        return set(self.digests())

    def rewrite(self, digests: Mapping[str, str]) -> None:
        lines = (json.dumps(entry).encode() for entry in sorted(digests.items()))
        with scratch_for(self.path) as scratch:
            scratch.write_bytes(b"\n".join([_HEADER, *lines]))

    def add(self, name: str, digest: str) -> None:
        if self._lines()[:1] != [_HEADER]:
            self.rewrite(self.digests())
        with self.path.open("ab") as file:
            file.write(b"\n" + json.dumps([name, digest]).encode())
            file.flush()
            os.fsync(file.fileno())

    def close(self) -> None:
        """Take the digests of the files in use. A name that is free again is a user's to take."""
        digests = self.digests()
        in_use = [name for name, digest in digests.items() if digest == IN_USE]
        self.rewrite(digests | {name: _digest(self.folder / name) for name in in_use})

    def check_free(self, wanted: Iterable[str], ours: Iterable[str]) -> None:
        """Refuse if anything but `ours` is where a wanted file or its folder would go."""
        blocked = set()
        for name in set(wanted) - set(ours):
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
    def replacing(self, name: str) -> Iterator[Path]:
        """`scratch_for` a file that is ours or new. If it was edited, the edited one is kept."""
        path, recorded = self.folder / name, self._entries().get(name)
        if not (recorded and self._is_plain_file(name)):
            self.check_free([name], [])
        with scratch_for(path) as scratch:
            yield scratch
            digest = IN_USE if recorded == IN_USE else _digest(scratch)
            if not (recorded and path.exists()):
                self.add(name, recorded := digest)  # First, or a kill could leave it a stranger.
            elif recorded != IN_USE and _digest(path) not in (recorded, digest):
                self._back_up(name, recorded)
        if digest != recorded:
            self.add(name, digest)

    def remove(self, name: str) -> None:
        """Delete a recorded file, or back it up if it is not as we wrote it."""
        path, digests = self.folder / name, self.digests()
        # A linked subfolder could lead anywhere. Its files are replaced as they are written.
        if name in digests and path.resolve().is_relative_to(self.folder.resolve()):
            recorded = digests.pop(name)
            try:
                if recorded == IN_USE or recorded == _digest(path):
                    path.unlink()
                else:
                    self._back_up(name, recorded)
            except OSError as error:
                raise PlygroundError(f"Cannot remove {path}: {error.strerror}.") from None
            self.rewrite(digests)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Meanwhile, `files.replacing` enters here each file that is written below the folder."""
        _active.append(self)
        try:
            yield
        finally:
            _active.remove(self)

    def _back_up(self, name: str, recorded: str) -> None:
        numbered = (f"backup-{number}" for number in itertools.count(2))
        for place in (self.folder / one for one in itertools.chain(["backup"], numbered)):
            if not os.path.lexists(place / name) and (place.is_dir() or not os.path.lexists(place)):
                break
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).rename(place / name)
        why = "is from an older release, and may be edited" if recorded == UNKNOWN else "was edited"
        print(printable(f"{name} {why}, so it is kept as {place / name}."), file=sys.stderr)

    def _lines(self) -> list[bytes]:
        if not os.path.lexists(self.path):
            return []
        return (b"" if self.path.is_symlink() else self.path.read_bytes()).split(b"\n")

    def _entries(self) -> dict[str, str]:
        header, *lines = self._lines() or [_HEADER]
        parse_versioned(header, f"{self.path} (which may be deleted)", _FORMAT)
        entries = {}
        for line in lines:
            with suppress(ValueError, RecursionError):  # A kill can cut a line short.
                match json.loads(line):
                    case [str(name), str(digest)]:
                        entries[name] = digest
                    case str(name):  # Format 1.
                        entries[name] = UNKNOWN
        return entries

    def _is_plain_file(self, name: str) -> bool:
        path = self.folder / name
        is_below = path.is_relative_to(self.folder) and ".." not in path.parts
        return is_below and os.path.isfile(path) and not path.is_symlink()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def holder_of(path: Path) -> tuple[Ledger, str] | None:
    """If a run or a report holds a folder above `path`: its ledger, and the file's name there."""
    path = Path(os.path.abspath(path))
    if holders := [ledger for ledger in _active if path.is_relative_to(ledger.folder)]:
        ledger = max(holders, key=lambda ledger: len(ledger.folder.parts))
        return ledger, path.relative_to(ledger.folder).as_posix()
    return None


def record(path: Path) -> None:
    """Enter a new log, which a library has made and goes on writing, in its folder's ledger."""
    if held := holder_of(path):
        held[0].add(held[1], IN_USE)
