"""How compiled code sees a `Compiled` object: a pointer to its attributes, packed in words.

One pointer is free to pass around, however many tables the object holds, and the arrays read
through it carry no reference counts. The object's class supplies methods and constants.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array

from plyground.jit.fingerprint import class_fingerprint, digest
from plyground.jit.functions import callee, kernel_members
from plyground.jit.pointers import Pointer, PointerType
from plyground.jit.tuples.items import Items, view
from plyground.jit.tuples.packed import Packed, PackedState
from plyground.jit.tuples.tables import ConstantTable
from plyground.jit.tuples.wide import WideInt, int128

WORD = ir.IntType(64)

# A type holds only its class's name, so the cache never has to import a user's module.
_members: dict[str, dict[str, Any]] = {}
_classes: dict[str, type] = {}


class Struct(types.Type):  # type: ignore[misc]
    """`fields` maps each attribute to its Numba type and the index of its first word.

    `shapes` maps a method's name to the type that its result must have, where that holds a state.
    """

    def __init__(
        self, cls: type, fields: dict[str, tuple[Any, int]], shapes: dict[str, Any]
    ) -> None:
        self.fields, self.shapes = fields, shapes
        super().__init__(f"{cls.__name__}_{digest(class_fingerprint(cls), str((fields, shapes)))}")
        if self.name not in _members:
            _members[self.name] = kernel_members(cls)
            _classes[self.name] = cls

    def member(self, name: str) -> Any:
        return _members[self.name][name]

    def shape_of(self, method: Callable[..., Any]) -> Any:
        names = (name for name in self.shapes if _members[self.name].get(name) is method)
        return self.shapes.get(next(names, ""), types.none)

    def classes(self) -> set[type]:
        """Its own class, and those of all its parts."""
        parts = [kind for kind, _ in self.fields.values() if isinstance(kind, Struct)]
        return {_classes[self.name]}.union(*(part.classes() for part in parts))


@register_model(Struct)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct: Struct) -> None:
        super().__init__(manager, struct, WORD.as_pointer())


class Fixed(int):
    """An attribute whose value is compiled in, so that loops over it unroll exactly.

    Each new value compiles again, so it suits sizes that seldom change.
    """


def pack(value: object) -> tuple[Any, list[int]] | None:
    """The Numba type and words of a number, a tuple or an array. None for anything else."""
    if isinstance(value, Pointer):
        return value.kind, list(value.words)
    if isinstance(value, Fixed):
        return types.IntegerLiteral(int(value)), []
    if isinstance(value, WideInt):
        return int128, value.words()
    if isinstance(value, bool | np.bool_):
        return types.boolean, [int(value)]
    if isinstance(value, int | np.integer):
        return (types.int64, [int(value)]) if -(2**63) <= value < 2**63 else None
    if isinstance(value, float | np.floating):
        return types.float64, [int(np.float64(value).view(np.int64))]
    if isinstance(value, np.ndarray) and value.flags.c_contiguous and not value.dtype.hasobject:
        array = types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
        return array, [value.ctypes.data, *value.shape]
    if isinstance(value, PackedState):
        return value.layout.kind, value.words()
    if isinstance(value, ConstantTable):
        return value.kind, value.words()
    if isinstance(value, tuple) and value:
        items = [packed for item in value if (packed := pack(item))]
        if len(items) == len(value):
            words = [word for _, item_words in items for word in item_words]
            return types.BaseTuple.from_types([kind for kind, _ in items]), words
    return None


def _unpack(context: Any, builder: Any, kind: Any, next_word: Callable[[], Any]) -> Any:
    """Emit the code that undoes `pack`."""
    if isinstance(kind, types.BaseTuple):
        items = [_unpack(context, builder, item, next_word) for item in kind]
        return context.make_tuple(builder, kind, items)
    if isinstance(kind, types.IntegerLiteral):
        return WORD(kind.literal_value)
    if isinstance(kind, Packed):
        return cgutils.pack_array(builder, [next_word() for _ in range(kind.size)])
    word = next_word()
    if isinstance(kind, Struct):
        return builder.inttoptr(word, WORD.as_pointer())
    if isinstance(kind, PointerType) or kind == int128:
        return cgutils.pack_array(builder, [word, next_word()])
    if isinstance(kind, Items):  # That word was its owner, which is null.
        data = builder.inttoptr(next_word(), WORD.as_pointer())
        return view(context, builder, kind, data, next_word())
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        shape = [next_word() for _ in range(kind.ndim)]
        strides = [WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
        for length in reversed(shape):
            strides.insert(0, builder.mul(strides[0], length))
        data = builder.inttoptr(word, array.data.type)
        populate_array(array, data, shape, strides[1:], strides[-1], meminfo=None)
        return array._getvalue()
    if kind == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    return context.cast(builder, word, types.int64, kind)


@functools.cache
def _method_type(struct: Struct, name: str) -> Any:
    method = callee(_members[struct.name][name])

    class MethodTemplate(templates.AbstractTemplate):  # type: ignore[misc]
        key = (struct, name)

        def generic(self, args: Any, kwargs: Any) -> Any:
            return method.resolve(self.context, (struct, *args), kwargs).as_method()

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return method.emit(context, builder, signature, args)

    lower_builtin((struct, name), struct, types.VarArg(types.Any))(lower)
    return types.BoundFunction(MethodTemplate, struct)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = Struct

    def generic_resolve(self, struct: Struct, name: str) -> Any:
        if name in struct.fields:
            return types.unliteral(struct.fields[name][0])
        member = _members[struct.name].get(name)
        if isinstance(member, property):
            return callee(member.fget).resolve(self.context, (struct,), {}).return_type
        if callable(member):
            return _method_type(struct, name)
        return None if member is None else numba.typeof(member)


def _lower_attribute(context: Any, builder: Any, struct: Struct, pointer: Any, name: str) -> Any:
    if name in struct.fields:
        kind, first = struct.fields[name]
        indices = iter(range(first, 1 << 32))

        def next_word() -> Any:
            word = builder.load(builder.gep(pointer, [WORD(next(indices))]))
            # Attributes never change, so LLVM may keep them in registers.
            word.set_metadata("invariant.load", builder.module.add_metadata([]))
            return word

        return _unpack(context, builder, kind, next_word)
    member = _members[struct.name][name]
    if isinstance(member, property):
        signature = callee(member.fget).resolve(context.typing_context, (struct,), {})
        return callee(member.fget).emit(context, builder, signature, [pointer])
    kind = numba.typeof(member)
    constant = context.get_constant_generic(builder, kind, member)
    return imputils.impl_ret_borrowed(context, builder, kind, constant)


lower_getattr_generic(Struct)(_lower_attribute)
