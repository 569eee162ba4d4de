"""A digest of all the code that a class compiles to, which keys the disk cache.

It follows bytecode from each method to every function and constant that it uses, in any file,
so an edit can never leave stale machine code behind.
"""

import functools
import hashlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np

from plyground.jit.functions import kernel_members

_LIBRARIES = ("builtins", "llvmlite", "math", "numba", "numpy", "typing")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@functools.cache
def class_fingerprint(cls: type) -> str:
    seen: set[int] = set()
    members = sorted(kernel_members(cls).items())
    return digest(_machinery(), [(name, *_describe(member, seen)) for name, member in members])


@functools.cache
def _machinery() -> str:
    return digest([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])


def _describe(value: object, seen: set[int]) -> Iterator[object]:
    value = getattr(value, "py_func", value)  # a user's own @njit helper
    if isinstance(value, property):
        yield from _describe(value.fget, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, tuple):
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, int | float | str | np.generic | np.dtype | None):
        yield repr(value)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, *_describe(value.co_consts, seen)
    elif inspect.isfunction(value) and _is_ours(value.__module__) and id(value) not in seen:
        seen.add(id(value))
        yield sorted(key for key in vars(value)), *_describe(value.__code__, seen)
        yield from _describe((value.__defaults__, *_references(value)), seen)


def _references(function: FunctionType) -> Iterator[object]:
    """The globals, module attributes and closure variables that a function names."""
    names = list(_names(function.__code__))
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and _is_ours(value.__name__):
            yield from (vars(value).get(attribute) for attribute in names)
        else:
            yield value
    yield from (cell.cell_contents for cell in function.__closure__ or ())


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_ours(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in _LIBRARIES
