"""A state with floats, named tuples or arrays in it, which our kernels hold as opaque words.

`StateLayout` packs and unpacks it in Python. `unpack` and the casts do so in compiled code, on
the way into a user's function and out of it.
"""

import itertools
import math
import operator
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    box,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

from plyground.jit.tuples.items import SHORT, Items, as_fixed, view
from plyground.jit.tuples.wide import (
    Wide,
    WideInt,
    convert,
    int128,
    is_int,
    joined,
    needs_wide,
    split,
)
from plyground.util.errors import PlygroundError, brief

_WORD = ir.IntType(64)
_OTHER_SHAPE = "An array in a state has another shape than in initial_state."
#: Kernels that hold no user's code must compile again too when this file changes.
_SOURCE = zlib.crc32(Path(__file__).read_bytes())


class _Array(NamedTuple):
    dtype: str
    shape: tuple[int, ...]


def _form(state: Any) -> Any:
    """The state with the name of a type for each number, and an `_Array` for each array."""
    if isinstance(state, tuple) and state and (type(state) is tuple or hasattr(state, "_make")):
        return tuple(map(_form, state))
    if isinstance(state, np.ndarray) and state.ndim and state.dtype.kind in "biuf":
        if state.dtype.name != "float16" and state.itemsize <= 8:
            return _Array(state.dtype.name, state.shape)
    elif _is_wide(state):
        return "int128"
    elif isinstance(state, float | np.floating):
        return "float64"
    elif isinstance(state, int | np.integer | np.bool_):
        return "uint64" if isinstance(state, np.uint64) else "int64"
    raise PlygroundError(f"A compiled game's state cannot hold {brief(state)}.")


def _size(form: Any) -> int:
    """In words."""
    if isinstance(form, _Array):
        return -(-math.prod(form.shape) * np.dtype(form.dtype).itemsize // 8)
    return 1 + (form == "int128") if isinstance(form, str) else sum(map(_size, form))


def _is_wide(number: Any) -> bool:
    return isinstance(number, WideInt) or needs_wide(number)


def widened(state: Any) -> Any:
    """The state with wide ints in place of its ints, but for those in a long tuple of cells."""
    if isinstance(state, tuple):
        is_cells = (
            type(state) is tuple and _size(_form(state)) > SHORT and len(set(_form(state))) == 1
        )
        return state if is_cells else getattr(state, "_make", tuple)(map(widened, state))
    return WideInt(state) if _form(state) == "int64" else state


def is_plain(state: Any) -> bool:
    """Whether a state is ints in plain tuples, which kernels hold as it is."""
    if type(state) is tuple:
        return all(map(is_plain, state))
    is_whole = isinstance(state, int | np.integer | np.bool_)
    return is_whole and not (isinstance(state, np.uint64) or _is_wide(state))


class Packed(types.Type):  # type: ignore[misc]
    """Its name tells nothing of a user's classes, so kernels for it outlive an edit of them."""

    def __init__(self, form: Any) -> None:
        self.form, self.size = form, _size(form)
        super().__init__(f"state_{self.size}_{zlib.crc32(repr(form).encode(), _SOURCE):08x}")


@register_model(Packed)
class _PackedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Packed) -> None:
        super().__init__(manager, kind, ir.ArrayType(_WORD, kind.size))


class StateLayout:
    """Where each part lies in the words of states like `example`. Equal states have equal words."""

    def __init__(self, example: Any) -> None:
        self.example = example
        self.kind = Packed(_form(example))

    def pack(self, state: Any) -> "PackedState":
        try:
            return PackedState(self, b"".join(_as_bytes(self.kind.form, state)))
        except (TypeError, ValueError, OverflowError, struct.error):
            raise PlygroundError(
                f"All states must have the same length and types, but {brief(state)} is not like "
                f"the start, {brief(self.example)}."
            ) from None

    def unpack(self, data: bytes) -> Any:
        return _from_bytes(self.kind.form, self.example, data, 0)[0]

    def open_type(self) -> Any:
        """Numba's own type for such a state."""
        return _open_type(self.kind.form, self.example)


@dataclass(frozen=True)
class PackedState:
    """A state on its way into a kernel."""

    layout: StateLayout
    data: bytes

    @property
    def _numba_type_(self) -> Packed:
        return self.layout.kind

    def words(self) -> list[int]:
        return memoryview(self.data).cast("q").tolist()


_FORMATS = {"int64": "q", "uint64": "Q", "float64": "d"}


def _as_bytes(form: Any, state: Any) -> Iterator[bytes]:
    if isinstance(form, _Array):
        array = np.asarray(state).astype(form.dtype)
        is_float = array.dtype.kind == "f"
        if array.shape != form.shape or not (is_float or (array == state).all()):
            raise ValueError(state)
        # Adding makes -0.0 the same as 0.0.
        yield (array + 0 if is_float else array).tobytes().ljust(8 * _size(form), b"\0")
    elif form == "int128":
        if not int128.minval <= (number := operator.index(state + 0)) <= int128.maxval:
            raise ValueError(state)
        yield struct.pack("qq", *WideInt(number).words())
    elif isinstance(form, str):
        yield struct.pack(_FORMATS[form], state + 0)
    else:
        for pair in zip(form, state, strict=True):
            yield from _as_bytes(*pair)


def _from_bytes(form: Any, example: Any, data: bytes, start: int) -> tuple[Any, int]:
    """The part that begins at this byte, and where it ends."""
    if isinstance(form, _Array):
        flat = np.frombuffer(data, form.dtype, example.size, start)
        return flat.reshape(form.shape).copy(), start + 8 * _size(form)
    if form == "int128":
        low, high = struct.unpack_from("Qq", data, start)
        return WideInt(high << 64 | low), start + 16
    if isinstance(form, str):
        (number,) = struct.unpack_from(_FORMATS[form], data, start)
        return np.uint64(number) if form == "uint64" else number, start + 8
    parts = []
    for pair in zip(form, example, strict=True):
        part, start = _from_bytes(*pair, data, start)
        parts.append(part)
    return getattr(example, "_make", tuple)(parts), start


def _number_type(form: str) -> Any:
    return int128 if form == "int128" else getattr(types, form)


def _open_type(form: Any, example: Any) -> Any:
    if isinstance(form, _Array):
        return types.Array(numba.from_dtype(np.dtype(form.dtype)), len(form.shape), "C")
    if isinstance(form, str):
        return _number_type(form)
    return types.BaseTuple.from_types(list(map(_open_type, form, example)), type(example))


def _parts(builder: Any, form: Any, words: Any) -> Iterator[tuple[Any, Any]]:
    """Each part's form, and the address of its first word."""
    starts = itertools.accumulate(map(_size, form), initial=0)
    return ((part, builder.gep(words, [_WORD(next(starts))])) for part in form)


def unpack(context: Any, builder: Any, kind: Any, form: Any, words: Any, owner: Any) -> Any:
    """Emit the state at `words`. Its arrays and long tuples point there, and borrow `owner`."""
    if isinstance(kind, Items):
        return view(context, builder, kind, words, _WORD(len(form)), owner)
    if isinstance(form, _Array):
        array, blank = context.make_array(kind)(context, builder), np.empty(form.shape, form.dtype)
        shape, strides = (list(map(_WORD, sizes)) for sizes in (blank.shape, blank.strides))
        data = builder.bitcast(words, array.data.type)
        populate_array(array, data, shape, strides, _WORD(blank.itemsize), meminfo=owner)
        return array._getvalue()
    if isinstance(form, str):
        return builder.load(builder.bitcast(words, context.get_value_type(kind).as_pointer()))
    parts = zip(kind, _parts(builder, form, words), strict=True)
    values = [unpack(context, builder, part, *place, owner) for part, place in parts]
    return context.make_tuple(builder, kind, values)


def fits(kind: Any, form: Any) -> bool:
    """Whether a value of this type can be packed in this form."""
    if isinstance(form, _Array):
        is_alike = isinstance(kind, types.Array) and kind.ndim == len(form.shape)
        return is_alike and fits(kind.dtype, form.dtype)
    if form == "bool":
        return isinstance(kind, types.Boolean)
    if isinstance(form, str):
        return is_int(kind) or (isinstance(kind, types.Float) and form.startswith("float"))
    if isinstance(kind, Items):
        return all(fits(kind.dtype, part) for part in set(form))
    is_alike = isinstance(kind, types.BaseTuple) and len(kind) == len(form)
    return is_alike and all(map(fits, kind, form))


def _write(context: Any, builder: Any, kind: Any, value: Any, form: Any, words: Any) -> None:
    if isinstance(form, _Array):
        _write_array(context, builder, kind, value, form, words)
    elif isinstance(form, str):
        _write_number(context, builder, kind, value, _number_type(form), words)
    else:
        if isinstance(kind, Items):
            fixed = types.UniTuple(kind.dtype, len(form))
            kind, value = fixed, as_fixed(context, builder, kind, fixed, value)
        values = cgutils.unpack_tuple(builder, value, len(form))
        for part, item, place in zip(kind, values, _parts(builder, form, words), strict=True):
            _write(context, builder, part, item, *place)


def _write_number(context: Any, builder: Any, kind: Any, value: Any, to: Any, address: Any) -> None:
    if isinstance(to, types.Float):
        number = builder.fadd(context.cast(builder, value, kind, to), context.get_constant(to, 0))
    elif to == types.boolean:
        number = value
    else:
        number = split(builder, convert(context, builder, joined(builder, value), kind, to))
    pointer = context.get_data_type(to).as_pointer()
    context.pack_value(builder, to, number, builder.bitcast(address, pointer))


def _write_array(context: Any, builder: Any, kind: Any, value: Any, form: Any, words: Any) -> None:
    array, shape = context.make_array(kind)(context, builder, value), list(map(_WORD, form.shape))
    for got, wanted in zip(cgutils.unpack_tuple(builder, array.shape), shape, strict=True):
        _refuse(context, builder, builder.icmp_signed("!=", got, wanted), _OTHER_SHAPE)
    dtype = numba.from_dtype(np.dtype(form.dtype))
    data = builder.bitcast(words, context.get_data_type(dtype).as_pointer())
    with cgutils.loop_nest(builder, shape, _WORD) as indices:
        source = cgutils.get_item_pointer(context, builder, kind, array, indices)
        target = cgutils.get_item_pointer2(context, builder, data, shape, None, "C", indices)
        item = context.unpack_value(builder, kind.dtype, source)
        _write_number(context, builder, kind.dtype, item, dtype, target)


def _refuse(context: Any, builder: Any, condition: Any, message: str) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, PlygroundError, (message,))


@lower_cast(types.BaseTuple, Packed)
@lower_cast(types.Array, Packed)
@lower_cast(types.Number, Packed)
@lower_cast(types.Boolean, Packed)
@lower_cast(Wide, Packed)
@lower_cast(Items, Packed)
def _pack(context: Any, builder: Any, kind: Any, packed: Packed, value: Any) -> Any:
    words = cgutils.alloca_once_value(builder, context.get_value_type(packed)(None))
    _write(context, builder, kind, value, packed.form, builder.bitcast(words, _WORD.as_pointer()))
    return builder.load(words)


@box(Packed)
def _as_python(kind: Packed, value: Any, boxer: Any) -> Any:
    """Bytes, since only the caller knows whose named tuples they stand for."""
    data = boxer.builder.bitcast(cgutils.alloca_once_value(boxer.builder, value), cgutils.voidptr_t)
    return boxer.pyapi.bytes_from_string_and_size(data, _WORD(8 * kind.size))


@unbox(Packed)
def _from_python(kind: Packed, state: Any, unboxer: Any) -> Any:
    data = unboxer.pyapi.object_getattr_string(state, "data")
    pointer = unboxer.context.get_value_type(kind).as_pointer()
    value = unboxer.builder.load(
        unboxer.builder.bitcast(unboxer.pyapi.bytes_as_string(data), pointer)
    )
    unboxer.pyapi.decref(data)
    return NativeValue(value)


def _compare_by(compare: Any, symbol: str) -> None:
    @templates.infer_global(compare)
    class Comparison(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, kwargs: Any) -> Any:
            is_ours = isinstance(args[0], Packed) and args[0] == args[1]
            return types.boolean(*args) if is_ours else None

    @lower_builtin(compare, Packed, Packed)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        differences = _WORD(0)
        for pair in zip(*(cgutils.unpack_tuple(builder, one) for one in args), strict=True):
            differences = builder.or_(differences, builder.xor(*pair))
        return builder.icmp_unsigned(symbol, differences, _WORD(0))


_compare_by(operator.eq, "==")
_compare_by(operator.ne, "!=")
