"""An append-only record of finished work, from which a run resumes."""

import json
import os
import time
from pathlib import Path
from typing import Any, Self

from plyground.util.errors import PlygroundError

JOURNAL_FILE = "journal.jsonl"
_SECONDS_BETWEEN_SYNCS = 5


class Journal:
    """One line of JSON for each entry. A line counts once its newline is written, so a kill or
    a full disk loses at most the line in progress. The folder's run.json holds its format.

    With no folder it keeps nothing.
    """

    def __init__(self, folder: Path | None) -> None:
        self.path = folder / JOURNAL_FILE if folder else None
        #: What earlier runs in this folder finished.
        self.earlier: list[Any] = []
        self._file = self.path.open("a+b") if self.path else None
        self._synced = time.monotonic()
        if self._file:
            self._file.seek(0)
            lines = [line for line in self._file if line.endswith(b"\n")]
            self.earlier = [self._parse(number, line) for number, line in enumerate(lines, 1)]
            self._file.truncate(sum(map(len, lines)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file:
            self._file.close()

    def add(self, entry: Any) -> None:
        if self._file:
            self._file.write(json.dumps(entry).encode() + b"\n")
            self._file.flush()
            if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def _parse(self, number: int, line: bytes) -> Any:
        try:
            return json.loads(line)
        except (ValueError, RecursionError):
            self.__exit__()
            raise PlygroundError(
                f"Cannot resume: line {number} of {self.path} is damaged. Delete that line."
            ) from None
