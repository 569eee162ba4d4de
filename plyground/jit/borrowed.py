"""Arrays handed to a kernel by their `id`, since Numba takes far longer to unpack an array."""

import ctypes
from collections.abc import Callable
from typing import Any

from numba.core import cgutils, types

from plyground.jit.fallbacks import with_fallback

#: In NumPy's ABI, the address of an array's items follows the header that every object has.
_DATA_OFFSET = object.__basicsize__
_ITEMS_OFFSET = tuple.__basicsize__


def _borrow(typing_context: Any, identity: Any, example: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(example)(context, builder, args[1])
        field = builder.add(args[0], cgutils.intp_t(_DATA_OFFSET))
        array.data = builder.load(builder.inttoptr(field, array.data.type.as_pointer()))
        return array._getvalue()

    return example(types.int64, example), emit


def _item_id(typing_context: Any, identity: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.add(args[0], cgutils.intp_t(_ITEMS_OFFSET))
        items = builder.inttoptr(first, cgutils.intp_t.as_pointer())
        return builder.load(builder.gep(items, [args[1]]))

    return types.int64(types.int64, types.int64), emit


def _object(identity: int) -> Any:
    return ctypes.cast(identity, ctypes.py_object).value


#: `item_id(id(items), index)`: `id(items[index])`, for a tuple that the caller keeps alive.
item_id: Callable[[int, int], int] = with_fallback(
    _item_id, lambda identity, index: id(_object(identity)[index])
)
#: `borrow(id(array), example)`: a contiguous array that the caller keeps alive. Nothing checks that
#: it has the example's dtype and shape of a row. Its `len` is the example's.
borrow: Callable[[int, Any], Any] = with_fallback(
    _borrow, lambda identity, example: _object(identity)
)
