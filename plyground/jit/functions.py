"""Decorators that say how a function or method is compiled."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def options_for(function: Callable[..., Any]) -> dict[str, Any]:
    """Numba's options for a function that only other compiled code calls."""
    return {
        "error_model": "numpy",
        "forceinline": getattr(function, "always_inline", False),
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        # Our kernels never allocate, which spares them reference counting. A user's may.
        "_nrt": not function.__module__.startswith("plyground."),
        # A slip in a user's rules should raise IndexError, not corrupt memory.
        "boundscheck": not function.__module__.startswith("plyground."),
    }


def jit(function: F) -> F:
    """Let compiled code call this function. From Python it still runs as Python."""
    register_jitable(**options_for(function))(function)
    vars(function)["is_jitted"] = True
    return function


def inline(function: F) -> F:
    """Merge this method, or this `jit` function, into its callers. For hot, short code."""
    vars(function)["always_inline"] = True
    return function


def python_only(method: F) -> F:
    """Keep this method, and every override of it, out of compiled code."""
    vars(method)["is_python_only"] = True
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
        and (inspect.isfunction(member) or isinstance(member, property) or is_constant(member))
    }


def is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return bool(value) and all(is_constant(item) for item in value)
    return isinstance(value, int | float) or hasattr(value, "__array_interface__")
