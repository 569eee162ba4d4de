"""A compiled game and its Python, side by side. Python's ints have no end, and the other's do."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame
from plyground.jit.objects import interpreted
from plyground.jit.twins import narrowed
from plyground.util.errors import brief

_GIVE_A_STATE = ("initial_state", "sample", "canonical")
#: The methods that give a tuple, and where the state is in it.
_STATE_ITEM = {"apply": 0, "outcome": 0, "attempt": 1}
_ADVICE = (
    "Compiled ints have 64 bits and a sign: they wrap round, >> copies bit 63 downwards, "
    "and a shift must be by 0 to 63"
)


class Difference(Exception):
    """What a method did as Python that it did not do compiled."""


class BothForms:
    """Calls each method in both forms, and returns the compiled result if they agree."""

    def __init__(self, game: AnyGame) -> None:
        self.game = game
        self.python: AnyGame = interpreted(game)
        #: Each state as Python made it, where a word with bit 63 set may be positive.
        self.states: dict[Any, Any] = {}

    def call(self, method: str, *arguments: Any) -> Any:
        if self.python is self.game or method == "render_text":
            return getattr(self.game, method)(*arguments)
        own = [one.copy() if isinstance(one, np.ndarray) else one for one in arguments]
        for index in range(min(len(own), 2 if method == "chance_points" else 1)):
            own[index] = self.states.get(own[index], own[index])
        expected = self.as_python(method, *own)  # First, since it cannot corrupt memory.
        got = result = getattr(self.game, method)(*arguments)
        if method == "observe":
            got, expected = arguments[1], own[1]
        if not self._agree(method, got, expected):
            got, expected = (brief(_plain(one)) for one in (got, expected))
            raise Difference(f"gave {got} compiled, but {expected} as Python. {_ADVICE}")
        return result

    def as_python(self, method: str, *arguments: Any) -> Any:
        try:
            with np.errstate(over="ignore"):
                return getattr(self.python, method)(*arguments)
        except Exception as error:
            raise Difference(f"raised {type(error).__name__} as Python: {error}") from error

    def _agree(self, method: str, got: Any, expected: Any) -> bool:
        if method in ("is_legal", "is_goal"):
            return bool(got) == bool(expected)
        if method == "legal_bits":
            return _same_words(got, expected)
        if method in _GIVE_A_STATE:
            got, expected = (got,), (expected,)
        elif method not in _STATE_ITEM or not isinstance(got, tuple) or len(got) < 2:
            return _same_numbers(got, expected)
        place = _STATE_ITEM.get(method, 0)
        self.states[got[place]] = expected[place]
        pairs = enumerate(zip(got, expected, strict=True))
        return all((_same_words if i == place else _same_numbers)(*pair) for i, pair in pairs)


def _same_words(got: Any, expected: Any) -> bool:
    """Bit 63 may read as a sign in one and not the other, until that changes some result."""
    return _fits(expected) and bool(narrowed(got) == narrowed(expected))


def _fits(words: Any) -> bool:
    return all(map(_fits, words)) if isinstance(words, tuple) else bool(-(2**63) <= words < 2**64)


def _same_numbers(got: Any, expected: Any) -> bool:
    if np.asarray(got).dtype.kind != "f":
        return np.array_equal(got, expected)
    # Numba widens float32 where NumPy does not, and has its own exp and log.
    return np.allclose(got, np.asarray(expected, float), rtol=1e-6, atol=1e-9, equal_nan=True)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value
