"""Portable vectors: one number for each lane, with one instruction for all of them.

They take `+ - * & | ^ ~ << >>` and comparisons, which give masks. Both sides have the same type,
or one is a plain number, which is cast to it. Integers wrap, and a shift must be narrower than its
type. A count of lanes is a constant power of two, and may exceed the processor's. Arrays are
contiguous, indexed flat, and not checked. From Python, a vector is a NumPy array with these rules.

All of it is in this file, which the digest of every intrinsic here covers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import get_host_cpu_features
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_cast, models, register_model

from plyground.jit.fallbacks import with_fallback

#: For annotations.
Vector = Any

_CHOSEN = numba.config.CPU_FEATURES
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
#: The bytes in one register. No result may depend on it: it differs between machines.
LANES = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        self.is_signed = getattr(dtype, "signed", False)
        super().__init__(f"{dtype}x{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        item = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(item, kind.lanes))


class _PythonVector(np.ndarray[Any, Any]):
    """Casts plain numbers to its own type, and is never changed in place."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)
        cast = [np.asarray(one).astype(self.dtype) for one in inputs]
        result = getattr(ufunc, method)(*cast, **options)
        return _vector(result) if method == "__call__" else result


def _vector(values: Any, dtype: Any = None) -> Vector:
    return np.array(values).astype(values.dtype if dtype is None else dtype).view(_PythonVector)


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    indices = list(order)
    return builder.shuffle_vector(
        first, second, ir.VectorType(cgutils.int32_t, len(indices))(indices)
    )


@lower_cast(types.Number, _VectorType)  # type: ignore[untyped-decorator]
@lower_cast(types.Boolean, _VectorType)  # type: ignore[untyped-decorator]
def _broadcast(context: Any, builder: Any, source: Any, kind: _VectorType, number: Any) -> Any:
    item = context.cast(builder, number, source, kind.dtype)
    first = builder.insert_element(context.get_value_type(kind)(None), item, cgutils.int32_t(0))
    return _shuffle(builder, first, first, [0] * kind.lanes)


def _common(*args: Any) -> Any:
    """The one vector type among these vectors and numbers, or None."""
    kinds = {arg for arg in args if not isinstance(arg, types.Number | types.Boolean)}
    return next(iter(kinds)) if [type(kind) for kind in kinds] == [_VectorType] else None


def _mask_of(kind: _VectorType) -> _VectorType:
    return _VectorType(types.boolean, kind.lanes)


# Operators.


def _compare(builder: Any, kind: _VectorType, symbol: str, *args: Any) -> Any:
    if kind.is_float:
        return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, *args)
    return (builder.icmp_signed if kind.is_signed else builder.icmp_unsigned)(symbol, *args)


def _define_operator(name: str, how: str) -> None:
    """`how` is a symbol of comparison, or the instruction for unsigned integers."""
    compares, arity = how[0] in "<>=!", 1 if name == "invert" else 2

    class Template(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, kwargs: Any) -> Any:
            kind = _common(*args)
            return kind and (_mask_of(kind) if compares else kind)(*[kind] * arity)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.args[0]
        if compares:
            return _compare(builder, kind, how, *args)
        instruction = "ashr" if how == "lshr" and kind.is_signed else "f" * kind.is_float + how
        return getattr(builder, instruction)(*args)

    for function in filter(None, (vars(operator).get(f"__{i}{name}__") for i in ("", "i"))):
        templates.infer_global(function)(Template)
        lower_builtin(function, *[_VectorType] * arity)(emit)


_OPERATORS = {"add": "add", "sub": "sub", "mul": "mul", "lshift": "shl", "rshift": "lshr"}
_OPERATORS |= {"and": "and_", "or": "or_", "xor": "xor", "invert": "not_"}
_OPERATORS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
for _name, _how in _OPERATORS.items():
    _define_operator(_name, _how)


# Memory.


def _address(context: Any, builder: Any, array: Any, value: Any) -> Any:
    """Of the first item of an array, or of what `memory.tail` gives."""
    if isinstance(array, types.CPointer):
        return value
    if array.layout != "C":
        raise numba.TypingError("Vectors need a contiguous array.")
    return context.make_array(array)(context, builder, value).data


def _pointer(builder: Any, data: Any, start: Any, item: Any, lanes: int) -> Any:
    return builder.bitcast(builder.gep(data, [start]), ir.VectorType(item, lanes).as_pointer())


def _load(typing_context: Any, array: Any, start: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None  # Numba asks again, with constants as literals.
    kind = _VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data, item = _address(context, builder, array, args[0]), context.get_data_type(kind.dtype)
        loaded = builder.load(_pointer(builder, data, args[1], item, kind.lanes), align=1)
        is_mask = kind.dtype == types.boolean
        return builder.icmp_unsigned("!=", loaded, loaded.type(None)) if is_mask else loaded

    return kind(array, types.int64, lanes), emit


def _store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    kind = _VectorType(array.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data, item = _address(context, builder, array, args[0]), context.get_data_type(kind.dtype)
        stored = _VectorType(types.uint8, kind.lanes) if kind.dtype == types.boolean else kind
        value = _converted(context, builder, args[2], vector, stored)
        builder.store(value, _pointer(builder, data, args[1], item, kind.lanes), align=1)

    return types.void(array, types.int64, vector), emit


def _python_store(array: Any, start: int, vector: Vector) -> None:
    array.reshape(-1)[start : start + len(vector)] = vector


def _scratch(typing_context: Any, vector: Any, count: Any) -> Any:
    if not isinstance(count, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(args[0].type, count.literal_value))
        first = builder.bitcast(room, args[0].type.as_pointer())
        for index in range(count.literal_value):
            builder.store(args[0], builder.gep(first, [cgutils.intp_t(index)]))
        return first

    return types.CPointer(vector)(vector, count), emit


def _transposed(builder: Any, vectors: list[Any]) -> list[Any]:
    """Sixteen vectors, with each square of 16 by 16 bytes transposed: four rounds of unpacking."""
    low = [16 * (at // 16) + at % 16 // 2 + LANES * (at % 2) for at in range(LANES)]
    for _ in range(4):
        pairs = zip(vectors[:8], vectors[8:], strict=True)
        vectors = [
            _shuffle(builder, *pair, [at + half for at in low]) for pair in pairs for half in (0, 8)
        ]
    return vectors


def _store_apart(builder: Any, columns: list[Any], rows: list[Any]) -> None:
    vectors = _transposed(builder, columns)
    for index, row in enumerate(rows):
        vector, first = vectors[index % 16], index - index % 16
        builder.store(_shuffle(builder, vector, vector, range(first, first + 16)), row, 1)


def _store_touching(builder: Any, columns: list[Any], rows: list[Any]) -> None:
    """In whole vectors, by first dealing the lanes out so that neighbours end up together."""
    each = LANES // 16
    order = [each * (at % 16) + at // 16 for at in range(LANES)]
    vectors = _transposed(builder, [_shuffle(builder, one, one, order) for one in columns])
    for vector, row in zip(vectors, rows[::each], strict=True):
        builder.store(vector, builder.bitcast(row, vector.type.as_pointer()), 1)


def _columns(loads: bool) -> Any:
    def define(typing_context: Any, array: Any, start: Any, stride: Any, room: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            byte, word = cgutils.int8_t, cgutils.intp_t
            data = builder.bitcast(_address(context, builder, array, args[0]), byte.as_pointer())
            starts = [builder.add(args[1], builder.mul(args[2], word(row))) for row in range(LANES)]
            rows = [_pointer(builder, data, first, byte, 16) for first in starts]
            places = [builder.gep(args[3], [builder.add(args[4], word(n))]) for n in range(16)]
            if loads:
                vectors = [builder.load(row, align=1) for row in rows]
                while len(vectors) > 16:  # Row 16 + n goes beside row n.
                    width = 2 * vectors[0].type.count
                    firsts = [n for n in range(len(vectors)) if n % 32 < 16]
                    vectors = [
                        _shuffle(builder, vectors[n], vectors[n + 16], range(width)) for n in firsts
                    ]
                for place, column in zip(places, _transposed(builder, vectors), strict=True):
                    builder.store(column, place)
                return
            vectors = [builder.load(place) for place in places]
            are_touching = builder.icmp_signed("==", args[2], word(16))
            with builder.if_else(are_touching) as (touching, apart):
                with touching:
                    _store_touching(builder, vectors, rows)
                with apart:
                    _store_apart(builder, vectors, rows)

        if room != types.CPointer(_VectorType(types.uint8, LANES)):
            return None
        return types.void(array, types.int64, types.int64, room, types.int64), emit

    def fallback(array: Any, start: int, stride: int, room: list[Vector], at: int) -> None:
        data = array.reshape(-1).view(np.uint8)
        places = start + stride * np.arange(LANES) + np.arange(16)[:, None]
        if loads:
            room[at : at + 16] = map(_vector, data[places])
        else:
            data[places] = room[at : at + 16]

    return with_fallback(define, fallback)


# Everything else.


def _splat(typing_context: Any, number: Any, like: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    kind = _VectorType(like.dtype, lanes.literal_value)
    return kind(kind, like, lanes), lambda context, builder, signature, args: args[0]


def _tile(typing_context: Any, vector: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    order = [lane % vector.lanes for lane in range(lanes.literal_value)]
    signature = _VectorType(vector.dtype, len(order))(vector, lanes)
    return signature, lambda _, builder, __, args: _shuffle(builder, args[0], args[0], order)


def _from_items(typing_context: Any, numbers: Any) -> Any:
    kind = _VectorType(types.unliteral(numbers[0]), len(numbers))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(kind)(None)
        for lane, number in enumerate(cgutils.unpack_tuple(builder, args[0])):
            vector = builder.insert_element(vector, number, cgutils.int32_t(lane))
        return vector

    return kind(types.UniTuple(kind.dtype, kind.lanes)), emit


def _items(typing_context: Any, vector: Any) -> Any:
    kind = types.UniTuple(vector.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = map(cgutils.int32_t, range(vector.lanes))
        return context.make_tuple(builder, kind, [builder.extract_element(*args, n) for n in lanes])

    return kind(vector), emit


def _select(typing_context: Any, mask: Any, chosen: Any, other: Any) -> Any:
    kind = _common(chosen, other)
    signature = kind and mask == _mask_of(kind) and kind(mask, kind, kind)
    return (signature, lambda _, builder, __, args: builder.select(*args)) if signature else None


def _python_select(mask: Vector, chosen: Any, other: Any) -> Vector:
    dtype = (chosen if isinstance(chosen, _PythonVector) else other).dtype
    return _vector(np.where(mask, _vector(chosen, dtype), _vector(other, dtype)))


def _extreme(symbol: str, fallback: Any) -> Any:
    def define(typing_context: Any, first: Any, second: Any) -> Any:
        kind = _common(first, second)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(_compare(builder, kind, symbol, *args), *args)

        return kind and (kind(kind, kind), emit)

    return with_fallback(
        define, lambda first, second: _python_select(fallback(first, second), first, second)
    )


def _converted(context: Any, builder: Any, value: Any, old: _VectorType, new: _VectorType) -> Any:
    before, after = (getattr(kind.dtype, "bitwidth", 1) for kind in (old, new))
    if old.is_float and new.is_float:
        instruction = "fpext" if before < after else "fptrunc"
    elif old.is_float:
        instruction = "fptosi" if new.is_signed else "fptoui"
    elif new.is_float:
        instruction = "sitofp" if old.is_signed else "uitofp"
    else:
        instruction = "trunc" if before > after else "sext" if old.is_signed else "zext"
    return getattr(builder, instruction)(value, context.get_value_type(new))


def _convert(typing_context: Any, vector: Any, like: Any) -> Any:
    kind = _VectorType(like.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _converted(context, builder, args[0], vector, kind)

    return kind(vector, like), emit


def _reinterpret(typing_context: Any, vector: Any, like: Any) -> Any:
    kind = _VectorType(like.dtype, vector.lanes * vector.dtype.bitwidth // like.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(kind))

    return kind(vector, like), emit


def _dtype(like: Any) -> Any:
    return like.dtype if isinstance(like, np.ndarray) else like


def _multiply_add(typing_context: Any, first: Any, second: Any, addend: Any) -> Any:
    kind = _common(first, second, addend)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.fmuladd.v{kind.lanes}f{kind.dtype.bitwidth}"
        function = ir.FunctionType(args[0].type, [args[0].type] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, function, name), args)

    return (kind(kind, kind, kind), emit) if kind and kind.is_float else None


def _multiply_pairs(typing_context: Any, vector: Any, pair: Any) -> Any:
    kind, wide = _VectorType(types.int32, vector.lanes // 2), _VectorType(types.int32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = builder.bitcast(args[1], args[0].type)
        products = builder.mul(
            *(_converted(context, builder, one, vector, wide) for one in (args[0], pairs))
        )
        halves = (range(first, vector.lanes, 2) for first in (0, 1))
        return builder.add(*(_shuffle(builder, products, products, half) for half in halves))

    return (kind(vector, kind), emit) if vector.dtype == types.int16 else None


def _python_multiply_pairs(vector: Vector, pair: int) -> Vector:
    products = np.asarray(vector, np.int32).reshape(-1, 2) * np.array([pair], np.int32).view(
        np.int16
    )
    return _vector(products.sum(1), np.int32)


def _folding(combine: Callable[..., Any], fallback: Callable[[Any, Any], Vector]) -> Any:
    """Combines the two halves until one lane is left."""

    def define(typing_context: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            left = args[0]
            while half := left.type.count // 2:
                halves = (_shuffle(builder, left, left, range(at, at + half)) for at in (0, half))
                left = combine(builder, vector, *halves)
            return builder.extract_element(left, cgutils.int32_t(0))

        return vector.dtype(vector), emit

    def in_python(vector: Vector) -> Any:
        while half := len(vector) // 2:
            vector = fallback(vector[:half], vector[half:])
        return vector[0]

    return with_fallback(define, in_python)


def _mask_bits(typing_context: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), cgutils.intp_t)

    return (types.int64(mask), emit) if mask == _mask_of(mask) and mask.lanes <= 64 else None


#: `load(array, start, lanes)`: that many items. An array of bools gives a mask.
load: Callable[[Any, int, int], Vector] = with_fallback(
    _load, lambda array, start, lanes: _vector(array.reshape(-1)[start : start + lanes])
)
#: `store(array, start, vector)`: the reverse, converting to the array's type. Bools take a mask.
store: Callable[[Any, int, Vector], None] = with_fallback(_store, _python_store)
#: `scratch(vector, count)`: a list of copies on the stack, good until the caller returns.
scratch: Callable[[Vector, int], list[Vector]] = with_fallback(
    _scratch, lambda one, count: [one] * count
)
#: `load_columns(array, start, stride, vectors, at)`: read LANES rows of 16 bytes into 16 vectors
#: of a `scratch`, from `at` on, with a row in each lane. `start` and `stride` count bytes.
load_columns: Callable[[Any, int, int, list[Vector], int], None] = _columns(loads=True)
#: `store_columns(array, start, stride, vectors, at)`: the reverse.
store_columns: Callable[[Any, int, int, list[Vector], int], None] = _columns(loads=False)
#: `splat(number, like, lanes)`: a number in every lane, with a NumPy type or another vector's.
splat: Callable[[Any, Any, int], Vector] = with_fallback(
    _splat, lambda number, like, lanes: _vector([number] * lanes, _dtype(like))
)
#: `tile(vector, lanes)`: the vector repeated, or cut short, to this many lanes.
tile: Callable[[Vector, int], Vector] = with_fallback(
    _tile, lambda one, lanes: _vector(np.resize(one, lanes))
)
#: A tuple of numbers as a vector, and the reverse.
from_items: Callable[[tuple[Any, ...]], Vector] = with_fallback(
    _from_items, lambda numbers: _vector(np.array(numbers))
)
items: Callable[[Vector], tuple[Any, ...]] = with_fallback(_items, lambda one: tuple(one.tolist()))
#: `select(mask, chosen, other)`, lane by lane. One of the two may be a plain number.
select: Callable[[Vector, Any, Any], Vector] = with_fallback(_select, _python_select)
#: Lane by lane, and the second if either is NaN.
minimum: Callable[[Any, Any], Vector] = _extreme("<", operator.lt)
maximum: Callable[[Any, Any], Vector] = _extreme(">", operator.gt)
#: `convert(vector, like)`: as NumPy's `astype`, to a NumPy type or to another vector's.
convert: Callable[[Vector, Any], Vector] = with_fallback(
    _convert, lambda one, like: _vector(one, _dtype(like))
)
#: `reinterpret(vector, like)`: as NumPy's `view`, the same bytes in lanes of another type.
reinterpret: Callable[[Vector, Any], Vector] = with_fallback(
    _reinterpret, lambda vector, like: vector.view(_dtype(like))
)
#: `a * b + c` for floats, rounded once where the processor can.
multiply_add: Callable[[Any, Any, Any], Vector] = with_fallback(
    _multiply_add, lambda a, b, c: a * b + c
)
#: `multiply_pairs(vector, pair)`: each pair of int16s times the two in an int32, and added up.
multiply_pairs: Callable[[Vector, Any], Vector] = with_fallback(
    _multiply_pairs, _python_multiply_pairs
)
#: Of all the lanes. The order of the additions is the same on every processor.
sum_items: Callable[[Vector], Any] = _folding(
    lambda builder, kind, *halves: (builder.fadd if kind.is_float else builder.add)(*halves),
    operator.add,
)
largest_item: Callable[[Vector], Any] = _folding(
    lambda builder, kind, *halves: builder.select(_compare(builder, kind, ">", *halves), *halves),
    maximum,
)
#: A mask of up to 64 lanes as a word, with lane 0 in bit 0.
mask_bits: Callable[[Vector], int] = with_fallback(
    _mask_bits, lambda mask: sum(1 << lane for lane in np.flatnonzero(mask).tolist())
)
