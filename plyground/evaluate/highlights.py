"""The replays that a comparison keeps: each policy's median game and its worst.

Which games those are is known only at the end, and a policy on a clock never plays the same game
twice. So each game's trail goes to a file as it is played, and the chosen few are read back.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from plyground.evaluate.playing import GameRecord, Player
from plyground.runs.records.replays import Replay

TRAILS_FILE = "actions.jsonl"


class Trails:
    """A line of JSON for each game. A lost or damaged line costs a replay, never a result."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / TRAILS_FILE if folder else None
        self._file = self._path.open("a+b") if self._path else None
        if self._file and self._file.tell():
            self._file.write(b"\n")  # Ends a line that a kill cut short.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._file:
            self._file.close()

    def add(self, game: GameRecord, trail: Any) -> None:
        if self._file and trail is not None:
            self._file.write(json.dumps([game.policy, game.seed, trail]).encode() + b"\n")
            self._file.flush()

    def __iter__(self) -> Iterator[tuple[tuple[str, int], Any]]:
        if self._file:
            self._file.seek(0)
            for line in self._file:
                with suppress(ValueError, TypeError, RecursionError):
                    policy, seed, trail = json.loads(line)
                    yield (str(policy), int(seed)), trail


def highlights(
    players: Sequence[Player], games: Mapping[str, Sequence[GameRecord]], trails: Trails
) -> list[Replay]:
    chosen: dict[tuple[str, int], tuple[Player, GameRecord, str]] = {}
    for player in players:
        ranked = sorted(games[player.label], key=lambda game: game.score)
        for title, game in (
            [("median", ranked[len(ranked) // 2]), ("worst", ranked[0])] if ranked else []
        ):
            chosen.setdefault((player.label, game.seed), (player, game, title))
    kept = {key: trail for key, trail in trails if key in chosen}
    replays = []
    for key, (player, game, title) in chosen.items():
        if replay := player.replay(game, kept.get(key)):
            replay.title = f"{title} game"
            replays.append(replay)
    return replays
