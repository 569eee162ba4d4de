"""Small arrays on the stack: LLVM knows their shape, and drops what nothing reads."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

from plyground.jit.fallbacks import with_fallback
from plyground.jit.structs import WORD


def _stack_table(typing_context: Any, rows: Any, cols: Any) -> Any:
    if not (isinstance(rows, types.IntegerLiteral) and isinstance(cols, types.IntegerLiteral)):
        return None
    shape, kind = (rows.literal_value, cols.literal_value), types.Array(types.int64, 2, "C")
    pair = types.Tuple([kind, types.CPointer(types.int64)])

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(WORD, shape[0] * shape[1]))
        first, table = builder.bitcast(room, WORD.as_pointer()), context.make_array(kind)
        table, strides = table(context, builder), [WORD(8 * shape[1]), WORD(8)]
        populate_array(table, first, list(map(WORD, shape)), strides, WORD(8), meminfo=None)
        return cgutils.make_anonymous_struct(builder, [table._getvalue(), first])

    return pair(rows, cols), emit


def _in_python(rows: int, cols: int) -> Any:
    table = np.zeros((rows, cols), np.int64)
    return table, table.reshape(-1)


#: `stack_table(rows, cols)`, for constant sizes: int64s that are not yet set, as a table and as
#: one row. They last until the calling function returns.
stack_table: Any = with_fallback(_stack_table, _in_python, narrow=False)
