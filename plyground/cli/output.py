"""Keeping standard output for the JSON alone, whatever a user's code prints."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, TextIO

#: Where the JSON goes while `stdout_reserved` lasts.
_reserved: TextIO | None = None


def print_json(value: Any, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent), file=_reserved or sys.stdout, flush=True)


@contextmanager
def stdout_reserved(for_good: bool) -> Iterator[None]:
    """Send all output but `print_json`'s to standard error: Python's, C's and our children's.

    `for_good` also covers what is printed as the process exits, such as C's buffer.
    """
    global _reserved
    with ExitStack() as stack:
        original = stack.enter_context(open(os.dup(1), "w", encoding="utf-8"))
        _reserved = original if sys.stdout is sys.__stdout__ else sys.stdout
        os.dup2(2, 1)
        if not for_good:
            stack.callback(os.dup2, original.fileno(), 1)
        stack.enter_context(redirect_stdout(sys.stderr))
        try:
            yield
        finally:
            _reserved = None
