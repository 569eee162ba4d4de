"""Running a search in slices, so that Python can watch the clock and hear Ctrl-C."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plyground.jit import Compiled, inline, python_only
from plyground.jit.callback import call_python
from plyground.util.limits import check_seconds

_LONGEST_SLICE = 0.02
_MOST_WORK = 1 << 40
_NEVER = 1 << 62


class Clock:
    """A budget of `seconds` for each move, or none."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = None if seconds is None else check_seconds("seconds", seconds)
        self.deadline = math.inf
        # Short enough that overrunning by one slice hardly matters.
        self._slice_seconds = min(_LONGEST_SLICE, (self.seconds or math.inf) / 50)
        self._work = 1
        self._seconds_a_row = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Clock, (self.seconds,)  # Another process has its own compiling to do.

    def start(self, warm_up: Callable[[Any], None], state: Any) -> None:
        """Begin a move. The first one compiles before its time starts to run."""
        if self.seconds and self.deadline == math.inf:
            warm_up(state)
        self.deadline = time.perf_counter() + (self.seconds or math.inf)

    def expired(self) -> bool:
        """Whether this move's time is up. Never, if there is no budget."""
        return time.perf_counter() >= self.deadline

    def slices(self, *, must_finish: bool = False) -> Iterator[int]:
        """Yield how much work to do next, at least once and then until the time is up.

        The amounts follow the machine's speed, so a result must not depend on where they fall.
        """
        while True:
            started = time.perf_counter()
            yield self._work
            now = time.perf_counter()
            if now - started < self._slice_seconds / 2:
                self._work = min(2 * self._work, _MOST_WORK)
            elif now - started > self._slice_seconds:
                self._work = max(1, self._work // 2)
            if now >= self.deadline and not must_finish:
                return

    def batches(self, count: int, most: int, must_finish: bool) -> Iterator[int]:
        """Split `count` rows into batches, and stop before one that would not finish in time.

        A call cannot be interrupted, so each is sized by the speed of the one before.
        """
        while count:
            started, rows = time.perf_counter(), min(count, most)
            if not must_finish and self._seconds_a_row and self.deadline < math.inf:
                fitting = (self.deadline - started) / self._seconds_a_row
                if fitting < 1:
                    return
                rows = min(rows, math.ceil(fitting / 2))
            yield rows
            self._seconds_a_row, count = (time.perf_counter() - started) / rows, count - rows


class _OutOfTime(BaseException):
    """Not an Exception, so that it passes through a user's `except Exception`."""


class Deadline(Compiled):
    """Lets a search that cannot pause keep a clock: it calls `spend` as it goes."""

    def __init__(self, game: object) -> None:
        self.game = game  # Over a Python game, this is Python too.
        self.work = np.zeros(1, np.int64)
        #: The work at which the slice ends, and the address of the function that gives the next.
        self.slice = np.array([_NEVER, 0])

    @inline
    def spend(self, work: int) -> None:
        self.work[0] += work
        if self.work[0] >= self.slice[0]:
            self.slice[0] = self.work[0] + call_python(self.slice[1])

    @python_only
    def run(self, slices: Iterator[int], search: Callable[..., Any], *arguments: Any) -> bool:
        """Call `search`, and abandon it if the slices run out. Returns whether it finished."""

        def next_slice() -> int:
            if (work := next(slices, None)) is None:
                raise _OutOfTime(slices)
            return work

        try:
            self.slice[1], self.slice[0] = id(next_slice), self.work.item() + next_slice()
            search(*arguments)
        except _OutOfTime as late:
            if late.args[0] is not slices:  # It is for a search that this one is part of.
                raise
            return False
        finally:
            self.slice[0] = _NEVER
        return True
