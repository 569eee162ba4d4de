"""The bounds check that Numba leaves out: `array.flat[index]`. Unchecked code is not changed."""

import operator
from typing import Any

from numba.core import cgutils, types
from numba.extending import lower_builtin
from numba.np import arrayobj


def _checked(access: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if context.enable_boundscheck:
            size = context.get_function(len, types.intp(signature.args[0]))(builder, args[:1])
            index = context.cast(builder, args[1], signature.args[1], types.intp)
            if signature.args[1].signed:
                is_negative = cgutils.is_neg_int(builder, index)
                index = builder.select(is_negative, builder.add(index, size), index)
            with builder.if_then(builder.icmp_unsigned(">=", index, size), likely=False):
                context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
            args = [args[0], index, *args[2:]]
        return access(context, builder, signature, args)

    return emit


def check_flat_indices() -> None:
    """Numba prefers these to its own, which are for any integer, because they are narrower."""
    read = _checked(arrayobj.iternext_numpy_getitem)
    write = _checked(arrayobj.iternext_numpy_getitem_any)
    for index in (*types.integer_domain, types.IntegerLiteral):
        lower_builtin(operator.getitem, types.NumpyFlatType, index)(read)
        lower_builtin(operator.setitem, types.NumpyFlatType, index, types.Any)(write)
