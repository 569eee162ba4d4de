"""Moving states in and out of arrays, and cache hints."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from plyground.jit.fallbacks import narrowed, with_fallback
from plyground.jit.structs import WORD, pack
from plyground.jit.tuples.packed import Packed, PackedState, StateLayout, is_plain
from plyground.jit.tuples.tables import word_count


def example_of(state: Any) -> Any:
    """A game's start, as a compiled object must keep it for `load_row` and `store_row`."""
    return (
        state
        if isinstance(state, PackedState) or is_plain(state)
        else StateLayout(state).pack(state)
    )


def state_type(example: Any) -> Any:
    """The Numba type in which kernels hold states like this one."""
    packed = pack(narrowed(example_of(example)))
    assert packed is not None
    return _words_type(packed[0])


def state_key(state: Any) -> Any:
    """What to hash and compare in a state's place, since it may hold arrays."""
    try:
        hash(state)
    except TypeError:
        if isinstance(state, np.ndarray):
            return state.shape, *state.ravel().tolist()
        if isinstance(state, tuple):
            return tuple(map(state_key, state))
        # Not `dataclasses.fields`, whose code would leave the callers' classes with no digest.
        if fields := getattr(state, "__dataclass_fields__", None):
            compared = (name for name, field in fields.items() if field.compare)
            return type(state), *(state_key(getattr(state, name, None)) for name in compared)
    return state


def _word_pointers(context: Any, builder: Any, array: Any, args: Any, kind: Any) -> list[Any]:
    data = context.make_array(array)(context, builder, args[0]).data
    row = builder.gep(data, [builder.mul(args[1], WORD(word_count(kind)))])
    return [builder.gep(row, [WORD(index)]) for index in range(word_count(kind))]


def _words_type(state: Any) -> Any:
    if isinstance(state, Packed):
        return state
    is_tuple = isinstance(state, types.BaseTuple)
    return types.Tuple(list(map(_words_type, state))) if is_tuple else types.int64


def _taken_apart(builder: Any, kind: Any, value: Any) -> list[Any]:
    if kind == types.int64:
        return [value]
    if isinstance(kind, Packed):
        return list(cgutils.unpack_tuple(builder, value))
    parts = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
    return [word for part in parts for word in _taken_apart(builder, *part)]


def _put_together(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if kind == types.int64:
        return next(words)
    if isinstance(kind, Packed):
        return cgutils.pack_array(builder, list(words))
    parts = [_put_together(context, builder, part, words) for part in kind]
    return context.make_tuple(builder, kind, parts)


def _load_row(typing_context: Any, array: Any, row: Any, example: Any) -> Any:
    kind = _words_type(example)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = map(builder.load, _word_pointers(context, builder, array, args, kind))
        return _put_together(context, builder, kind, words)

    return kind(array, types.int64, kind), emit


def _store_row(typing_context: Any, array: Any, row: Any, state: Any, example: Any) -> Any:
    kind = _words_type(example)  # A state of another length is an error, not an overrun.

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _word_pointers(context, builder, array, args, kind)
        for word, pointer in zip(_taken_apart(builder, kind, args[2]), pointers, strict=True):
            builder.store(word, pointer)

    return types.void(array, types.int64, kind, kind), emit


def _as_words(typing_context: Any, state: Any) -> Any:
    kind = _words_type(state)
    result = types.UniTuple(types.int64, word_count(kind))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(builder, result, _taken_apart(builder, kind, args[0]))

    return result(kind), emit


def _with_item(typing_context: Any, items: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, args[1], WORD(len(items)))
        copy = cgutils.alloca_once_value(builder, args[0])
        builder.store(args[2], builder.gep(copy, [WORD(0), args[1]], inbounds=True))
        return builder.load(copy)

    return items(items, types.int64, items.dtype), emit


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = args[0]
        if isinstance(array, types.Array):
            data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        int32 = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, int32(0), int32(3), int32(1)])

    return types.void(array, types.int64), emit


def _tail(typing_context: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])

    return types.CPointer(array.dtype)(array, types.int64), emit


def _flat(state: Any) -> tuple[int, ...]:
    if isinstance(example := example_of(state), PackedState):
        return tuple(example.words())
    return _flat_ints(narrowed(state))


def _flat_ints(state: Any) -> tuple[int, ...]:
    return sum(map(_flat_ints, state), ()) if isinstance(state, tuple) else (state,)


def _shaped(example: Any, words: Iterator[int]) -> Any:
    if not isinstance(example, tuple):
        return next(words)
    return tuple(_shaped(part, words) for part in example)


def _row(array: Any, row: int, example: Any) -> Any:
    """In Python, a view of the words that `_word_pointers` points to."""
    count = len(_flat(example))
    return array.reshape(-1)[row * count :][:count]


def _read_row(array: Any, row: int, example: Any) -> Any:
    if isinstance(example := example_of(example), PackedState):
        return example.layout.unpack(_row(array, row, example).tobytes())
    return _shaped(example, iter(_row(array, row, example).tolist()))


def _write_row(array: Any, row: int, state: Any, example: Any) -> None:
    if isinstance(example := example_of(example), PackedState):
        state = example.layout.pack(state)
    _row(array, row, example)[...] = _flat(state)


#: `tail(array, start)`: `array[start:]` as a bare pointer, which is cheaper to make and to index.
tail: Callable[[Any, int], Any] = with_fallback(_tail, lambda array, start: array[start:])
#: `load_row(array, row, example)`: that row of an int64 array, as a state like `example`.
load_row: Callable[[Any, int, Any], Any] = with_fallback(_load_row, _read_row, narrow=False)
#: `store_row(array, row, state, example)`: the reverse.
store_row: Callable[[Any, int, Any, Any], None] = with_fallback(
    _store_row, _write_row, narrow=False
)
#: A state as a flat tuple, even if it is one int.
as_words: Callable[[Any], tuple[int, ...]] = with_fallback(_as_words, _flat, narrow=False)
#: `prefetch(array, index)`: start loading that element into the processor's cache.
prefetch: Callable[[Any, int], None] = with_fallback(_prefetch, lambda array, index: None)
#: `with_item(items, index, value)`: a copy of a tuple with one item replaced.
with_item: Callable[[tuple[int, ...], int, int], tuple[int, ...]] = with_fallback(
    _with_item, lambda items, index, value: (*items[:index], value, *items[index + 1 :])
)
