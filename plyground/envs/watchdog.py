"""Stopping a call of a user's code that does not return."""

import ctypes
import sys
import threading
import time
import traceback
from typing import Self

from plyground.util.limits import MAX_RULE_SECONDS

#: A little later than a compiled loop gives up by itself, since that can name its line.
_GRACE = 1.2


class NoReturn(BaseException):
    """Raised in the call. It is no Exception, so that the user's code does not catch it."""


class Watchdog:
    """Raises NoReturn in the thread that entered it, if `calls` stays the same for too long."""

    def __init__(self) -> None:
        self.calls = 0
        self._owner = threading.get_ident()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        calls, since = self.calls, time.process_time()
        while not self._done.wait(MAX_RULE_SECONDS / 20):
            if calls != self.calls or self._is_compiling():
                calls, since = self.calls, time.process_time()
            elif time.process_time() - since > _GRACE * MAX_RULE_SECONDS:
                owner, error = ctypes.c_ulong(self._owner), ctypes.py_object(NoReturn)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(owner, error)
                return

    def _is_compiling(self) -> bool:
        stack = traceback.walk_stack(sys._current_frames()[self._owner])
        return any(frame.f_globals.get("__name__") == "numba.core.compiler" for frame, _ in stack)
