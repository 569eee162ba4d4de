"""Checks of a user's code that have passed, remembered by that code's digest."""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from plyground.core.game import AnyGame
from plyground.jit import Compiled
from plyground.jit.cache import cache_folder
from plyground.jit.fingerprint import digest, object_digest
from plyground.util.version import __version__

#: What this package keeps on a game, which is no part of its rules.
_BOOKKEEPING = ("env_extras", "_kept", "_layout", "arguments", "env_id")

_passed: set[object] = set()


def rules_digest(game: AnyGame, *more: object) -> str | None:
    """A digest of a game's code and attributes, or None if some part could be edited unseen."""
    attributes = Compiled.__getstate__(game)  # type: ignore[arg-type]
    own = {name: value for name, value in attributes.items() if name not in _BOOKKEEPING}
    return object_digest(type(game), own, *more)


def check_once(check: Callable[..., bool | None], game: AnyGame, *more: object) -> None:
    """Call `check(game, *more)`, which raises at a fault, unless the same has passed before.

    A check that returns False could not tell, and runs again in the next process.
    """
    rules, name = rules_digest(game, *more), (check.__module__, check.__qualname__)
    key = name, rules or (type(game), game.env_id, repr((game.arguments, more)))
    if key in _passed:
        return
    mark = None
    if rules and (folder := cache_folder()):
        versions = __version__, sys.version, np.__version__, _checks_digest()
        mark = folder / f"{digest(name, rules, versions)}.passed"
    if not (mark and mark.exists()) and check(game, *more) is not False and mark:
        with suppress(OSError):
            mark.touch()
    _passed.add(key)


@functools.cache
def _checks_digest() -> str:
    """Of the files where checks are, since a new check may find more."""
    here = Path(__file__).parent
    return digest(
        [path.read_bytes() for path in sorted([*here.glob("*.py"), *here.glob("hidden/*.py")])]
    )
