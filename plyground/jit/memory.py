"""Moving states, which are ints or tuples of ints, in and out of arrays, and cache hints."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import intrinsic

from plyground.jit.structs import WORD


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


#: `tail(array, start)`: `array[start:]` as a bare pointer, which is cheaper to make and to index.
tail: Callable[[Any, int], Any] = intrinsic(_tail)
#: `load_row(array, row, example)`: that row of an int64 array, as a state like `example`.
load_row: Callable[[Any, int, Any], Any] = intrinsic(_load_row)
#: `store_row(array, row, state, example)`: the reverse.
store_row: Callable[[Any, int, Any, Any], None] = intrinsic(_store_row)
#: A state as a tuple, even if it is one int.
as_words: Callable[[Any], tuple[int, ...]] = intrinsic(_as_words)
#: `prefetch(array, index)`: start loading that element into the processor's cache.
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)
#: `with_item(items, index, value)`: a copy of a tuple with one item replaced.
with_item: Callable[[tuple[int, ...], int, int], tuple[int, ...]] = tuple_setitem
