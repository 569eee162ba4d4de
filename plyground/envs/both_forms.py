"""A compiled game and its Python, side by side."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.jit.objects import interpreted
from plyground.util.errors import brief


class Difference(Exception):
    """What a method did compiled that it did not do as Python."""


class BothForms:
    """Calls each method in both forms, and returns the compiled result if they agree."""

    def __init__(self, game: AnyGame) -> None:
        self.game = game
        self.python: AnyGame = interpreted(game)

    def call(self, method: str, *arguments: Any) -> Any:
        if self.python is self.game or method == "render_text":
            return getattr(self.game, method)(*arguments)
        with np.errstate(over="ignore"):  # First, since it cannot corrupt memory.
            expected = getattr(self.python, method)(*arguments)
        try:
            got = getattr(self.game, method)(*arguments)
        except Exception as error:
            name = type(error).__name__
            raise Difference(f"works as Python, but compiled it raised {name}: {error}") from error
        if method in ("is_legal", "is_goal"):
            got, expected = bool(got), bool(expected)
        if not _same(got, expected):
            got, expected = (
                brief(getattr(one, "tolist", lambda v=one: v)()) for one in (got, expected)
            )
            raise Difference(
                f"gave {got} compiled, but {expected} as Python. Look for arithmetic on the items "
                "of a NumPy array, which Python keeps in their dtype, and take `int(...)` of them"
            )
        return got


def _same(got: Any, expected: Any) -> bool:
    if isinstance(got, tuple):
        is_alike = isinstance(expected, tuple) and len(got) == len(expected)
        return is_alike and (_is_equal(got, expected) or all(map(_same, got, expected)))
    if _is_equal(got, expected) or np.array_equal(got, expected):
        return True
    if np.asarray(got).dtype.kind != "f" or np.shape(got) != np.shape(expected):
        return False
    # Numba widens float32 where NumPy does not, and has its own exp and log.
    return np.allclose(got, np.asarray(expected, float), rtol=1e-6, atol=1e-9, equal_nan=True)


def _is_equal(got: Any, expected: Any) -> bool:
    """Python's own quick test, which fails for arrays."""
    try:
        return (got == expected) is True
    except ValueError:
        return False
