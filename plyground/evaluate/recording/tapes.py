"""Rows on disk until a recording ends, so that memory holds no more than a buffer of them.

Games side by side make their rows in turn. Each worker sorts a buffer by game, appends it to a
file of its own, and remembers where each game's pieces lie.
"""

import uuid
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import Array
from plyground.evaluate.recording.rows import IS_FINAL
from plyground.runs.records.comparison import GameRecord

BUFFER_BYTES = 8 << 20


class TapedGame(NamedTuple):
    game: GameRecord
    path: Path
    #: The offset and size of each piece, in turn.
    pieces: Sequence[int]


class Tape:
    def __init__(self, folder: Path, row_bytes: int) -> None:
        self.path, self._row_bytes = folder / uuid.uuid4().hex, row_bytes
        #: Of the games that count: one that begins again loses its rows.
        self.games = self.bytes = 0
        self._buffer, self._seeds = bytearray(), array("q")
        self._pieces: dict[int, array[int]] = {}

    def begin(self, seed: int) -> None:
        if seed in self._pieces:
            self.flush()
            self.games, self.bytes = self.games - 1, self.bytes - sum(self._pieces[seed][1::2])
        self.games, self._pieces[seed] = self.games + 1, array("q")

    def add(self, rows: Array, seeds: Array) -> None:
        self._buffer += rows.tobytes()
        self._seeds.extend(seeds.tolist())
        self.bytes += rows.nbytes
        if len(self._buffer) >= BUFFER_BYTES:
            self.flush()

    def finish(self, game: GameRecord) -> TapedGame:
        self.flush()
        return TapedGame(game, self.path, self._pieces.pop(game.seed, ()))

    def flush(self) -> None:
        if not self._seeds:
            return
        seeds = np.array(self._seeds)
        rows = np.frombuffer(self._buffer, np.uint8).reshape(len(seeds), self._row_bytes)
        with self.path.open("ab") as file:
            offset = file.tell()
            file.write(rows[seeds.argsort(kind="stable")].data)
        for seed, count in np.transpose(np.unique(seeds, return_counts=True)).tolist():
            self._pieces[seed].extend((offset, count * self._row_bytes))
            offset += count * self._row_bytes
        self._buffer, self._seeds = bytearray(), array("q")


class Column(NamedTuple):
    """An array that may be too large to hold, as stretches of its rows."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    parts: Iterator[Array]


def read_rows(games: Sequence[TapedGame], kind: np.dtype[np.void]) -> Iterator[Array]:
    """The rows of these games in order, about a buffer at a time."""
    buffer = bytearray()
    with ExitStack() as stack:
        files = {path: stack.enter_context(path.open("rb")) for path in {g.path for g in games}}
        for _, path, pieces in games:
            for offset, size in zip(pieces[::2], pieces[1::2], strict=True):
                files[path].seek(offset)
                buffer += files[path].read(size)
                if len(buffer) >= BUFFER_BYTES:
                    yield np.frombuffer(buffer, kind)
                    buffer = bytearray()
    if buffer:
        yield np.frombuffer(buffer, kind)


def columns(games: Sequence[TapedGame], kind: np.dtype[np.void]) -> dict[str, Column]:
    """A recording's arrays. Those with a row for each game have names that begin with games/."""
    records, total = [one.game for one in games], sum(one.game.moves for one in games)

    def stored(name: str, is_final: bool = False) -> Column:
        parts = (rows[name][rows[IS_FINAL] == is_final] for rows in read_rows(games, kind))
        return Column(
            (len(games) if is_final else total, *kind[name].shape), kind[name].base, parts
        )

    def listed(values: Sequence[float], dtype: str) -> Column:
        return Column((len(values),), np.dtype(dtype), iter([np.array(values, dtype)]))

    episodes = (
        np.full(min(game.moves - first, BUFFER_BYTES // 8), index, "<i8")
        for index, game in enumerate(records)
        for first in range(0, game.moves, BUFFER_BYTES // 8)
    )
    return {name: stored(name) for name in kind.names or () if name != IS_FINAL} | {
        "episodes": Column((total,), np.dtype("<i8"), episodes),
        "games/seeds": listed([game.seed for game in records], "<i8"),
        "games/scores": listed([game.score for game in records], "<f8"),
        "games/final_observations": stored("observations", is_final=True),
    }
