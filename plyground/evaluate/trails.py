"""What a game leaves behind as it is played, so that it can be shown later."""

import base64
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import AnyGame
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.replays import Recorder

#: A replay shows the end of a game, or of its first this many moves.
MAX_TRAIL_MOVES = 1_000_000


class TrailedGame(NamedTuple):
    game: GameRecord
    #: What `Trail.finish` gave. A compiled playout needs none: it depends on the seed alone.
    trail: Any = None


class Trail:
    """A game's actions. With an opponent, who may be on a clock, it takes every frame."""

    def __init__(self, game: AnyGame, label: str, seed: int, seat: int) -> None:
        self._recorder = Recorder(game, label, seed, seat=seat) if game.players > 1 else None
        self._actions: list[int] = []
        #: Whether `add` reads its state, its score and every player's points.
        self.has_frames = bool(self._recorder)

    def add(
        self, action: int, state: Any = None, score: float = 0.0, points: Iterable[float] = ()
    ) -> None:
        if self._recorder:
            self._recorder.show(state, score, points)
            self._recorder.choose(action)
        elif len(self._actions) < MAX_TRAIL_MOVES:
            self._actions.append(action)

    def finish(self, state: Any, score: float, points: Iterable[float], terminated: bool) -> Any:
        """As JSON: a replay's fields, or text for `unpack_actions`."""
        if self._recorder:
            self._recorder.show(state, score, points)
            return vars(self._recorder.replay) | {"finished": terminated}
        return base64.b64encode(zlib.compress(np.array(self._actions, "<u2").tobytes())).decode()


def unpack_actions(trail: str) -> list[int]:
    return list(np.frombuffer(zlib.decompress(base64.b64decode(trail)), "<u2").tolist())
