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
from numba.core import imputils, types
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array

from plyground.jit.fingerprint import class_fingerprint, digest
from plyground.jit.functions import kernel_members, options_for
from plyground.jit.recursion import call_itself, own_signature

WORD = ir.IntType(64)

# A type holds only its class's name, so the cache never has to import a user's module.
_members: dict[str, dict[str, Any]] = {}
_classes: dict[str, type] = {}


class Struct(types.Type):  # type: ignore[misc]
    """`fields` maps each attribute to its Numba type and the index of its first word."""

    def __init__(self, cls: type, fields: dict[str, tuple[Any, int]]) -> None:
        self.fields = fields
        super().__init__(f"{cls.__name__}_{digest(class_fingerprint(cls), str(fields))}")
        if self.name not in _members:
            _members[self.name] = kernel_members(cls)
            _classes[self.name] = cls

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
    if isinstance(value, Fixed):
        return types.IntegerLiteral(int(value)), []
    if isinstance(value, bool | np.bool_):
        return types.boolean, [int(value)]
    if isinstance(value, int | np.integer):
        return (types.int64, [int(value)]) if -(2**63) <= value < 2**63 else None
    if isinstance(value, float | np.floating):
        return types.float64, [int(np.float64(value).view(np.int64))]
    if isinstance(value, np.ndarray) and value.flags.c_contiguous and not value.dtype.hasobject:
        array = types.Array(numba.from_dtype(value.dtype), value.ndim, "C")
        return array, [value.ctypes.data, *value.shape]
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
    word = next_word()
    if isinstance(kind, Struct):
        return builder.inttoptr(word, WORD.as_pointer())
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
def callee(function: Callable[..., Any]) -> Any:
    """The dispatcher through which compiled code calls a method."""
    return numba.njit(**options_for(function))(function)


def _signature(context: Any, function: Any, args: Any, kwargs: Any) -> Any:
    # Without `unliteral`, every constant argument would compile a copy of the method.
    args = tuple(types.unliteral(arg) for arg in args)
    if recursive := own_signature(context, function, args):
        return recursive
    return types.Dispatcher(callee(function)).get_call_type(context, args, kwargs)


def _call(context: Any, builder: Any, function: Any, signature: Any, args: Any) -> Any:
    if signature.args not in callee(function).overloads:  # It is still being compiled.
        return call_itself(context, builder, signature, args)
    call = context.get_function(types.Dispatcher(callee(function)), signature)
    result = call(builder, args)
    context.add_linking_libs(getattr(call, "libs", ()))
    return result


@functools.cache
def _method_type(struct: Struct, name: str) -> Any:
    function = _members[struct.name][name]

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        key = (struct, name)

        def generic(self, args: Any, kwargs: Any) -> Any:
            return _signature(self.context, function, (struct, *args), kwargs).as_method()

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(context, builder, function, signature, args)

    lower_builtin((struct, name), struct, types.VarArg(types.Any))(lower)
    return types.BoundFunction(Template, struct)


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = Struct

    def generic_resolve(self, struct: Struct, name: str) -> Any:
        if name in struct.fields:
            return types.unliteral(struct.fields[name][0])
        member = _members[struct.name].get(name)
        if isinstance(member, property):
            return _signature(self.context, member.fget, (struct,), {}).return_type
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
        signature = _signature(context.typing_context, member.fget, (struct,), {})
        return _call(context, builder, member.fget, signature, [pointer])
    kind = numba.typeof(member)
    constant = context.get_constant_generic(builder, kind, member)
    return imputils.impl_ret_borrowed(context, builder, kind, constant)


lower_getattr_generic(Struct)(_lower_attribute)
