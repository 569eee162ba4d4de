"""Decorators that say how a function or method is compiled."""

import functools
import inspect
import uuid
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from numba.core.typing.templates import infer_global

from plyground.jit.calls import Callee
from plyground.jit.fallbacks import DISABLED, on_words
from plyground.jit.tuples.boundary import UsersCallee

F = TypeVar("F", bound=Callable[..., Any])


def is_ours(definition: Any) -> bool:
    """Whether a function or class is this package's own, and not a user's."""
    return (definition.__module__ or "").partition(".")[0] == "plyground"


@functools.cache
def callee(function: Callable[..., Any]) -> Callee:
    return (Callee if is_ours(function) else UsersCallee)(function)


def jit(function: F) -> F:
    """Let compiled code call this function. From Python it still runs as Python."""
    if DISABLED:
        return _on_numbers(function) if is_ours(function) else function  # type: ignore[return-value]
    body = function if is_ours(function) else _renamed(function)
    infer_global(function, callee(body).function_type(function))
    return function


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    """Only arithmetic is narrowed: beside a game may come a Python state of any size."""
    narrowing = on_words(function)

    def call(*args: Any) -> Any:
        return (narrowing if is_constant(args) else function)(*args)

    return call


def _renamed(function: Any) -> FunctionType:
    """Machine code is linked by name, which two closures, or two versions of a file, share."""
    renamed = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    renamed.__kwdefaults__, renamed.__annotations__ = (
        function.__kwdefaults__,
        function.__annotations__,
    )
    renamed.__module__ = function.__module__
    renamed.__qualname__ = f"{function.__qualname__}_{uuid.uuid4().hex}"
    return renamed


def inline(function: F) -> F:
    """Merge this method, or this `jit` function, into its callers. For hot, short code."""
    vars(function)["always_inline"] = True
    return function


def python_only(method: F) -> F:
    """Keep this method, and every override of it, out of compiled code."""
    vars(method)["is_python_only"] = True
    return method


def python_default(method: F) -> F:
    """Keep this method out of compiled code, but not a subclass's own."""
    vars(method)["is_python_default"] = True
    return method


def counts_references(function: F) -> F:
    """This function of ours takes a list from a user's code, and must free it."""
    vars(function)["counts_references"] = True
    return function


def over_python_rules(method: F) -> F:
    """Run this method as machine code even over a plain Python game, which it then calls back.

    Only the rules that a search needs are there. A state that it is given must be named `state`.
    """
    vars(method)["over_python_rules"] = True
    return method


def kernel_members(cls: type) -> dict[str, Any]:
    """What compiled code can use of a class: methods, properties and numeric constants."""
    members: dict[str, Any] = {}
    excluded = set()
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if hasattr(member, "is_kernel"):
                member = member.__wrapped__
            members[name] = member
            if name.startswith("__") or getattr(member, "is_python_only", False):
                excluded.add(name)
    return {
        name: member
        for name, member in members.items()
        if name not in excluded
        and not hasattr(member, "is_python_default")
        and (inspect.isfunction(member) or isinstance(member, property) or is_constant(member))
    }


def is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return bool(value) and all(is_constant(item) for item in value)
    return isinstance(value, int | float) or hasattr(value, "__array_interface__")
