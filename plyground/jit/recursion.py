"""Methods that call themselves.

Numba's own recursion goes through a symbol that its cache does not restore. A direct call of the
function being emitted needs none, which is why a method cannot reach itself through another.
"""

import inspect
from collections.abc import Callable
from typing import Any, get_args, get_origin

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import as_numba_type

from plyground.jit.python_calls import objects_released

#: Python's own default. Only a user's code is counted.
_MOST_CALLS = 1_000


def own_signature(context: Any, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """The signature of a call of a method that is being compiled, or None for any other call."""
    if (frame := context.callstack.match(function, args)) is None:
        return None
    if frame is not context.callstack[0]:
        raise errors.TypingError(
            f"{function.__name__} may call itself, but only directly and with the same types."
        )
    annotation = inspect.get_annotations(function, eval_str=True).get("return")
    if annotation is None:
        raise errors.TypingError(
            f"{function.__name__} calls itself, so it must state its result, as in `-> float`."
        )
    result = _numba_type(annotation)
    if not hasattr(frame, "has_result"):
        frame.has_result = True
        frame.typeinfer.seed_return(result)
    return result(*args).replace(pysig=inspect.signature(function))


def _numba_type(annotation: Any) -> Any:
    """Numba 0.61 knows `typing.Tuple` but not `tuple`."""
    if get_origin(annotation) is tuple:
        return types.Tuple([*map(_numba_type, get_args(annotation))])
    return as_numba_type(annotation)


def call_itself(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit that call. A user's endless recursion raises, where it would overrun the stack."""
    if context.enable_boundscheck:
        one = cgutils.intp_t(1)
        calls = _counter(builder.module)
        earlier = builder.atomic_rmw("add", calls, one, "monotonic")
        with cgutils.if_unlikely(builder, builder.icmp_signed(">", earlier, one.type(_MOST_CALLS))):
            builder.atomic_rmw("sub", calls, one, "monotonic")
            context.call_conv.return_user_exc(
                builder, RecursionError, ("maximum recursion depth exceeded",)
            )
    with objects_released(context, builder, signature):
        status, result = context.call_conv.call_function(
            builder, builder.function, signature.return_type, signature.args, args
        )
        if context.enable_boundscheck:
            builder.atomic_rmw("sub", calls, one, "monotonic")
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
    return result


def _counter(module: Any) -> Any:
    if "nested_calls" not in module.globals:
        counter = ir.GlobalVariable(module, cgutils.intp_t, "nested_calls")
        counter.linkage, counter.initializer = "internal", cgutils.intp_t(0)
    return module.globals["nested_calls"]
