"""Refusing a recording that will not fit, as soon as its size can be told."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from plyground.util.errors import PlygroundError
from plyground.util.limits import available_memory


@dataclass(frozen=True)
class Room:
    """What was free when a recording began, and what the recording takes of it."""

    what: str
    free: int
    #: How many times it holds the rows, and the bytes that it needs for each game besides.
    copies: int
    game_bytes: int
    way_out: str

    @classmethod
    def in_memory(cls, copies: int) -> Self:
        way_out = "Write it to a file with `out`" if copies else "Record it in several parts"
        return cls("memory", available_memory(), copies, 1_000, way_out)

    @classmethod
    def on_disk(cls, folder: Path, copies: int, game_bytes: int = 0) -> Self:
        free = shutil.disk_usage(folder).free
        return cls(f"disk in {folder.parent}", free, copies, game_bytes, "Record fewer games")

    def check(self, games: int, row_bytes: float) -> None:
        if (size := self.copies * row_bytes + self.game_bytes * games) > self.free:
            raise PlygroundError(
                f"Recording {games:,} game(s) needs {size / 1e9:,.2f} GB or more of {self.what}, "
                f"and {self.free / 1e9:,.2f} GB is available. {self.way_out}, or cut games short "
                "with max_moves."
            )
