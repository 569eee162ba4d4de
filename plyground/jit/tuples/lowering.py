"""Machine code for a user's function, with the checks that keep it to Python's meaning."""

import functools
import math
import operator
from collections import defaultdict
from typing import Any

import numpy as np
from numba.core import cgutils, imputils, ir, lowering, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.core.errors import TypingError
from numba.core.typed_passes import NativeLowering
from numba.extending import intrinsic
from numba.np import arrayobj

from plyground.jit.tuples.arithmetic import LOW_BITS, OPERATIONS, Arithmetic, Int, int_signature
from plyground.jit.tuples.inference import WIDE, function_of, sum_signature
from plyground.jit.tuples.items import address_of, position, stays_in_registers
from plyground.jit.tuples.loops import LoopCounter
from plyground.jit.tuples.places import CompiledFault, places_in, raise_if
from plyground.jit.tuples.wide import convert, is_int, joined, refuse_overflow, split

_TO_INT = (int, round, math.floor, math.ceil, math.trunc)


def _op(value: Any) -> Any:
    return getattr(value, "op", None)


@intrinsic
def _raise_for_shapes(typing_context: Any, source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        text = "An array is assigned to a part of another shape."
        raise_if(context, builder, cgutils.true_bit, CompiledFault, text)

    return types.void(source, target), emit


class _Lower(lowering.Lower):  # type: ignore[misc]
    def pre_lower(self) -> None:
        super().pre_lower()
        self.places = places_in(self.func_ir.func_id.code)
        self.uses: defaultdict[str, list[Any]] = defaultdict(list)
        self.sources: defaultdict[str, list[Any]] = defaultdict(list)
        for statement in (one for block in self.blocks.values() for one in block.body):
            read = statement.list_vars()
            if isinstance(statement, ir.Assign):
                self.sources[statement.target.name].append(statement.value)
                read.remove(statement.target)
            for variable in read:
                self.uses[variable.name].append(statement)
        #: For an int that is on its way to a mask, whether it has lost its high bits.
        self.cuts = {
            name: cgutils.alloca_once_value(self.builder, cgutils.false_bit)
            for name in self._masked_variables()
        }
        headers = (self.blocks[label] for label in compute_cfg_from_blocks(self.blocks).loops())
        self.open_loops = [block for block in headers if not self._is_bounded(block)]
        self.counter = LoopCounter(self.context, self.builder)

    # What the statements are.

    def _operation(self, value: Any) -> tuple[Any, list[Any]]:
        """The function that an expression calls or stands for, and its operands."""
        op = _op(value)
        if op in ("binop", "inplace_binop"):
            return value.fn, [value.lhs, value.rhs]
        if op == "call" and not (value.kws or value.vararg):
            return function_of(self.typeof(value.func.name)), value.args
        return (value.fn, [value.value]) if op == "unary" else (None, [])

    def _types(self, variables: list[Any]) -> tuple[Any, ...]:
        return tuple(self.typeof(variable.name) for variable in variables)

    def _int_signature(self, value: Any) -> Any:
        function, operands = self._operation(value)
        return int_signature(function, self._types(operands), bool(WIDE.get()))

    def _source(self, variable: Any) -> Any:
        """The one expression that a variable comes from, or None."""
        for _ in self.sources:  # Copies may form a circle.
            if len(sources := self.sources.get(variable.name, [])) != 1:
                break
            if not isinstance(variable := sources[0], ir.Var):
                return variable
        return None

    def _low_bits_use(self, name: str, statement: Any) -> str | None:
        """The operation, if the low bits of a statement's result need only this variable's."""
        if not isinstance(statement, ir.Assign):
            return None
        if isinstance(statement.value, ir.Var):
            return "copy" if self.typeof(statement.target.name) == self.typeof(name) else None
        function, operands = self._operation(statement.value)
        if not (signature := self._int_signature(statement.value)):
            return None
        count = LOW_BITS.get(OPERATIONS.get(function, ""), 0)
        is_whole = any(operand.name == name for operand in operands[count:])
        return None if is_whole or signature.args[0] != self.typeof(name) else OPERATIONS[function]

    def _masked_variables(self) -> set[str]:
        """Ints that may overflow, as in `h * 31 & MASK`, since `&` or `%` may yet drop the rest."""
        users = {
            name: [(self._low_bits_use(name, one), one) for one in statements]
            for name, statements in self.uses.items()
            if is_int(self.fndesc.typemap.get(name))
        }
        users = {name: uses for name, uses in users.items() if all(use for use, _ in uses)}
        masked: set[str] = set()
        while more := {
            name
            for name in users.keys() - masked
            if any(use in ("and", "mod") or one.target.name in masked for use, one in users[name])
        }:
            masked |= more
        return {
            name
            for name in masked
            if any(
                isinstance(one, ir.Var) or self._int_signature(one) for one in self.sources[name]
            )
        }

    def _is_bounded(self, header: Any) -> bool:
        """Whether a loop runs over a tuple, an array, or a range that is written out as short."""
        for step in header.find_exprs("iternext"):
            kind = self.typeof(step.value.name).name
            if "range" not in kind:
                return "list" not in kind
            made = self._source(step.value)
            _, ends = self._operation(self._source(made.value) if _op(made) == "getiter" else None)
            sizes = [getattr(end, "literal_value", math.inf) for end in self._types(ends)]
            return max(map(abs, sizes), default=math.inf) <= 2**16
        return False

    def _is_numpy(self, variable: Any) -> bool:
        """Whether a variable is plainly an array's item, or a comparison of one."""
        source = self._source(variable)
        if _op(source) in ("getitem", "static_getitem"):
            return isinstance(self.typeof(source.value.name), types.Array | types.NumpyFlatType)
        is_operator = _op(source) in ("binop", "unary")
        is_operator = is_operator and source.fn not in (operator.not_, operator.contains)
        return is_operator and any(map(self._is_numpy, self._operation(source)[1]))

    def _numpy_type(self, operands: list[Any]) -> Any:
        """The narrow type that NumPy gives an operation, where Numba's would be int64."""
        examples = []
        for operand, kind in zip(operands, self._types(operands), strict=True):
            if isinstance(kind, types.Literal | types.Boolean):
                examples.append(1)
            elif kind.bitwidth == 64 or _op(self._source(operand)) == "call":
                return None
            else:
                examples.append(np.dtype(kind.name).type(1) if kind.bitwidth < 64 else 1)
        example = functools.reduce(operator.add, examples)
        is_narrow = getattr(example, "itemsize", 8) < 8
        return getattr(types, type(example).__name__) if is_narrow else None

    # Their code.

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if any(block is header for header in self.open_loops):
            self.builder.place = self.places.get(block.terminator.loc.line)
            self.counter.emit_turn()

    def lower_inst(self, statement: Any) -> None:
        self.builder.place = self.places.get(statement.loc.line)
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            target, kind = self._types([statement.target, statement.value])
            dtype = getattr(getattr(target, "array_type", target), "dtype", None)
            if isinstance(dtype, types.Integer) and dtype.bitwidth < 64 and is_int(kind):
                self._load(statement.value, dtype)  # Only to check it.
        super().lower_inst(statement)

    def lower_setitem(self, *arguments: Any) -> Any:
        # Numba's error for `out[:] = array` prints the shapes, which takes five seconds to compile.
        original = getattr(arrayobj, "raise_with_shape_context", None)
        arrayobj.raise_with_shape_context = _raise_for_shapes
        try:
            return super().lower_setitem(*arguments)
        finally:
            arrayobj.raise_with_shape_context = original

    def lower_assign(self, wanted: Any, statement: Any) -> Any:
        value, name = statement.value, statement.target.name
        function, operands = self._operation(value)
        if isinstance(value, ir.Var) and is_int(self.typeof(value.name)):
            if value.name in self.cuts or wanted == types.uint64:
                return self._settle(name, self._load(value, wanted), wanted, wanted)
        elif function in OPERATIONS and (signature := self._int_signature(value)):
            return self._lower_arithmetic(name, OPERATIONS[function], operands, signature, wanted)
        elif signature := sum_signature(function, self._types(operands)):
            return self._settle(name, self._sum(operands, signature), signature.return_type, wanted)
        elif function is operator.invert and is_int(self.typeof(operands[0].name)):
            self._check_inverted_bool(name, operands[0])
        if name in self.cuts:
            self.builder.store(cgutils.false_bit, self.cuts[name])
        result = super().lower_assign(wanted, statement)
        self._check_floats(function, operands, result, wanted)
        return result

    def _load(self, variable: Any, kind: Any) -> Int:
        own = self.typeof(variable.name)
        if (
            isinstance(own, types.IntegerLiteral)
            and kind.minval <= own.literal_value <= kind.maxval
        ):
            return Int(Arithmetic(self.context, self.builder, kind).type(own.literal_value))
        bits = joined(self.builder, self.loadvar(variable.name))
        cut = self.cuts.get(variable.name)
        is_cut = None if cut is None else self.builder.load(cut)
        return Int(convert(self.context, self.builder, bits, own, kind), is_cut)

    def _settle(self, name: str, number: Int, kind: Any, wanted: Any) -> Any:
        """The value for a variable. An overflow raises, unless a mask is yet to come."""
        is_deferred = name in self.cuts and kind == wanted
        if name in self.cuts:
            is_cut = number.is_cut if is_deferred else None
            self.builder.store(cgutils.false_bit if is_cut is None else is_cut, self.cuts[name])
        if not is_deferred:
            Arithmetic(self.context, self.builder, kind).exact(number)
        return self.context.cast(self.builder, split(self.builder, number.bits), kind, wanted)

    def _lower_arithmetic(
        self, name: str, operation: str, operands: list[Any], signature: Any, wanted: Any
    ) -> Any:
        context, builder, kind = self.context, self.builder, signature.args[0]
        arithmetic = Arithmetic(context, builder, kind)
        numbers = list(map(self._load, operands, signature.args))
        if operation == "divmod":
            parts = arithmetic.divide(*(number.bits for number in numbers))
            values = [split(builder, arithmetic.exact(part)) for part in parts]
            pair = context.make_tuple(builder, signature.return_type, values)
            return context.cast(builder, pair, signature.return_type, wanted)
        result = arithmetic.emit(operation, *numbers)
        if kind == types.uint64:
            # NumPy wraps, but it adds a uint64 and its own int64 as floats.
            if types.int64 not in self._types(operands) or operation not in ("add", "sub", "mul"):
                result = Int(result.bits)
            else:
                result = Int(arithmetic.exact(result))
        elif narrow := self._numpy_type(operands):
            if operation == "invert" and not narrow.signed:
                result = Int(builder.and_(result.bits, result.bits.type(narrow.maxval)))
            convert(context, builder, arithmetic.exact(result), kind, narrow)  # Only to check it.
        return self._settle(name, result, kind, wanted)

    def _sum(self, operands: list[Any], signature: Any) -> Int:
        context, builder, kind = self.context, self.builder, signature.return_type
        arithmetic, items = Arithmetic(context, builder, kind), signature.args[0]
        start = self._load(operands[1], kind).bits if operands[1:] else arithmetic.type(0)
        total = cgutils.alloca_once_value(builder, start)
        with imputils.for_iter(context, builder, items, self.loadvar(operands[0].name)) as loop:
            own = items.iterator_type.yield_type
            number = Int(convert(context, builder, joined(builder, loop.value), own, kind))
            added = arithmetic.emit("add", Int(builder.load(total)), number)
            builder.store(arithmetic.exact(added), total)
        return Int(builder.load(total))

    def _check_inverted_bool(self, name: str, operand: Any) -> None:
        """`~True` is -2 in Python and False in NumPy, and Numba has one type for both."""

        def is_logic(statement: Any) -> bool:
            function, operands = self._operation(getattr(statement, "value", None))
            others = [one for one in operands if one.name != name]
            is_bool = [isinstance(kind, types.Boolean) for kind in self._types(others)] == [True]
            is_plain = (
                is_bool and self._operation(self._source(others[0]))[0] is not operator.invert
            )
            return OPERATIONS.get(function) == "and" and is_plain

        if not (self._is_numpy(operand) or all(map(is_logic, self.uses[name]))):
            raise TypingError("`~` of a bool is -1 or -2 in Python.", loc=self.loc)

    def _check_floats(self, function: Any, operands: list[Any], result: Any, kind: Any) -> None:
        """Raise where Python would, and the processor gives NaN, infinity or any int."""
        builder = self.builder

        def is_below(value: Any, limit: float) -> Any:
            below = builder.fcmp_ordered("<", value, value.type(limit))
            return builder.and_(below, builder.fcmp_ordered(">", value, value.type(-limit)))

        is_math = getattr(function, "__module__", None) == "math"
        if not (is_math or function in _TO_INT or OPERATIONS.get(function) == "pow"):
            return
        given = zip(operands, self._types(operands), strict=True)
        floats = [self.loadvar(one.name) for one, own in given if isinstance(own, types.Float)]
        if function in _TO_INT and floats and len(operands) == 1:
            is_outside = builder.not_(is_below(floats[0], 2.0**63))
            refuse_overflow(self.context, builder, is_outside, types.int64)
        elif isinstance(kind, types.Float):
            is_wrong = builder.not_(is_below(result, math.inf))
            for value in floats:
                is_wrong = builder.and_(is_wrong, is_below(value, math.inf))
            text = "A function or a power has no finite result here, so Python would raise."
            raise_if(self.context, builder, is_wrong, CompiledFault, text)

    def lower_getitem(self, wanted: Any, expr: Any, items: Any, index: Any, signature: Any) -> Any:
        """A short tuple's item is one load too, in place of Numba's switch."""
        context, builder = self.context, self.builder
        kind, index_type = self.typeof(items.name), self.typeof(index.name)
        if not (isinstance(kind, types.UniTuple) and isinstance(index_type, types.Integer)):
            return super().lower_getitem(wanted, expr, items, index, signature)
        size = cgutils.intp_t(len(kind))
        place = position(context, builder, self.loadvar(index.name), index_type, size)
        if stays_in_registers(kind):
            item, *others = cgutils.unpack_tuple(builder, self.loadvar(items.name))
            for at, other in enumerate(others, 1):
                item = builder.select(builder.icmp_signed("==", place, place.type(at)), other, item)
            return context.cast(builder, item, kind.dtype, wanted)
        address = address_of(builder, self.loadvar(items.name))
        item = builder.load(builder.gep(address, [place.type(0), place]))
        self.incref(kind.dtype, item)
        return context.cast(builder, item, kind.dtype, wanted)


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(NativeLowering):  # type: ignore[misc]
    _name = "plyground_lowering"
    lowering_class = _Lower
