"""A file through which a local worker hands over outcomes before its batch has ended."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle


class Spool:
    def __init__(self, path: Path) -> None:
        self.path, self._read = path, 0
        self._taken: set[Any] = set()

    def fill(self, outcomes: Iterable[tuple[Any, Any]]) -> None:
        with self.path.open("wb") as file:
            for outcome in outcomes:
                file.write(cloudpickle.dumps(outcome))
                file.flush()

    def take(self) -> Iterator[tuple[Any, Any]]:
        """Those that have been written in full since the last call."""
        unfinished = FileNotFoundError, EOFError, pickle.UnpicklingError
        with suppress(*unfinished), self.path.open("rb") as file:
            file.seek(self._read)
            while True:
                task, outcome = pickle.load(file)
                self._read = file.tell()
                self._taken.add(task)
                yield task, outcome

    def close(self) -> set[Any]:
        """Returns the tasks whose outcomes were taken."""
        with suppress(OSError):
            self.path.unlink()
        return self._taken
