"""Ints of 128 bits, for the constants and the boards that 64 bits with a sign cannot hold.

To Numba they are no kind of number, so none of its own code can cut one short unnoticed.
"""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_constant
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    box,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from plyground.jit.fallbacks import signed
from plyground.jit.tuples.places import IntOverflow, raise_if

_HALF, _WHOLE = ir.IntType(64), ir.IntType(128)
COMPARISONS = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}
_OUTGREW = {
    64: "An int outgrew 64 bits and a sign. In a game's class, set `wide_ints = True` for 128 "
    "bits. If only its low bits matter, mask it in the same function, as in `h * 31 & 0xFFFFFFFF`.",
    128: "An int outgrew 128 bits and a sign, which is all that compiled code has. Split it "
    "among several ints or cells, mask it in the same function, or do not inherit from Compiled.",
}


class Wide(types.Type):  # type: ignore[misc]
    bitwidth, signed = 128, True
    minval, maxval = -(2**127), 2**127 - 1

    def unify(self, context: Any, other: Any) -> Any:
        return self if is_int(other) else types.float64 if isinstance(other, types.Float) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if is_int(other) else None


int128 = Wide("int128")


class WideInt(int):
    """An int that compiled code holds in 128 bits."""

    def words(self) -> list[int]:
        return [signed(self), signed(self >> 64)]


typeof_impl.register(WideInt)(lambda value, _: int128)


def needs_wide(value: object) -> bool:
    """Whether this is an int that 128 bits hold and 64 do not."""
    if not isinstance(value, int) or -(2**63) <= value < 2**63:
        return False
    return int128.minval <= value <= int128.maxval


def is_int(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean | Wide)


@register_model(Wide)
class _WideModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Wide) -> None:
        # Two words, since LLVM's own type would need an alignment that arrays and lists lack.
        super().__init__(manager, kind, ir.ArrayType(_HALF, 2))


@lower_constant(Wide)
def _constant(context: Any, builder: Any, kind: Wide, value: int) -> Any:
    return context.get_value_type(kind)(WideInt(value).words())


def joined(builder: Any, value: Any) -> Any:
    """Any int as one of LLVM's."""
    if isinstance(value.type, ir.IntType):
        return value
    low, high = (builder.zext(half, _WHOLE) for half in cgutils.unpack_tuple(builder, value))
    return builder.or_(low, builder.shl(high, _WHOLE(64)))


def split(builder: Any, value: Any) -> Any:
    """The reverse."""
    if value.type != _WHOLE:
        return value
    halves = value, builder.lshr(value, _WHOLE(64))
    return cgutils.pack_array(builder, [builder.trunc(half, _HALF) for half in halves])


def refuse_overflow(context: Any, builder: Any, condition: Any, kind: Any) -> None:
    text = _OUTGREW[kind.bitwidth] if kind in (types.int64, int128) else None
    text = text or f"A number does not fit NumPy's {kind}. Take `int(...)` first, or a wider dtype."
    raise_if(context, builder, condition, IntOverflow, text)


def convert(context: Any, builder: Any, value: Any, kind: Any, to: Any) -> Any:
    """Emit one of LLVM's ints as another type. It raises if that cannot hold the number."""
    kind = types.unliteral(kind)
    if kind == types.boolean:
        return builder.zext(value, ir.IntType(to.bitwidth))
    compare = builder.icmp_signed if kind.signed else builder.icmp_unsigned
    outside = [compare("<", value, value.type(to.minval))] if kind.minval < to.minval else []
    outside += [compare(">", value, value.type(to.maxval))] if kind.maxval > to.maxval else []
    if outside:
        refuse_overflow(context, builder, functools.reduce(builder.or_, outside), to)
    widen = builder.sext if kind.signed else builder.zext
    return (widen if to.bitwidth > kind.bitwidth else builder.trunc)(value, ir.IntType(to.bitwidth))


@lower_cast(Wide, types.Integer)
@lower_cast(types.Integer, Wide)
@lower_cast(types.Boolean, Wide)
def _resize(context: Any, builder: Any, kind: Any, to: Any, value: Any) -> Any:
    return split(builder, convert(context, builder, joined(builder, value), kind, to))


@lower_cast(Wide, types.Boolean)
def _truth(context: Any, builder: Any, kind: Wide, to: Any, value: Any) -> Any:
    return builder.icmp_signed("!=", joined(builder, value), _WHOLE(0))


@lower_cast(Wide, types.Float)
def _as_float(context: Any, builder: Any, kind: Wide, to: Any, value: Any) -> Any:
    low, high = cgutils.unpack_tuple(builder, value)
    high = builder.add(high, builder.lshr(low, _HALF(63)))  # So that the low half has a sign too.
    real = context.get_value_type(to)
    return builder.fadd(
        builder.fmul(builder.sitofp(high, real), real(2.0**64)), builder.sitofp(low, real)
    )


@box(Wide)
def _as_python(kind: Wide, value: Any, boxer: Any) -> Any:
    python = boxer.pyapi
    halves = list(map(python.long_from_longlong, cgutils.unpack_tuple(boxer.builder, value)))
    join = python.unserialize(python.serialize_object(_from_words))
    result = python.call_function_objargs(join, halves)
    for held in (join, *halves):
        python.decref(held)
    return result


def _from_words(low: int, high: int) -> int:
    return (high << 64) + low % 2**64


@unbox(Wide)
def _from_python(kind: Wide, number: Any, unboxer: Any) -> Any:
    python = unboxer.pyapi
    words = python.call_method(number, "words")
    halves = [python.long_as_longlong(python.list_getitem(words, _HALF(half))) for half in (0, 1)]
    python.decref(words)
    return NativeValue(cgutils.pack_array(unboxer.builder, halves))


def _compare_by(compare: Any, symbol: str) -> None:
    """For Numba's own comparisons of tuples and searches of lists."""

    @templates.infer_global(compare)
    class Comparison(templates.AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, kwargs: Any) -> Any:
            return (
                types.boolean(int128, int128) if int128 in args and all(map(is_int, args)) else None
            )

    @lower_builtin(compare, Wide, Wide)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.icmp_signed(symbol, *(joined(builder, one) for one in args))


for _compare, _symbol in COMPARISONS.items():
    _compare_by(_compare, _symbol)
