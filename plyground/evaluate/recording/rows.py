"""A move as one row of a structured array, and rows on disk until a recording ends.

Games side by side make their rows in turn. Each worker sorts a buffer by game, appends it to a
spill file of its own, and remembers where each game's pieces lie.
"""

import uuid
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from plyground.core.game import AnyGame, Array
from plyground.core.states import States
from plyground.evaluate.moves import PlayedMoves
from plyground.runs.records.comparison import GameRecord
from plyground.util.errors import PlygroundError, brief

#: Marks the row after a game's last move, which has an observation, a mask and total points.
IS_FINAL = "is_final"


def row_type(
    observations: Space[Any], actions: int, has_targets: bool, scorers: int = 0
) -> np.dtype[np.void]:
    """`scorers` is the number of players, if each has its own points."""
    fields: list[Any] = [("observations", _space_type(observations)), ("masks", "?", (actions,))]
    fields += [("actions", "<i8"), ("rewards", "<f8"), ("terminations", "?"), ("truncations", "?")]
    fields += [("players", "<i8"), (IS_FINAL, "?")]
    fields += [("points", "<f8", (scorers,))] * bool(scorers)
    targets = [("weights", "<f4", (actions,)), ("root_values", "<f8")]
    return np.dtype(fields + targets if has_targets else fields)


def _space_type(space: Space[Any]) -> np.dtype[Any]:
    if parts := _parts(space):
        return np.dtype([(str(key), _space_type(part)) for key, part in parts.items()])
    if space.shape is None or space.dtype is None or space.dtype.kind not in "biuf":
        raise PlygroundError(
            f"Only observations of numbers in a fixed shape can be recorded, not {brief(space)}. "
            "A wrapper such as gymnasium.wrappers.TransformObservation can convert them."
        )
    return np.dtype((space.dtype, space.shape))


def _parts(space: Space[Any]) -> dict[Any, Space[Any]]:
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {}


def rows_of(
    moved: PlayedMoves, kind: np.dtype[np.void], space: Space[Any], game: AnyGame | None
) -> tuple[Array, Array]:
    """Each move's row, then a final row for each game that ended; and the seed of each row.

    `space` and `game` are the env's. The policy's own may show a position in another way.
    """
    count, ended = len(moved.seeds), np.flatnonzero(moved.terminations | moved.truncations)
    rows = np.zeros(count + len(ended), kind)
    moves, finals = rows[:count], rows[count:]

    def show(
        out: Array, states: States, shown: Sequence[Any] | None, viewers: Array | None = None
    ) -> None:
        out["masks"] = states.masks(len(out))
        if shown is None:
            own = states.seen_through(game) if game and game is not states.game else states
            out["observations"] = own.observations(len(out), viewers)
        else:
            _fill(out["observations"], space, shown)

    show(moves, moved.positions.states, moved.shown)
    if len(ended):
        shown = moved.shown_after and [moved.shown_after[row] for row in ended]
        viewers = None if moved.viewers is None else moved.viewers[ended]
        show(finals, moved.after.take(ended), shown, viewers)
        finals[IS_FINAL] = True
    moves["actions"], moves["rewards"] = moved.found.actions, moved.rewards
    moves["terminations"], moves["truncations"] = moved.terminations, moved.truncations
    moves["players"] = moved.players
    if "points" in (kind.names or ()):
        moves["points"], finals["points"] = moved.points, moved.totals[ended]
    if "weights" in (kind.names or ()):
        moves["weights"], moves["root_values"] = moved.found.weights, moved.found.root_values
    return rows, np.concatenate([moved.seeds, moved.seeds[ended]])


def _fill(out: Array, space: Space[Any], shown: Sequence[Any]) -> None:
    if parts := _parts(space):
        for key, part in parts.items():
            _fill(out[str(key)], part, [one[key] for one in shown])
        return
    given = np.array(shown)
    if given.shape == out.shape:
        out[...] = given
        if out.dtype.kind == "f" or np.array_equal(out, given):
            return
    raise PlygroundError(
        f"The env's observation_space has {brief(space)}, which cannot hold the {given.dtype} "
        f"observations of shape {given.shape[1:]} that it returns."
    )


def unpacked(observations: Array, space: Space[Any]) -> Any:
    """Stored observations as a vector env would give them."""
    parts = {key: unpacked(observations[str(key)], one) for key, one in _parts(space).items()}
    return tuple(parts.values()) if isinstance(space, spaces.Tuple) else parts or observations


BUFFER_BYTES = 8 << 20


class SpilledGame(NamedTuple):
    game: GameRecord
    path: Path
    #: The offset and size of each piece, in turn.
    pieces: Sequence[int]


class SpillFile:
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

    def finish(self, game: GameRecord) -> SpilledGame:
        self.flush()
        return SpilledGame(game, self.path, self._pieces.pop(game.seed, ()))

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


def read_rows(games: Sequence[SpilledGame], kind: np.dtype[np.void]) -> Iterator[Array]:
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


def columns(games: Sequence[SpilledGame], kind: np.dtype[np.void]) -> dict[str, Column]:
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
    arrays = {name: stored(name) for name in kind.names or () if name != IS_FINAL}
    if "points" in arrays:
        arrays["games/points"] = stored("points", is_final=True)
    return arrays | {
        "episodes": Column((total,), np.dtype("<i8"), episodes),
        "games/seeds": listed([game.seed for game in records], "<i8"),
        "games/scores": listed([game.score for game in records], "<f8"),
        "games/final_observations": stored("observations", is_final=True),
    }
