"""Calling a compiled method by its address.

Numba copies a callee into each caller, and optimises it again at every level. A large method that
is called this way is compiled once, and then comes from the disk cache.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from numba.core import cgutils, types

from plyground.jit.fallbacks import with_fallback


def address_of(method: Any, arity: int) -> tuple[int, int]:
    """Of a compiled object's bound method that takes ints and returns nothing, in this process."""
    while not isinstance(method.args[0], int):  # It is wrapped, to pack states.
        method = method.args[-1]
    signature = (types.int64,) * (1 + arity)  # Numba passes `call_at`'s tuple as its items.
    method.func.compile(signature)
    compiled = method.func.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name), method.args[0]


def _call_at(typing_context: Any, code: Any, owner: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        convention, kinds = context.call_conv, signature.args[1:]
        pointer = convention.get_function_type(types.none, kinds).as_pointer()
        method = builder.inttoptr(args[0], pointer)
        status, _ = convention.call_function(builder, method, types.none, kinds, args[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.void(types.int64, types.int64, types.UniTuple(types.int64, len(arguments))), emit


def _from_python(code: int, owner: int, arguments: tuple[int, ...]) -> NoReturn:
    raise TypeError("Only compiled code calls by address.")


#: `call_at(code, owner, arguments)`, with the two numbers from `address_of`.
call_at: Callable[[int, int, tuple[int, ...]], None] = with_fallback(_call_at, _from_python)
