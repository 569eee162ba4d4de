"""A user's constant tuples and lists, such as the lines of a board, as `Items` in memory."""

from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba.core import cgutils, ir, types
from numba.core.imputils import lower_constant
from numba.core.ir_utils import get_definition, guard
from numba.extending import typeof_impl

from plyground.jit.calls import is_counted
from plyground.jit.tuples.items import SHORT, Items
from plyground.jit.tuples.wide import WideInt, int128, needs_wide


class ConstantTable(tuple[Any, ...]):
    kind: Any
    #: What `words` points to.
    arrays: list[Any]

    def words(self) -> list[int]:
        """The table as an object's attribute."""
        self.arrays = []
        return self._words(self.kind, self)

    def _words(self, kind: Any, value: Any) -> list[int]:
        if kind == int128:
            return WideInt(value).words()
        if isinstance(kind, types.Number):
            return [int(np.array(value, kind.name).view(np.int64))]
        kinds = [kind.dtype] * len(value) if isinstance(kind, Items) else kind
        words = [word for pair in zip(kinds, value, strict=True) for word in self._words(*pair)]
        if not isinstance(kind, Items):
            return words
        self.arrays.append(np.array(words, np.int64))
        return [0, self.arrays[-1].ctypes.data, len(value)]


typeof_impl.register(ConstantTable)(lambda table, _: table.kind)


def as_table(value: Any) -> ConstantTable | None:
    """A long or ragged tuple of numbers, or any list of them, nested to any depth."""
    kind = _kind([value]) if type(value) in (tuple, list) else None
    if kind is None or not (is_counted(kind) or "int128" in kind.name):
        return None
    table = ConstantTable(value)
    table.kind = kind
    return table


def _kind(values: list[Any]) -> Any:
    """The one type that holds each of these values, or None."""
    if all(isinstance(one, int | np.signedinteger) and abs(int(one)) < 2**63 for one in values):
        return types.int64
    if all(isinstance(one, int) and (abs(one) < 2**63 or needs_wide(one)) for one in values):
        return int128
    if all(isinstance(one, float) for one in values):
        return types.float64
    if any(type(one) not in (tuple, list) for one in values):
        return None
    length, *other_lengths = {len(one) for one in values}
    if (item := _kind([item for one in values for item in one])) is not None:
        is_fixed = length and not other_lengths and all(type(one) is tuple for one in values)
        is_short = is_fixed and length * word_count(item) <= SHORT
        return types.UniTuple(item, length) if is_short else Items(item)
    if other_lengths:
        return None
    columns = [_kind(list(column)) for column in zip(*values, strict=True)]
    return None if None in columns else types.BaseTuple.from_types(columns)


def word_count(kind: Any) -> int:
    return (
        sum(map(word_count, kind))
        if isinstance(kind, types.BaseTuple)
        else getattr(kind, "size", 1)
    )


def tables_of(cls: type, attributes: dict[str, Any]) -> dict[str, ConstantTable | WideInt]:
    """Those of an object's attributes and its class's constants that are tables or wide ints."""
    inherited = {name: one for base in reversed(cls.__mro__) for name, one in vars(base).items()}
    tables = {
        name: WideInt(one) if needs_wide(one) else as_table(one)
        for name, one in (inherited | attributes).items()
    }
    return {name: one for name, one in tables.items() if one is not None and name[:2] != "__"}


def use_tables(function: ir.FunctionIR) -> None:
    """Have a function read its constants as tables."""
    for block in function.blocks.values():
        for assignment in block.find_insts(ir.Assign):
            table = as_table(_value_of(function, assignment))
            if table is not None:
                assignment.value = ir.Global("table", table, assignment.loc)


def constant_in(source: Any) -> Any:
    """The value of a constant, a global or a closure's variable. None for any other source."""
    return source.value if isinstance(source, ir.Const | ir.Global | ir.FreeVar) else None


def _value_of(function: ir.FunctionIR, assignment: ir.Assign) -> Any:
    source = assignment.value
    if isinstance(source, ir.Const | ir.Global | ir.FreeVar):
        return source.value
    # Numba builds a literal tuple from its items. So too the start of `(*a, b)`.
    if getattr(source, "op", None) == "build_tuple" and "build_list" not in assignment.target.name:
        items = [guard(get_definition, function, item) for item in source.items]
        if all(isinstance(item, ir.Const) for item in items):
            return tuple(item.value for item in items)
    return None


@lower_constant(Items)
def _constant(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    held = context.get_value_type(kind)
    if kind == int128:
        return held(WideInt(value).words())
    if isinstance(kind, types.Number):
        return held(kind.cast_python_value(value).item())
    if isinstance(kind, types.BaseTuple):
        return held([_constant(context, builder, *pair) for pair in zip(kind, value, strict=True)])
    items = [_constant(context, builder, kind.dtype, item) for item in value]
    array = llvm.ArrayType(context.get_value_type(kind.dtype), len(items))(items)
    data = cgutils.global_constant(builder, ".table", array)
    owner, pointer, size = held.elements
    return held([owner(None), data.bitcast(pointer), size(len(items))])
