"""Loops of a user's compiled code that might never end. Now and then they call Python."""

import functools
import time
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from plyground.jit.tuples.places import CompiledFault, Place
from plyground.util.limits import MAX_RULE_SECONDS

_TURNS_BETWEEN_CALLS = 1 << 16


def _still_looping(place: Place, since: float) -> float:
    """Running any Python lets Ctrl-C in. Returns when this call of the function was first seen."""
    now = time.thread_time()
    if since and now - since > MAX_RULE_SECONDS:
        raise CompiledFault(
            f"A loop has not ended after {MAX_RULE_SECONDS:g} seconds. See that it can.", place
        )
    return since or now


class LoopCounter:
    """Counts the turns of all the loops in one call of a function."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder
        self.turns = cgutils.alloca_once_value(builder, cgutils.int32_t(0))
        self.since = cgutils.alloca_once_value(builder, ir.DoubleType()(0))

    def emit_turn(self) -> None:
        builder = self.builder
        turns = builder.add(builder.load(self.turns), cgutils.int32_t(1))
        builder.store(turns, self.turns)
        is_due = builder.icmp_unsigned("==", turns, turns.type(_TURNS_BETWEEN_CALLS))
        with cgutils.if_unlikely(builder, is_due):
            builder.store(turns.type(0), self.turns)
            python = self.context.get_python_api(builder)
            call = python.serialize_object(functools.partial(_still_looping, builder.place))
            since = builder.call(self._caller(call.type), [call, builder.load(self.since)])
            builder.store(since, self.since)
            with cgutils.if_unlikely(builder, builder.fcmp_ordered("<", since, since.type(0))):
                self.context.call_conv.return_exc(builder)

    def _caller(self, pickle_type: Any) -> Any:
        """A function that calls a pickled `_still_looping`, and returns -1 if that raises."""
        real = ir.DoubleType()
        kind = ir.FunctionType(real, [pickle_type, real])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "still_looping")
        if function.is_declaration:
            function.linkage = "internal"
            function.attributes.update(("cold", "noinline"))
            builder = ir.IRBuilder(function.append_basic_block())
            python = self.context.get_python_api(builder)
            gil = python.gil_ensure()
            since = cgutils.alloca_once_value(builder, real(-1))
            called = python.unserialize(function.args[0])
            with builder.if_then(cgutils.is_not_null(builder, called)):
                given = python.float_from_double(function.args[1])
                returned = python.call_function_objargs(called, [given])
                with builder.if_then(cgutils.is_not_null(builder, returned)):
                    builder.store(python.float_as_double(returned), since)
                for held in (called, given, returned):
                    python.decref(held)
            python.gil_release(gil)
            builder.ret(builder.load(since))
        return function
