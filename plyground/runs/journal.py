"""An append-only record of finished work, from which a run resumes."""

import json
import os
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import pydantic

from plyground.util.errors import PlygroundError

_SECONDS_BETWEEN_SYNCS = 5


class Journal:
    """One line of JSON for each entry. A line counts once its newline is written, so a kill or
    a full disk loses at most the line in progress. The folder's run.json holds its format.

    With no folder it keeps nothing.
    """

    def __init__(self, folder: Path | None, name: str = "journal.jsonl") -> None:
        self._file = (folder / name).open("a+b") if folder else None
        self._synced = time.monotonic()
        if self._file:
            self._file.seek(0)
            self._file.truncate(sum(len(line) for line in self._file if line.endswith(b"\n")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file:
            self._file.close()

    def add(self, entry: Any) -> None:
        if self._file:
            self._file.write(json.dumps(entry, default=asdict).encode() + b"\n")
            self._file.flush()
            if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def entries(self, kind: Any, skip_damaged: bool = False) -> Iterator[Any]:
        """Each entry so far, as this type."""
        if not self._file:
            return
        self._file.seek(0)
        check = pydantic.TypeAdapter(kind).validate_python
        for number, line in enumerate(self._file, 1):
            try:
                yield check(json.loads(line))
            except (ValueError, RecursionError):
                if not skip_damaged:
                    raise PlygroundError(
                        f"Cannot resume: line {number} of {self._file.name} is damaged. "
                        "Delete that line."
                    ) from None
