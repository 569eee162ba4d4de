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


def take_turns(cls: type, names: Iterable[str], are_moves: bool = False) -> None:
    """Make those of these methods that `cls` defines hold the policy's `_turns`.

    If they choose moves, the policy's audit, where it has one, is shown each.
    """
    for name in names:
        if inspect.isfunction(method := vars(cls).get(name)):
            setattr(cls, name, _in_turn(method, are_moves))


def _in_turn(method: Callable[..., Any], are_moves: bool) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        with self._turns:
            answer = method(self, *arguments, **options)
            if are_moves and self._audit is not None:
                self._audit_moves(next(iter((*arguments, *options.values()))), answer)
            return answer

    return call
