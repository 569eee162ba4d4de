"""Kernels that call Python functions, and hold Python objects in their variables.

A kernel counts no references. Each object that a call returns is added to a list, which keeps it
alive until the kernel returns to Python, or until the recursive call that met it is over.
"""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.extending import NativeValue, models, register_model, unbox

from plyground.jit.pointers import Pointer, PointerModel, PointerType

_VERSION = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
_HELD = ContextVar[list[object]]("held")
# Machine code from the disk cache finds it by name.
binding.add_symbol("plyground_held", id(_HELD))


class _ObjectType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(f"python_object_{_VERSION}")


#: The type of any Python object. A kernel can only pass it on.
OBJECT = _ObjectType()
register_model(_ObjectType)(models.OpaqueModel)


class _AsObject:
    """An argument that a kernel takes as it is, even if it is a number or a tuple."""

    _numba_type_ = OBJECT

    def __init__(self, value: object) -> None:
        self.value = value


class _PythonCallType(PointerType):
    def emit(self, context: Any, builder: Any, signature: Any, words: Any, args: Any) -> Any:
        python = context.get_python_api(builder)
        boxed = [_boxed(python, *pair) for pair in zip(self.parameters, args, strict=True)]
        returned = python.call_function_objargs(builder.inttoptr(words[0], python.pyobj), boxed)
        for argument in boxed:
            python.decref(argument)
        return _unboxed(python, self.result, _hold(python, returned))


register_model(_PythonCallType)(PointerModel)


class PythonCall(functools.partial[Any], Pointer):
    """A Python function for a kernel to call. Its types are numbers, OBJECT and tuples of them."""

    is_python = True

    def typed(self, result: Any, *parameters: Any) -> "PythonCall":
        self.kind = _PythonCallType(result, parameters, _VERSION)
        return self

    @property
    def words(self) -> tuple[int, int]:  # type: ignore[override]
        return id(self), 0


def holding_objects(kernel: Callable[..., Any], objects: Sequence[bool], *arguments: Any) -> Any:
    """Call a kernel that calls Python. `objects` says which arguments it takes as OBJECT."""
    pairs = zip(arguments, objects, strict=True)
    token = _HELD.set([])
    try:
        return kernel(*[_AsObject(one) if is_object else one for one, is_object in pairs])
    finally:
        _HELD.reset(token)


@contextlib.contextmanager
def objects_released(context: Any, builder: Any, signature: Any) -> Iterator[None]:
    """Around the code of a call: let go of the objects that it met, unless it returns one."""
    if OBJECT not in signature.args or OBJECT.name in signature.return_type.name:
        yield
        return
    python = context.get_python_api(builder)
    held = _held(python)
    first = python.list_size(held)
    yield
    python.list_setslice(held, first, python.list_size(held), None)


def _held(python: Any) -> Any:
    builder, place = python.builder, cgutils.alloca_once(python.builder, python.pyobj)
    kind = ir.FunctionType(cgutils.int32_t, [python.pyobj, python.pyobj, place.type])
    variable = python.context.get_c_value(builder, python.pyobj.pointee, "plyground_held")
    get = cgutils.get_or_insert_function(builder.module, kind, "PyContextVar_Get")
    builder.call(get, [variable, python.get_null_object(), place])
    python.decref(held := builder.load(place))  # The variable still has it.
    return held


def _hold(python: Any, new: Any) -> Any:
    """Take over a new reference, which is null after an exception."""
    _raise_if(python, cgutils.is_null(python.builder, new))
    python.list_append(_held(python), new)
    python.decref(new)
    return new


def _raise_if(python: Any, has_failed: Any) -> None:
    with cgutils.if_unlikely(python.builder, has_failed):
        python.context.call_conv.return_exc(python.builder)


def _boxed(python: Any, kind: Any, value: Any) -> Any:
    if kind != OBJECT:
        return python.from_native_value(kind, value)
    python.incref(value)
    return value


def _unboxed(python: Any, kind: Any, value: Any) -> Any:
    context, builder = python.context, python.builder
    if kind == types.none:
        return context.get_dummy_value()
    if kind == OBJECT:
        return value
    if not isinstance(kind, types.BaseTuple):
        native = python.to_native_value(kind, value)
        _raise_if(python, native.is_error)
        return native.value
    items = _hold(python, python.sequence_tuple(value))
    size = python.tuple_size(items)
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", size, size.type(len(kind)))):
        complaint = f"A method of the game must return {len(kind)} values. Run check_game."
        context.call_conv.return_user_exc(builder, ValueError, (complaint,))
    parts = [_unboxed(python, part, python.tuple_getitem(items, i)) for i, part in enumerate(kind)]
    return context.make_tuple(builder, kind, parts)


def _unbox_argument(kind: _ObjectType, argument: Any, context: Any) -> Any:
    value = context.pyapi.object_getattr_string(argument, "value")
    context.pyapi.decref(value)  # The argument still has it.
    return NativeValue(value)


unbox(_ObjectType)(_unbox_argument)
