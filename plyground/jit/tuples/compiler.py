"""Numba's compiler, with the steps that let a user's function mean what it does in Python."""

import inspect
import operator
from typing import Any

from numba.core import ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NativeLowering, NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes, IRProcessing

from plyground.jit.fragments import FragmentCompiler
from plyground.jit.tuples.counting import count_in_loops
from plyground.jit.tuples.generators import inline_generators
from plyground.jit.tuples.inference import Inference
from plyground.jit.tuples.lowering import Lowering
from plyground.jit.tuples.named import plain_call
from plyground.jit.tuples.operations import gathered, is_empty_list
from plyground.jit.tuples.rewriting import definition, rewrite
from plyground.jit.tuples.tables import constant_in, use_tables
from plyground.jit.tuples.wide import WideInt, needs_wide


@register_pass(mutates_CFG=True, analysis_only=False)
class _Generators(FunctionPass):  # type: ignore[misc]
    _name = "plyground_generators"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        inline_generators(state.func_ir)
        state.func_ir.blocks = ir_utils.rename_labels(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Idioms(_Generators):
    _name = "plyground_idioms"

    def run_pass(self, state: Any) -> bool:
        _return_any_length(state.func_ir)
        use_tables(state.func_ir)
        _extend_lists(state.func_ir)
        _fill_flats(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        count_in_loops(state.func_ir)
        return True


def _return_any_length(function: ir.FunctionIR) -> None:
    """Where a function's results are tuples of several lengths, make each one `Items`."""
    blocks = function.blocks.values()
    assignments = [one for block in blocks for one in block.find_insts(ir.Assign)]

    def uncast(value: Any) -> Any:
        return value.value if getattr(value, "op", None) == "cast" else value

    def sources(variable: ir.Var, seen: tuple[str, ...]) -> list[Any]:
        found = []
        for value in (one.value for one in assignments if one.target.name == variable.name):
            inner = uncast(value)
            is_step = isinstance(inner, ir.Var) and inner.is_temp and inner.name not in seen
            found += sources(inner, (*seen, inner.name)) if is_step else [value]
        return found

    def length(value: Any) -> int | str | None:
        if getattr(value, "op", None) == "build_tuple" or type(constant_in(value)) is tuple:
            return len(value.items if isinstance(value, ir.Expr) else value.value)
        is_call = getattr(value, "op", None) == "call"
        is_tuple = is_call and constant_in(definition(function, value.func)) is tuple
        return "any" if is_tuple or function.func_id.code.co_name == "legal_actions" else None

    def gather(_: Any, value: Any, define: Any) -> Any:
        if not any(value is one for one in results):
            return value
        made = define(uncast(value))
        return ir.Expr.call(define(ir.Global("tuple", gathered, value.loc)), [made], (), value.loc)

    returns = (one for block in blocks for one in block.find_insts(ir.Return))
    results = [source for one in returns for source in sources(one.value, ())]
    if len(set(map(length, results)) - {None}) > 1:
        rewrite(function, gather)


def _extend_lists(function: ir.FunctionIR) -> None:
    """Write `found += more` as a call of `extend`, from which Numba infers what `[]` holds."""
    assignments = [(b, one) for b in function.blocks.values() for one in b.find_insts(ir.Assign)]
    kinds = [(one.target, getattr(one.value, "op", None)) for _, one in assignments]
    lists = {target.unversioned_name for target, kind in kinds if kind == "build_list"}
    for block, assignment in assignments:
        adding, loc = assignment.value, assignment.loc
        is_adding = getattr(adding, "op", None) == "inplace_binop" and adding.fn is operator.iadd
        if is_adding and adding.lhs.unversioned_name in lists:
            method, result = block.scope.make_temp(loc), block.scope.make_temp(loc)
            place = next(i for i, one in enumerate(block.body) if one is assignment)
            block.body[place:place] = [
                ir.Assign(ir.Expr.getattr(adding.lhs, "extend", loc), method, loc),
                ir.Assign(ir.Expr.call(method, [adding.rhs], (), loc), result, loc),
            ]
            assignment.value = adding.lhs
            # Storing the list back would make it another variable, and leave the first unknown.
            same = adding.lhs, assignment.target
            stores = [one for one in block.find_insts(ir.Assign) if one.target == adding.lhs]
            needless = [id(one) for one in stores if one.value in same]
            block.body = [one for one in block.body if id(one) not in needless]


def _fill_flats(function: ir.FunctionIR) -> None:
    """Write `out.flat = cells` as `out.flat[:] = cells`."""
    for block in function.blocks.values():
        for place, store in reversed(list(enumerate(block.body))):
            if isinstance(store, ir.SetAttr) and store.attr == "flat":
                flat, everything = (block.scope.make_temp(store.loc) for _ in range(2))
                block.body[place : place + 1] = [
                    ir.Assign(ir.Expr.getattr(store.target, "flat", store.loc), flat, store.loc),
                    ir.Assign(
                        ir.Global("everything", slice(None), store.loc), everything, store.loc
                    ),
                    ir.SetItem(flat, everything, store.value, store.loc),
                ]


def _wide_constant(function: ir.FunctionIR, value: Any, define: Any) -> Any:
    """Numba would take a large constant for a uint64, which wraps round."""
    constant = constant_in(value)
    if getattr(value, "op", None) == "getattr":
        module = constant_in(definition(function, value.value))
        constant = getattr(module, value.attr, None) if inspect.ismodule(module) else None
    return ir.Global("wide", WideInt(constant), value.loc) if needs_wide(constant) else value


def _named_tuple_call(function: ir.FunctionIR, value: Any, define: Any) -> Any:
    if getattr(value, "op", None) == "getattr" and value.attr == "_replace":
        return ir.Const(None, value.loc)  # The call is rewritten to do without it.
    is_call = getattr(value, "op", None) == "call"
    return plain_call(value, definition(function, value.func), define) if is_call else value


def _emptiness(function: ir.FunctionIR, value: Any, define: Any) -> Any:
    """Write `moves == []` as a test of the length, since `[]` has no type."""
    if getattr(value, "op", None) == "binop" and value.fn in (operator.eq, operator.ne):
        for side, other in ((value.lhs, value.rhs), (value.rhs, value.lhs)):
            made = definition(function, other)
            if other.is_temp and getattr(made, "op", None) == "build_list" and not made.items:
                test = define(ir.Global("is_empty_list", is_empty_list, value.loc))
                is_empty = ir.Expr.call(test, [side], (), value.loc)
                is_negated = value.fn is operator.ne
                return (
                    ir.Expr.unary(operator.not_, define(is_empty), value.loc)
                    if is_negated
                    else is_empty
                )
    return value


@register_pass(mutates_CFG=True, analysis_only=False)
class _Expressions(_Generators):
    _name = "plyground_expressions"

    def run_pass(self, state: Any) -> bool:
        for rule in (_wide_constant, _named_tuple_call, _emptiness):
            rewrite(state.func_ir, rule)
        return True


class UsersCompiler(FragmentCompiler):
    """Python's arithmetic, over Numba's own tuples."""

    #: Each added pass, and the one that it follows.
    added: tuple[tuple[type, type], ...] = ((_Expressions, InlineClosureLikes),)

    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        for step, earlier in self.added:
            manager.add_pass_after(step, earlier)
        ours = {NopythonTypeInference: Inference, NativeLowering: Lowering}
        manager.passes = [(ours.get(step, step), name) for step, name in manager.passes]
        manager.finalize()
        return [manager]


class TupleCompiler(UsersCompiler):
    added = (*UsersCompiler.added, (_Generators, IRProcessing), (_Idioms, InlineClosureLikes))
