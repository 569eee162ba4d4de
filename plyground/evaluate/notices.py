"""What the user is told while games are played."""

import sys

from plyground.util.text import printable

LONG_MOVES, LONG_SECONDS = 500_000, 120.0


def say(text: str) -> None:
    """On standard error, even from a Dask worker."""
    getattr(sys.modules.get("distributed"), "print", print)(
        printable(text), file=sys.stderr, flush=True
    )


class LongGameNotice:
    """Says once that a game is very long. It plays on, since a good Tetris game is too."""

    def __init__(self, is_limited: bool) -> None:
        self._is_silent = is_limited

    def check(self, players: str, seed: int, moves: int, seconds: float) -> None:
        if self._is_silent or (moves < LONG_MOVES and seconds < LONG_SECONDS):
            return
        self._is_silent = True
        say(
            f"The game of {players!r} with seed {seed} has gone on for {moves:,} "
            "moves. If it may never end, cut games short with --max-moves (max_moves in Python)."
        )
