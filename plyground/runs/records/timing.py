"""A policy's speed: the time of a move alone, and its throughput in batches."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Timing(NamedTuple):
    """Of some moves. `seconds_alone` is what they would take one at a time, if that is known."""

    moves: int
    seconds: float
    side_by_side: bool
    seconds_alone: float | None


def speeds(timings: Iterable[Timing]) -> dict[str, Any]:
    """A summary's `ms_per_move`, `moves_per_second` and `side_by_side`."""
    moves, seconds, alone, timed_moves, side_by_side = 0, 0.0, 0.0, 0, False
    for one in timings:
        moves, seconds = moves + one.moves, seconds + one.seconds
        side_by_side |= one.side_by_side
        if (own := one.seconds_alone if one.side_by_side else one.seconds) is not None:
            alone, timed_moves = alone + own, timed_moves + one.moves
    return {
        "ms_per_move": 1e3 * alone / timed_moves if timed_moves else None,
        "moves_per_second": moves / seconds if side_by_side and seconds else None,
        "side_by_side": side_by_side,
    }
