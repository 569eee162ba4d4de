"""A run's `max_moves`, which also ends the rollouts of every planner that plays in it.

It is not an option of a policy, since it must reach those that the caller made, those inside
other policies, and an env's opponent.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from plyground.util.limits import MAX_HORIZON

_LIMIT = ContextVar("move_limit", default=MAX_HORIZON)


@contextmanager
def move_limit(moves: int | None) -> Iterator[None]:
    """In this block a game is cut after so many moves, of all its players together."""
    token = _LIMIT.set(min(moves or MAX_HORIZON, MAX_HORIZON))
    try:
        yield
    finally:
        _LIMIT.reset(token)


def horizon_now(horizon: int) -> int:
    """A planner's horizon, which if it is the end of the game is no further than the cut."""
    return _LIMIT.get() if horizon == MAX_HORIZON else horizon
