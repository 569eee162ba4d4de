"""Calls to one policy take turns: kernels release the GIL, and share the policy's arrays."""

import _thread
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any


class Turns(_thread.RLock):  # type: ignore[misc]
    """A lock that lets its owner be copied and pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, ()


def take_turns(cls: type, names: Iterable[str]) -> None:
    """Make those of these methods that `cls` defines hold the object's `_turns`."""
    for name in names:
        if inspect.isfunction(method := vars(cls).get(name)):
            setattr(cls, name, _in_turn(method))


def _in_turn(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        with self._turns:
            return method(self, *arguments, **options)

    return call
