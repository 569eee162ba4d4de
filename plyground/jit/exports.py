"""Compiling an object's methods as one module, for kernels to call by address.

Numba copies a callee into each caller, so an edit of the callee compiles them all again. A kernel
that holds an `Export` is typed by its signature alone, and comes from the disk cache.
"""

import functools
import math
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import intrinsic, register_model
from numba.np.arrayobj import populate_array

from plyground.jit.entries import cached_entry
from plyground.jit.fingerprint import digest
from plyground.jit.functions import callee
from plyground.jit.objects import Compiled, layout_of
from plyground.jit.pointers import BUFFER, Pointer, PointerModel, PointerType
from plyground.jit.structs import WORD, Struct

_VERSION = digest(Path(__file__).read_bytes())[:8]


class Out(NamedTuple):
    """As a parameter: an array for the method to fill. Any of at least its size may be passed."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


#: The Numba type of a method's result, and then those of its parameters.
Signature = tuple[Any, ...]


class _ExportType(PointerType):
    def emit(self, context: Any, builder: Any, signature: Any, words: Any, args: Any) -> Any:
        code, owner = words
        values = [owner]
        for given, wanted, value in zip(signature.args[1:], self.parameters, args, strict=True):
            if wanted == BUFFER:
                array = context.make_array(given)(context, builder, value)
                parts = (
                    builder.ptrtoint(array.data, WORD),
                    builder.mul(array.nitems, array.itemsize),
                )
                value = cgutils.pack_array(builder, parts)
            values.append(value)
        convention, kinds = context.call_conv, self.passed()
        function = builder.inttoptr(
            code, convention.get_function_type(self.result, kinds).as_pointer()
        )
        status, result = convention.call_function(builder, function, self.result, kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    def passed(self) -> list[Any]:
        """The object's address, and the arguments. A buffer goes as an address and a size."""
        span = types.UniTuple(types.int64, 2)
        return [types.int64, *(span if kind == BUFFER else kind for kind in self.parameters)]


register_model(_ExportType)(PointerModel)


def _type_of(signature: Signature) -> _ExportType:
    result, *parameters = (BUFFER if isinstance(kind, Out) else kind for kind in signature)
    return _ExportType(result, tuple(parameters), _VERSION)


class Export(Pointer):
    """One method of a compiled object. From Python it is that method."""

    def __init__(self, owner: Compiled, name: str, signature: Signature, code: int) -> None:
        layout = layout_of(owner)
        assert layout
        self.owner, self.name, self.signature = owner, name, signature
        self.kind, self.words = _type_of(signature), (code, layout.address)
        self.synchronizers = layout.synchronizers

    def __call__(self, *arguments: Any) -> Any:
        return getattr(self.owner, self.name)(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return export, (self.owner, self.name, self.signature)


def absent(signature: Signature) -> Pointer:
    """A pointer of an export's type that leads nowhere. It must never be called."""
    pointer = Pointer()
    pointer.kind, pointer.words = _type_of(signature), (0, 0)
    return pointer


def export(owner: Compiled, name: str, signature: Signature) -> Export:
    return export_all(owner, {name: signature})[name]


def export_all(owner: Compiled, signatures: Mapping[str, Signature]) -> dict[str, Export]:
    layout = layout_of(owner)
    assert layout
    codes = _compiled(layout.struct, tuple(signatures.items()))()
    return {
        name: Export(owner, name, signature, code)
        for (name, signature), code in zip(signatures.items(), codes, strict=True)
    }


def _list_addresses() -> Any:
    return addresses()  # type: ignore[name-defined]  # noqa: F821


@functools.cache
def _compiled(struct: Struct, methods: tuple[tuple[str, Signature], ...]) -> Any:
    """An entry point that returns each method's address."""

    def addresses(typing_context: Any) -> Any:
        found = [_resolve(typing_context, struct, *method) for method in methods]

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            functions = [_define(context, builder.module, struct, *parts) for parts in found]
            return cgutils.pack_array(builder, [builder.ptrtoint(f, WORD) for f in functions])

        return types.UniTuple(types.int64, len(methods))(), emit

    scope = {"__name__": __name__, "addresses": intrinsic(addresses)}
    name = f"{struct.name}-exports-{digest(_VERSION, methods)[:12]}"
    return cached_entry(FunctionType(_list_addresses.__code__, scope), name, struct)


def _resolve(context: Any, struct: Struct, name: str, signature: Signature) -> tuple[Any, ...]:
    """Compile a method. Returns it, the signature that it has, and the one that callers use."""
    result, *parameters = signature
    kinds = [
        types.Array(numba.from_dtype(kind.dtype), len(kind.shape), "C")
        if isinstance(kind, Out)
        else kind
        for kind in parameters
    ]
    method = callee(struct.member(name))
    own = method.resolve(context, (struct, *kinds), {})
    if result != types.none and context.can_convert(own.return_type, result) is None:
        raise errors.TypingError(f"{name} returns {own.return_type}, and must return {result}.")
    return method, own, signature


def _define(
    context: Any, module: Any, struct: Struct, method: Any, own: Any, signature: Signature
) -> Any:
    """Emit the function that callers reach, which passes its arguments on to the method."""
    convention, kind = context.call_conv, _type_of(signature)
    function = cgutils.get_or_insert_function(
        module,
        convention.get_function_type(kind.result, kind.passed()),
        module.get_unique_name("f"),
    )
    function.linkage = "internal"
    builder = ir.IRBuilder(function.append_basic_block())
    owner, *given = convention.decode_arguments(builder, kind.passed(), function)
    values = [builder.inttoptr(owner, WORD.as_pointer())]
    for value, wanted, taken in zip(given, signature[1:], own.args[1:], strict=True):
        is_out = isinstance(wanted, Out)
        values.append(_array(context, builder, taken, wanted, value) if is_out else value)
    returned = method.emit(context, builder, own, values)
    result = context.get_dummy_value()
    if kind.result != types.none:
        result = context.cast(builder, returned, own.return_type, kind.result)
    context.nrt.decref(builder, own.return_type, returned)
    convention.return_value(builder, context.get_return_value(builder, kind.result, result))
    return function


def _array(context: Any, builder: Any, kind: Any, out: Out, span: Any) -> Any:
    address, size = cgutils.unpack_tuple(builder, span, 2)
    item = out.dtype.itemsize
    with cgutils.if_unlikely(
        builder, builder.icmp_signed("<", size, WORD(item * math.prod(out.shape)))
    ):
        context.call_conv.return_user_exc(builder, IndexError, ("The array is too small.",))
    array = context.make_array(kind)(context, builder)
    strides = [WORD(item * math.prod(out.shape[axis + 1 :])) for axis in range(len(out.shape))]
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, list(map(WORD, out.shape)), strides, WORD(item), meminfo=None)
    return array._getvalue()
