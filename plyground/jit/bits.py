"""Operations on 64-bit words that Python has no syntax for.

Words are int64 throughout, because Numba turns a mix of int64 and uint64 into floats and an
int64 survives the trip to Python and back. Each x86 instruction has a portable version, chosen
by the processor that Numba compiles for: NUMBA_CPU_NAME=generic selects those.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from plyground.jit.fallbacks import signed as signed
from plyground.jit.fallbacks import with_fallback
from plyground.jit.structs import WORD

# These have BMI2, but run pdep and pext in microcode, slower than the portable loops.
_SLOW_BMI2 = ("bdver4", "znver1", "znver2")
_ALL = (1 << 64) - 1


def _unary(emit: Callable[[Any, Any], Any], fallback: Callable[[int], int]) -> Callable[[int], int]:
    def define(typing_context: Any, word: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, args: emit(builder, *args)

    operation: Callable[[int], int] = with_fallback(define, fallback)
    return operation


def _binary(
    emit: Callable[[Any, Any, Any], Any], fallback: Callable[[int, int], int]
) -> Callable[[int, int], int]:
    def define(typing_context: Any, left: Any, right: Any) -> Any:
        signature = types.int64(types.int64, types.int64)
        return signature, lambda context, builder, _, args: emit(context, builder, args)

    operation: Callable[[int, int], int] = with_fallback(define, fallback)
    return operation


def _bmi2(
    instruction: str, portable: Callable[[int, int], int], fallback: Callable[[int, int], int]
) -> Callable[[int, int], int]:
    def emit(context: Any, builder: Any, args: Any) -> Any:
        _, processor, features = context.codegen().magic_tuple()
        if "+bmi2" not in features or processor in _SLOW_BMI2:
            signature = types.int64(types.int64, types.int64)
            return context.compile_internal(builder, portable, signature, args)
        kind = ir.FunctionType(WORD, [WORD, WORD])
        name = f"llvm.x86.bmi.{instruction}.64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return _binary(emit, fallback)


def _portable_deposit(word: int, mask: int) -> int:
    result = 0
    while word and mask:
        result |= mask & -mask & -(word & 1)
        word = shift_right(word, 1)
        mask &= mask - 1
    return result


def _portable_extract(word: int, mask: int) -> int:
    result = filled = 0
    while mask:
        run = mask & ~(mask + (mask & -mask))  # The lowest run of ones.
        result |= shift_right(word & run, lowest_bit(run)) << filled
        filled += popcount(run)
        mask ^= run
    return result


@functools.lru_cache
def _places(mask: int) -> list[tuple[int, int]]:
    """For the Python fallbacks: how many set bits come before each one, and its index."""
    return list(enumerate(place for place in range(64) if mask >> place & 1))


#: The number of set bits.
popcount = _unary(lambda builder, word: builder.ctpop(word), lambda word: (word & _ALL).bit_count())
#: The index of the lowest set bit, or 64.
lowest_bit = _unary(
    lambda builder, word: builder.cttz(word, cgutils.false_bit),
    lambda word: (~word & word - 1 & _ALL).bit_length(),
)
#: The index of the highest set bit plus one, or 0.
bit_length = _unary(
    lambda builder, word: builder.sub(WORD(64), builder.ctlz(word, cgutils.false_bit)),
    lambda word: (word & _ALL).bit_length(),
)
#: The eight bytes in reverse order.
swap_bytes = _unary(
    lambda builder, word: builder.bswap(word), lambda word: int(np.int64(word).byteswap())
)
#: `word >> count`, filling with zeros.
shift_right = _binary(
    lambda _, builder, args: builder.lshr(*args), lambda word, count: (word & _ALL) >> count
)
#: The product's low 64 bits. Plain `*` lets LLVM assume that nothing overflows.
wrapping_multiply = _binary(lambda _, builder, args: builder.mul(*args), operator.mul)
#: The sum's low 64 bits.
wrapping_add = _binary(lambda _, builder, args: builder.add(*args), operator.add)
#: The low bits of `word`, spread over the set bits of `mask`.
deposit = _bmi2(
    "pdep",
    _portable_deposit,
    lambda word, mask: sum((word >> nth & 1) << place for nth, place in _places(mask)),
)
#: The bits of `word` under `mask`, gathered at the low end.
extract = _bmi2(
    "pext",
    _portable_extract,
    lambda word, mask: sum((word >> place & 1) << nth for nth, place in _places(mask)),
)
