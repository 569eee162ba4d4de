"""Python's arithmetic on ints of a fixed width: each operation gives Python's result or raises.

NumPy's uint64 keeps NumPy's meaning, and wraps round.
"""

import functools
import operator
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import lower_builtin

from plyground.jit.tuples.places import CompiledFault, raise_if
from plyground.jit.tuples.wide import COMPARISONS, Wide, int128, is_int, joined, refuse_overflow

#: Each function that `Arithmetic` emits, and the name of its method.
OPERATIONS: dict[Any, str] = {
    function: name
    for name in "add sub mul floordiv mod pow lshift rshift and or xor neg pos invert abs".split()  # noqa: SIM905
    for prefix in ("", "i")
    if (function := getattr(operator, f"__{prefix}{name}__", None))
} | {abs: "abs", pow: "pow", divmod: "divmod", int: "pos", min: "min", max: "max"}
_UNARY = ("neg", "pos", "invert", "abs")
#: The low bits of these results depend only on the low bits of their first operands, this many.
LOW_BITS = dict.fromkeys(("add", "sub", "mul", "and", "or", "xor"), 2) | dict.fromkeys(
    ("neg", "invert", "lshift", "pow", "mod"), 1
)


def int_signature(function: Any, args: tuple[Any, ...], is_wide: bool) -> Any:
    """The types in which an operation on ints is done, or None if this is no such thing."""
    if not args or not all(map(is_int, args)):
        return None
    name, kinds = OPERATIONS.get(function), set(map(types.unliteral, args))
    if function in COMPARISONS:  # Numba would compare these as floats.
        is_mixed = types.uint64 in kinds and len(kinds) > 1
        return types.boolean(int128, int128) if is_mixed else None
    is_logic = kinds == {types.boolean} and name in ("and", "or", "xor", "invert", "min", "max")
    if (
        name is None
        or is_logic
        or not (len(args) == 2 - (name in _UNARY) or name in ("min", "max"))
    ):
        return None
    literals = [one.literal_value for one in args if isinstance(one, types.IntegerLiteral)]
    has_count = name in ("lshift", "rshift", "pow")
    grows = name in ("lshift", "pow") or (name == "mul" and any(abs(n) > 2**16 for n in literals))
    if types.uint64 in kinds:
        kind = (int128 if is_wide else types.int64) if function is int else types.uint64
    else:
        kind = int128 if int128 in args[: 1 if has_count else None] or (is_wide and grows) else None
    kind = kind or types.int64
    if name == "divmod":
        return types.UniTuple(kind, 2)(kind, kind)
    is_small = (name == "and" and max(literals, default=-1) >= 0) or (
        name == "mod" and args[1] != int128
    )
    result = types.int64 if kind == int128 and is_small else kind
    return result(kind, types.int64) if has_count else result(*[kind] * len(args))


class Int(NamedTuple):
    bits: Any
    #: Whether the true number has more bits than these. None if it cannot.
    is_cut: Any = None


class Arithmetic:
    """Emits operations on `Int`s of one type."""

    def __init__(self, context: Any, builder: Any, kind: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.type = ir.IntType(kind.bitwidth)
        self.compare = builder.icmp_signed if kind.signed else builder.icmp_unsigned

    def emit(self, name: str, *operands: Int) -> Int:
        result: Int = getattr(self, f"_{name}")(*operands)
        return result

    def exact(self, number: Int) -> Any:
        if number.is_cut is not None:
            refuse_overflow(self.context, self.builder, number.is_cut, self.kind)
        return number.bits

    def _any(self, *flags: Any) -> Any:
        present = [flag for flag in flags if flag is not None]
        return functools.reduce(self.builder.or_, present) if present else None

    def _is_negative(self, bits: Any) -> Any:
        return self.compare("<", bits, self.type(0))

    def _checked(self, name: str, left: Int, right: Int) -> Int:
        emit = getattr(self.builder, f"{'s' if self.kind.signed else 'u'}{name}_with_overflow")
        bits, overflows = cgutils.unpack_tuple(self.builder, emit(left.bits, right.bits), 2)
        return Int(bits, self._any(overflows, left.is_cut, right.is_cut))

    def _add(self, left: Int, right: Int) -> Int:
        return self._checked("add", left, right)

    def _sub(self, left: Int, right: Int) -> Int:
        return self._checked("sub", left, right)

    def _mul(self, left: Int, right: Int) -> Int:
        if self.kind != int128:
            return self._checked("mul", left, right)
        builder, double = self.builder, ir.IntType(256)  # LLVM's check would call a C library.
        product = builder.mul(builder.sext(left.bits, double), builder.sext(right.bits, double))
        bits = builder.trunc(product, self.type)
        overflows = builder.icmp_signed("!=", builder.sext(bits, double), product)
        return Int(bits, self._any(overflows, left.is_cut, right.is_cut))

    def _pos(self, number: Int) -> Int:
        return number

    def _neg(self, number: Int) -> Int:
        return self._sub(Int(self.type(0)), number)

    def _abs(self, number: Int) -> Int:
        bits = self._size(number.bits)
        return Int(bits, self._is_negative(bits))

    def _size(self, bits: Any) -> Any:
        return self.builder.select(self._is_negative(bits), self.builder.neg(bits), bits)

    def _invert(self, number: Int) -> Int:
        return Int(self.builder.not_(number.bits), number.is_cut)

    def _or(self, left: Int, right: Int) -> Int:
        return Int(self.builder.or_(left.bits, right.bits), self._any(left.is_cut, right.is_cut))

    def _xor(self, left: Int, right: Int) -> Int:
        return Int(self.builder.xor(left.bits, right.bits), self._any(left.is_cut, right.is_cut))

    def _and(self, left: Int, right: Int) -> Int:
        """What was cut is lost only if both operands may have bits up there."""
        builder, is_cut = self.builder, self._any(left.is_cut, right.is_cut)
        for one in (left, right) if is_cut is not None else ():
            is_cut = builder.and_(is_cut, self._any(one.is_cut, self._is_negative(one.bits)))
        return Int(builder.and_(left.bits, right.bits), is_cut)

    def _extreme(self, symbol: str, numbers: tuple[Int, ...]) -> Int:
        def pick(left: Any, right: Any) -> Any:
            return self.builder.select(self.compare(symbol, left, right), left, right)

        return Int(functools.reduce(pick, (number.bits for number in numbers)))

    def _min(self, *numbers: Int) -> Int:
        return self._extreme("<", numbers)

    def _max(self, *numbers: Int) -> Int:
        return self._extreme(">", numbers)

    def _count(self, count: Int, text: str) -> Any:
        is_negative = cgutils.is_neg_int(self.builder, count.bits)
        raise_if(self.context, self.builder, is_negative, CompiledFault, text)
        return self.builder.zext(count.bits, self.type)

    def _shift(self, emit: Any, bits: Any, count: Any, beyond: Any) -> Any:
        is_inside = self.builder.icmp_unsigned("<", count, self.type(self.kind.bitwidth))
        return self.builder.select(is_inside, emit(bits, count), beyond)

    def _lshift(self, number: Int, count: Int) -> Int:
        builder, by = self.builder, self._count(count, "A shift has a negative count.")
        bits = self._shift(builder.shl, number.bits, by, self.type(0))
        if isinstance(number.bits, ir.Constant) and number.bits.constant == 1:
            return Int(bits, builder.icmp_unsigned(">=", by, self.type(self.kind.bitwidth - 1)))
        back = self._shift(builder.ashr, bits, by, self.type(0))
        return Int(bits, self._any(builder.icmp_signed("!=", back, number.bits), number.is_cut))

    def _rshift(self, number: Int, count: Int) -> Int:
        builder, by = self.builder, self._count(count, "A shift has a negative count.")
        if not self.kind.signed:
            return Int(self._shift(builder.lshr, number.bits, by, self.type(0)))
        most = self.type(self.kind.bitwidth - 1)
        by = builder.select(builder.icmp_unsigned("<", by, most), by, most)
        return Int(builder.ashr(number.bits, by))

    def _pow(self, base: Int, exponent: Int) -> Int:
        builder, one = self.builder, self.type(1)
        text = "An int to a negative power is a float: write the base as one, as in `2.0 ** -n`."
        count = self._count(exponent, text)
        if isinstance(base.bits, ir.Constant) and base.bits.constant == 2:
            return self._lshift(Int(one), exponent)
        if isinstance(exponent.bits, ir.Constant) and exponent.bits.constant == 2:
            return self._mul(base, base)
        # Square and multiply, from the exponent's highest bit down.
        result, is_cut = (cgutils.alloca_once_value(builder, v) for v in (one, cgutils.false_bit))
        length = bit_length(builder, count)
        with cgutils.for_range(builder, length) as loop:
            place = builder.sub(builder.sub(length, one), loop.index)
            is_set = builder.trunc(builder.lshr(count, place), ir.IntType(1))
            so_far = Int(builder.load(result), builder.load(is_cut))
            factor = Int(builder.select(is_set, base.bits, one), base.is_cut)
            for value, variable in zip(
                self._mul(self._mul(so_far, so_far), factor), (result, is_cut), strict=True
            ):
                builder.store(value, variable)
        return Int(builder.load(result), builder.load(is_cut))

    def divide(self, number: Any, divisor: Any) -> tuple[Int, Int]:
        """Python's quotient, which is rounded down, and its remainder."""
        builder, zero = self.builder, self.type(0)
        with cgutils.if_zero(builder, divisor, likely=False):
            text = "integer division or modulo by zero"
            self.context.call_conv.return_user_exc(builder, ZeroDivisionError, (text,))
        # Complementing a negative number turns rounding down into rounding towards zero.
        is_flipped = self._is_negative(divisor)
        over = builder.select(is_flipped, builder.neg(number), number)
        is_below = builder.select(
            is_flipped, self.compare(">", number, zero), self._is_negative(number)
        )
        sign = builder.sext(is_below, self.type)
        size = self._divide_unsigned(builder.xor(over, sign), self._size(divisor))
        quotient = builder.xor(size, sign)
        remainder = builder.sub(number, builder.mul(quotient, divisor))
        return Int(quotient, builder.and_(is_flipped, self._is_negative(size))), Int(remainder)

    def _divide_unsigned(self, number: Any, divisor: Any) -> Any:
        builder, one, half = self.builder, self.type(1), ir.IntType(64)
        if self.kind != int128:
            return builder.udiv(number, divisor)
        # LLVM's own division of 128 bits would call a C library.
        quotient, rest = (cgutils.alloca_once_value(builder, v) for v in (self.type(0), number))
        is_long = builder.icmp_unsigned(">=", builder.or_(number, divisor), self.type(2**64))
        with builder.if_else(is_long) as (long, short):
            with short:
                halves = builder.trunc(number, half), builder.trunc(divisor, half)
                builder.store(builder.zext(builder.udiv(*halves), self.type), quotient)
            with long, cgutils.for_range(builder, self.type(128)) as loop:
                place, left = builder.sub(self.type(127), loop.index), builder.load(rest)
                with builder.if_then(
                    builder.icmp_unsigned(">=", builder.lshr(left, place), divisor)
                ):
                    builder.store(builder.sub(left, builder.shl(divisor, place)), rest)
                    builder.store(
                        builder.or_(builder.load(quotient), builder.shl(one, place)), quotient
                    )
        return builder.load(quotient)

    def _floordiv(self, number: Int, divisor: Int) -> Int:
        return self.divide(number.bits, divisor.bits)[0]

    def _mod(self, number: Int, divisor: Int) -> Int:
        builder, remainder = self.builder, self.divide(number.bits, divisor.bits)[1].bits
        if number.is_cut is None:
            return Int(remainder)
        others = builder.and_(divisor.bits, builder.sub(divisor.bits, self.type(1)))
        is_no_mask = builder.or_(cgutils.is_true(builder, others), self._is_negative(divisor.bits))
        return Int(remainder, builder.and_(number.is_cut, is_no_mask))


def bit_length(builder: Any, bits: Any) -> Any:
    return builder.sub(bits.type(bits.type.width), builder.ctlz(bits, cgutils.false_bit))


def _add_method(name: str, emit: Any) -> None:
    """Give ints a method that counts bits. Like Python's, it ignores the sign."""
    for owner in (types.Integer, Wide):

        class Method(templates.AbstractTemplate):  # type: ignore[misc]
            key = f"int.{name}"

            def generic(self, args: Any, kwargs: Any) -> Any:
                return None if args or kwargs else templates.signature(types.int64, recvr=self.this)

        bind = {f"resolve_{name}": lambda _, kind, made=Method: types.BoundFunction(made, kind)}
        templates.infer_getattr(type(name, (templates.AttributeTemplate,), {"key": owner, **bind}))

        @lower_builtin(Method.key, owner)
        def count(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            arithmetic = Arithmetic(context, builder, signature.args[0])
            counted = emit(builder, arithmetic.emit("abs", Int(joined(builder, args[0]))).bits)
            return builder.zext(builder.trunc(counted, ir.IntType(8)), ir.IntType(64))


_add_method("bit_count", lambda builder, bits: builder.ctpop(bits))
_add_method("bit_length", bit_length)
