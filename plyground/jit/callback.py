"""Calling Python from compiled code."""

import ctypes
from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types

from plyground.jit.fallbacks import with_fallback


def _call_python(typing_context: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        returned = python.call_function_objargs(builder.inttoptr(args[0], python.pyobj), [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, returned)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        result = python.long_as_longlong(returned)
        python.decref(returned)
        python.gil_release(gil)
        return result

    return types.int64(types.int64), emit


#: `call_python(id(function))`: the int that it returns, or what it raises. Keep it alive meanwhile.
call_python: Callable[[int], int] = with_fallback(
    _call_python, lambda address: ctypes.cast(address, ctypes.py_object).value()
)
