"""`(cells == 0).sum()` and its like as a loop: the array in between costs more than the count."""

import operator
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import ir, types
from numba.extending import intrinsic

from plyground.jit.calls import Callee
from plyground.jit.tuples.rewriting import definition, rewrite
from plyground.jit.tuples.tables import constant_in


def _counter(compare: Callable[[Any, Any], Any]) -> Any:
    def in_array(values: Any, number: int) -> int:
        total = 0
        for value in values.flat:
            total += compare(value, number)
        return total

    vars(in_array)["always_inline"] = True
    loop = Callee(in_array)

    def count(context: Any, values: Any, number: Any) -> Any:
        if not isinstance(values, types.Array):
            return None
        signature = loop.resolve(context, (values, number), {})
        return signature.replace(pysig=None), loop.emit

    return intrinsic(count)


_COUNTERS = {
    compare: _counter(compare)
    for compare in (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
}


def count_in_loops(function: ir.FunctionIR) -> None:
    """Where an array is compared with a whole number, and the result is only counted."""
    fused: list[ir.Expr] = []
    statements = (statement for block in function.blocks.values() for statement in block.body)
    mentions = Counter(one.name for statement in statements for one in statement.list_vars())

    def rule(function: ir.FunctionIR, value: Any, define: Any) -> Any:
        if getattr(value, "op", None) != "call" or value.kws or value.vararg:
            return value
        called = definition(function, value.func)
        if getattr(called, "op", None) != "getattr":
            return value
        is_numpy = constant_in(definition(function, called.value)) is np
        if called.attr == "sum" and not value.args:
            counted = called.value
        elif is_numpy and called.attr in ("sum", "count_nonzero") and len(value.args) == 1:
            counted = value.args[0]
        else:
            return value
        if mentions[counted.name] == 2 and (test := _comparison(function, counted)):
            fused.append(test)
            if not is_numpy:
                called.attr = "size"  # Of the compared array, and unused.
            compare, number = test.fn, test.rhs
        elif called.attr == "count_nonzero":
            compare, number = operator.ne, define(ir.Const(0, value.loc))
        else:
            return value
        counter = define(ir.Global("count", _COUNTERS[compare], value.loc))
        return ir.Expr.call(counter, [counted, number], (), value.loc)

    rewrite(function, rule)
    rewrite(
        function, lambda _, value, __: value.lhs if any(value is one for one in fused) else value
    )


def _comparison(function: ir.FunctionIR, variable: ir.Var) -> Any:
    """What defines a temporary, if that is a comparison with a whole number."""
    found = function._definitions[variable.name]
    if not (variable.is_temp and len(found) == 1 and getattr(found[0], "op", None) == "binop"):
        return None
    is_whole = type(number := constant_in(definition(function, found[0].rhs))) is int
    fits = is_whole and abs(number) < 2**31 and found[0].fn in _COUNTERS
    return found[0] if fits else None
