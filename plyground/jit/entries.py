"""Entry points: the functions through which Python enters machine code."""

import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numba
from numba.core import types
from numba.extending import intrinsic

from plyground.jit.cache import KernelCache
from plyground.jit.fragments import EntryCompiler
from plyground.jit.functions import callee
from plyground.jit.structs import WORD, Struct


def _arguments_of(method: Callable[..., Any]) -> str:
    """Named if possible: Numba takes many microseconds to type `*args` that hold an object."""
    code = method.__code__
    if method.__defaults__ or code.co_flags & inspect.CO_VARARGS:
        return "*args"
    return ", ".join(f"argument_{nth}" for nth in range(1, code.co_argcount))


@functools.cache
def _entry_code(arguments: str) -> CodeType:
    source = f"def _enter(address, {arguments}): return method(at(address), {arguments})"
    module = compile(source, __file__, "exec")
    return next(one for one in module.co_consts if isinstance(one, CodeType))


@functools.cache
def entry_point(struct: Struct, function: Callable[..., Any], calls_python: bool) -> Any:
    """For one method. It takes `self` as an int, which dispatches fastest."""

    def at(typing_context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], WORD.as_pointer())

        return struct(types.int64), emit

    method = SimpleNamespace(_numba_type_=callee(function).function_type(function))
    scope = {"__name__": __name__, "method": method, "at": intrinsic(at)}
    name = "-".join([struct.name, *function.__qualname__.split(".")[-2:]])
    entry = FunctionType(_entry_code(_arguments_of(function)), scope)
    return cached_entry(entry, name.replace("<", "").replace(">", ""), struct, calls_python)


def cached_entry(function: Any, name: str, owner: Struct, keeps_gil: bool = False) -> Any:
    """Compile a function at its first call, or load it from the disk cache by this name."""
    function.__qualname__ = name
    options = {"nogil": not keeps_gil, "no_cfunc_wrapper": True, "pipeline_class": EntryCompiler}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(name, owner)
    return dispatcher
