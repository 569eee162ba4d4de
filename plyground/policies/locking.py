"""Calls to one policy take turns: kernels release the GIL, and share the policy's arrays."""

import _thread
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from plyground.jit.functions import is_ours

#: The methods that are given no state, and those whose answer is no move.
_SEEDS, _NO_MOVES = "reseed", ("reseed", "warm_up", "prove")


class Turns(_thread.RLock):  # type: ignore[misc]
    """A lock that lets its owner be copied and pickled."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, ()


def take_turns(cls: type, names: Iterable[str]) -> None:
    """Make these methods hold the policy's `_turns`, if `cls` or a user's mixin defines them.

    Every state reaches a policy this way. So its veil, where it has one, resamples each here, and
    its audit is shown each move.
    """
    for name in (*names, *_NO_MOVES):
        method = inspect.getattr_static(cls, name, None)
        if not inspect.isfunction(method):
            continue
        is_new = name in vars(cls) or not hasattr(method, "takes_turns")
        if is_new and (name in vars(cls) or name == _SEEDS or not is_ours(method)):
            setattr(cls, name, _in_turn(method, name))


def _in_turn(method: Callable[..., Any], name: str) -> Callable[..., Any]:
    is_move = name not in _NO_MOVES

    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        with self._turns:
            if self._veil is not None and not self.clairvoyant:
                return veiled(self, *arguments, *options.values())
            answer = method(self, *arguments, **options)
            if is_move and self._audit is not None:
                self._audit_moves(next(iter((*arguments, *options.values()))), answer)
            return answer

    def veiled(self: Any, first: Any, *rest: Any) -> Any:
        if name == _SEEDS:
            self._veil.reseed(first)
            return method(self, first, *rest)
        with self._veil.over(first) as shown:
            return method(self, shown, *rest)

    vars(call)["takes_turns"] = True
    return call
