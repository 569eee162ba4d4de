"""Single key presses from a terminal, which is put back as it was on any exit."""

import os
import re
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

#: Waits this many seconds, or for ever, for a key as `Screen.key` names them.
ReadKey = Callable[[float | None], str | None]

_NAMES = {"\r": "enter", "\n": "enter", "\x1b": "quit", "\x04": "quit"}

if sys.platform == "win32":
    import msvcrt

    _ARROWS = {"H": "up", "M": "right", "P": "down", "K": "left"}

    @contextmanager
    def keyboard() -> Iterator[ReadKey]:
        def read(seconds: float | None) -> str | None:
            started = time.monotonic()
            while not msvcrt.kbhit():
                if seconds is not None and time.monotonic() - started >= seconds:
                    return None
                time.sleep(0.005)
            key = msvcrt.getwch()
            if key in "\0\xe0":
                return _ARROWS.get(msvcrt.getwch(), "other")
            return _NAMES.get(key, key.lower())

        yield read

else:
    import termios
    import tty

    _ARROWS = {"A": "up", "C": "right", "B": "down", "D": "left"}
    _KEY = re.compile(r"\x1b[\[O][0-9;]*[@-~]|.", re.DOTALL)
    _UNFINISHED = re.compile(r"\x1b([\[O][0-9;]*)?")
    #: Escape alone is a key, so the rest of a sequence has this long to arrive.
    _SEQUENCE_SECONDS = 0.1

    @contextmanager
    def keyboard() -> Iterator[ReadKey]:
        terminal, pending = sys.stdin.fileno(), ""

        def fill(seconds: float | None) -> bool:
            nonlocal pending
            if not select.select([terminal], [], [], seconds)[0]:
                return False
            pending += os.read(terminal, 1024).decode("latin-1") or "\x04"
            return True

        def read(seconds: float | None) -> str | None:
            nonlocal pending
            if not (pending or fill(seconds)):
                return None
            while _UNFINISHED.fullmatch(pending) and fill(_SEQUENCE_SECONDS):
                pass
            key = _KEY.findall(pending[:32])[0]
            pending = pending[len(key) :]
            return _ARROWS.get(key[-1], "other") if len(key) > 1 else _NAMES.get(key, key.lower())

        saved = termios.tcgetattr(terminal)
        # These would end the process without unwinding. The command handles the other two.
        handlers = {n: signal.signal(n, _unwind) for n in (signal.SIGHUP, signal.SIGQUIT)}
        # Ctrl-Z would leave the shell on our screen.
        handlers[signal.SIGTSTP] = signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        try:
            tty.setcbreak(terminal, termios.TCSANOW)
            yield read
        finally:
            with suppress(termios.error):  # The terminal may have gone.
                termios.tcsetattr(terminal, termios.TCSAFLUSH, saved)
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def _unwind(number: int, frame: object) -> NoReturn:
        sys.exit(128 + number)
