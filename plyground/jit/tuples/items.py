"""`Items`: a tuple whose length is known only when the code runs."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.runtime.context import NRTContext
from numba.core.typeconv import Conversion
from numba.cpython.listobj import ListInstance
from numba.extending import box, intrinsic, lower_builtin, lower_cast, models, register_model

from plyground.jit.calls import COUNTED
from plyground.util.errors import PlygroundError

#: A tuple of at most this many numbers stays in registers.
SHORT = 8
_OTHER_LENGTH = (
    "A tuple has the wrong length. In compiled rules all states have one shape, and a variable "
    "that holds a short tuple keeps its length. Use a list for what grows."
)


class Items(types.Sequence):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"{COUNTED}({dtype})")

    @property
    def key(self) -> Any:
        return self.dtype

    @property
    def iterator_type(self) -> Any:
        return _Iterator(self)

    # Where it meets a tuple of known length it becomes one. The reverse would have to allocate,
    # which a cast may not.

    def unify(self, context: Any, other: Any) -> Any:
        if not isinstance(other, types.BaseAnonymousTuple):
            return None
        parts = [context.unify_pairs(self.dtype, part) for part in other]
        return None if None in parts else types.BaseTuple.from_types(parts)

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if self.unify(context, other) == other else None


class _Iterator(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, items: Items) -> None:
        self.items = items
        super().__init__(f"iter({items})", items.dtype)


@register_model(Items)
class _ItemsModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Items) -> None:
        # The owner is null for a constant, an attribute or a borrowed argument.
        owner = ("owner", types.MemInfoPointer(types.voidptr))
        members = [owner, ("data", types.CPointer(kind.dtype)), ("size", types.intp)]
        super().__init__(manager, kind, members)


@register_model(_Iterator)
class _IteratorModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Iterator) -> None:
        index = ("index", types.EphemeralPointer(types.intp))
        super().__init__(manager, kind, [("items", kind.items), index])


def view(context: Any, builder: Any, kind: Items, data: Any, size: Any, owner: Any = None) -> Any:
    """Emit the items at `data`."""
    null, pointer, _ = context.get_value_type(kind).elements
    owner = null(None) if owner is None else builder.bitcast(owner, null)
    return cgutils.make_anonymous_struct(builder, [owner, builder.bitcast(data, pointer), size])


def allocate(context: Any, builder: Any, kind: Items, size: Any) -> Any:
    """Emit a new reference to items that are yet to be written."""
    if context.data_model_manager[kind.dtype].contains_nrt_meminfo():
        held = ListInstance.allocate(context, builder, types.List(kind.dtype), size)
        held.size = size  # A list lets go of its items when it is freed.
        return view(context, builder, kind, held.data, size, held.meminfo)
    memory = NRTContext(context, True)
    item_bytes = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    length, overflows = cgutils.muladd_with_overflow(
        builder, size, *map(size.type, (item_bytes, 0))
    )
    with cgutils.if_unlikely(builder, overflows):
        context.call_conv.return_user_exc(builder, MemoryError, ("The tuple is too long.",))
    owner = memory.meminfo_alloc(builder, length)
    return view(context, builder, kind, memory.meminfo_data(builder, owner), size, owner)


def data_of(builder: Any, items: Any) -> Any:
    return builder.extract_value(items, 1)


def _size_of(builder: Any, items: Any) -> Any:
    return builder.extract_value(items, 2)


def _item(context: Any, builder: Any, kind: Items, items: Any, index: Any) -> Any:
    return context.unpack_value(builder, kind.dtype, builder.gep(data_of(builder, items), [index]))


def position(context: Any, builder: Any, index: Any, index_type: Any, size: Any) -> Any:
    """Emit Python's reading of an index: from the end if it is negative, or an IndexError."""
    index = context.cast(builder, index, index_type, types.intp)
    if getattr(index_type, "signed", False):
        index = builder.select(cgutils.is_neg_int(builder, index), builder.add(index, size), index)
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
        context.call_conv.return_user_exc(builder, IndexError, ("tuple index out of range",))
    return index


def stays_in_registers(kind: Any) -> bool:
    """Whether to pick among a tuple's items by comparing, which beats going through memory."""
    return len(kind) <= 4 and isinstance(kind.dtype, types.Number)


def address_of(builder: Any, value: Any) -> Any:
    """Where to read a value, until the next store: in the variable it came from, or in a copy."""
    for instruction in reversed(builder.block.instructions):
        if isinstance(instruction, ir.StoreInstr | ir.CallInstr):
            break
        is_load = instruction is value and isinstance(value, ir.LoadInstr)
        if is_load and isinstance(value.operands[0], ir.AllocaInstr):
            return value.operands[0]
    return cgutils.alloca_once_value(builder, value)


@lower_builtin(len, Items)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _size_of(builder, args[0])


@lower_builtin(operator.getitem, Items, types.Integer)
def _get(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, index_type = signature.args
    index = position(context, builder, args[1], index_type, _size_of(builder, args[0]))
    item = _item(context, builder, kind, args[0], index)
    return imputils.impl_ret_borrowed(context, builder, kind.dtype, item)


@lower_builtin("getiter", Items)
def _iterate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    index = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    iterator = cgutils.make_anonymous_struct(builder, [args[0], index])
    return imputils.impl_ret_borrowed(context, builder, signature.return_type, iterator)


@lower_builtin("iternext", _Iterator)
@imputils.iternext_impl(imputils.RefType.BORROWED)
def _next(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    items, counter = cgutils.unpack_tuple(builder, args[0], 2)
    index = builder.load(counter)
    is_inside = builder.icmp_signed("<", index, _size_of(builder, items))
    result.set_valid(is_inside)
    with builder.if_then(is_inside):
        result.yield_(_item(context, builder, signature.args[0].items, items, index))
        builder.store(builder.add(index, index.type(1)), counter)


@lower_builtin(list, Items)
def _as_list(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Numba's own would grow the list an item at a time."""
    size = _size_of(builder, args[0])
    made = ListInstance.allocate(context, builder, signature.return_type, size)
    made.size = size
    with cgutils.for_range(builder, size) as loop:
        item = _item(context, builder, signature.args[0], args[0], loop.index)
        item = context.cast(builder, item, signature.args[0].dtype, signature.return_type.dtype)
        made.inititem(loop.index, item, incref=True)
    return made.value


@lower_cast(Items, types.BaseTuple)
def as_fixed(context: Any, builder: Any, kind: Items, fixed: Any, items: Any) -> Any:
    size = _size_of(builder, items)
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", size, size.type(len(fixed)))):
        context.call_conv.return_user_exc(builder, PlygroundError, (_OTHER_LENGTH,))
    parts = [
        context.cast(builder, _item(context, builder, kind, items, size.type(i)), kind.dtype, part)
        for i, part in enumerate(fixed)
    ]
    return context.make_tuple(builder, fixed, parts)


@box(Items)
def _as_python(kind: Items, items: Any, boxer: Any) -> Any:
    context, builder, size = boxer.context, boxer.builder, _size_of(boxer.builder, items)
    listed = boxer.pyapi.list_new(size)
    with cgutils.for_range(builder, size) as loop:
        item = _item(context, builder, kind, items, loop.index)
        context.nrt.incref(builder, kind.dtype, item)  # Boxing takes a reference.
        boxer.pyapi.list_setitem(listed, loop.index, boxer.box(kind.dtype, item))
    context.nrt.decref(builder, kind, items)
    result = boxer.pyapi.sequence_tuple(listed)
    boxer.pyapi.decref(listed)
    return result


@intrinsic
def blank(typing_context: Any, kind: Any, size: Any) -> Any:
    """A new tuple of this type, or like this one. Each item must be `put` once."""
    made = getattr(kind, "instance_type", kind)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return allocate(context, builder, made, args[1])

    return made(kind, types.intp), emit


@intrinsic
def put(typing_context: Any, items: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        context.nrt.incref(builder, items.dtype, args[2])
        slot = builder.gep(data_of(builder, args[0]), [args[1]])
        context.pack_value(builder, items.dtype, args[2], slot)

    return types.void(items, types.intp, items.dtype), emit


@intrinsic
def window(typing_context: Any, items: Any, start: Any, size: Any) -> Any:
    """`items[start : start + size]`, unchecked and with no copy."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.gep(data_of(builder, args[0]), [args[1]])
        part = view(context, builder, items, data, args[2], builder.extract_value(args[0], 0))
        return imputils.impl_ret_borrowed(context, builder, items, part)

    return items(items, types.intp, types.intp), emit
