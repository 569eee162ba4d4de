"""Moving states, which are ints or tuples of ints, in and out of arrays, and cache hints."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from plyground.jit.structs import WORD
from plyground.jit.twins import twinned


def _word_pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    array, _, state = signature.args
    count = len(state) if isinstance(state, types.BaseTuple) else 1
    data = context.make_array(array)(context, builder, args[0]).data
    row = builder.gep(data, [builder.mul(args[1], WORD(count))])
    return [builder.gep(row, [WORD(index)]) for index in range(count)]


def _words_type(state: Any) -> Any:
    is_tuple = isinstance(state, types.BaseTuple)
    return types.UniTuple(types.int64, len(state)) if is_tuple else types.int64


def _load_row(typing_context: Any, array: Any, row: Any, example: Any) -> Any:
    kind = _words_type(example)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = [builder.load(word) for word in _word_pointers(context, builder, signature, args)]
        return words[0] if kind == types.int64 else context.make_tuple(builder, kind, words)

    return kind(array, types.int64, kind), emit


def _store_row(typing_context: Any, array: Any, row: Any, state: Any, example: Any) -> Any:
    kind = _words_type(example)  # A state of another length is a type error, not an overrun.

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        words = [args[2]] if kind == types.int64 else cgutils.unpack_tuple(builder, args[2])
        pointers = _word_pointers(context, builder, types.void(*signature.args[:3]), args)
        for word, pointer in zip(words, pointers, strict=True):
            builder.store(word, pointer)

    return types.void(array, types.int64, kind, kind), emit


def _as_words(typing_context: Any, state: Any) -> Any:
    kind = _words_type(state)
    result = types.UniTuple(types.int64, 1) if kind == types.int64 else kind

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(builder, result, args) if kind == types.int64 else args[0]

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


def _row(array: Any, row: int, example: Any) -> Any:
    """In Python, a view of the words that `_word_pointers` points to."""
    return array.reshape(-1)[row * np.size(example) :][: np.size(example)].reshape(
        np.shape(example)
    )


def _read_row(array: Any, row: int, example: Any) -> Any:
    words = _row(array, row, example).tolist()
    return tuple(words) if isinstance(example, tuple) else words


def _write_row(array: Any, row: int, state: Any, example: Any) -> None:
    _row(array, row, example)[...] = state


#: `tail(array, start)`: `array[start:]` as a bare pointer, which is cheaper to make and to index.
tail: Callable[[Any, int], Any] = twinned(_tail, lambda array, start: array[start:])
#: `load_row(array, row, example)`: that row of an int64 array, as a state like `example`.
load_row: Callable[[Any, int, Any], Any] = twinned(_load_row, _read_row)
#: `store_row(array, row, state, example)`: the reverse.
store_row: Callable[[Any, int, Any, Any], None] = twinned(_store_row, _write_row)
#: A state as a tuple, even if it is one int.
as_words: Callable[[Any], tuple[int, ...]] = twinned(
    _as_words, lambda state: tuple(np.ravel(state))
)
#: `prefetch(array, index)`: start loading that element into the processor's cache.
prefetch: Callable[[Any, int], None] = twinned(_prefetch, lambda array, index: None)
#: `with_item(items, index, value)`: a copy of a tuple with one item replaced.
with_item: Callable[[tuple[int, ...], int, int], tuple[int, ...]] = twinned(
    _with_item, lambda items, index, value: (*items[:index], value, *items[index + 1 :])
)
