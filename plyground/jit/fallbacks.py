"""Running kernels as Python, for a debugger or to compare them with their machine code."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import _Intrinsic

#: Whether NUMBA_DISABLE_JIT=1 asks for no machine code at all.
DISABLED = bool(numba.config.DISABLE_JIT)
_NUMPY_NUMBERS = np.integer, np.floating, np.bool_


def signed(word: int) -> int:
    """The int64 with the same low 64 bits. For use outside compiled code."""
    return (int(word) + (1 << 63)) % (1 << 64) - (1 << 63)


def narrowed(value: Any) -> Any:
    """A value as it would come out of compiled code: plain numbers, and ints of 64 bits."""
    if type(value) is int:
        return value if value.bit_length() < 64 else signed(value)
    if type(value) is tuple:
        return tuple(map(narrowed, value))
    return narrowed(value.item()) if isinstance(value, _NUMPY_NUMBERS) else value


def on_words(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with what goes in and comes out narrowed. Our kernels count on that."""
    return functools.wraps(function)(lambda *args: narrowed(function(*narrowed(args))))


class _WithFallback(_Intrinsic):  # type: ignore[misc]
    def __call__(self, *args: Any) -> Any:
        return self._defn.fallback(*args)


def with_fallback(
    define: Callable[..., Any], fallback: Callable[..., Any], narrow: bool = True
) -> Any:
    """The Numba intrinsic that `define` types and emits. Called from Python, it is `fallback`."""
    vars(define)["fallback"] = on_words(fallback) if narrow else fallback
    operation = _WithFallback(define.__name__, define)
    operation._register()
    return operation
