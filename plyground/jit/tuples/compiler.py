"""Numba's compiler, with the steps that let a user's function treat tuples as Python does."""

import operator
from typing import Any

from numba.core import cgutils, ir, ir_utils, lowering, types
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import InlineClosureLikes, IRProcessing

from plyground.jit.fragments import FragmentCompiler
from plyground.jit.tuples.generators import inline_generators
from plyground.jit.tuples.items import address_of, position
from plyground.jit.tuples.tables import use_tables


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
        use_tables(state.func_ir)
        _extend_lists(state.func_ir)
        _fill_flats(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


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


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_getitem(self, wanted: Any, expr: Any, items: Any, index: Any, signature: Any) -> Any:
        """A short tuple's item is one load too, in place of Numba's switch."""
        context, builder = self.context, self.builder
        kind, index_type = self.typeof(items.name), self.typeof(index.name)
        if not (isinstance(kind, types.UniTuple) and isinstance(index_type, types.Integer)):
            return super().lower_getitem(wanted, expr, items, index, signature)
        size = cgutils.intp_t(len(kind))
        place = position(context, builder, self.loadvar(index.name), index_type, size)
        address = address_of(builder, self.loadvar(items.name))
        item = builder.load(builder.gep(address, [place.type(0), place]))
        self.incref(kind.dtype, item)
        return context.cast(builder, item, kind.dtype, wanted)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):  # type: ignore[misc]
    _name = "plyground_lowering"
    lowering_class = _Lower


class TupleCompiler(FragmentCompiler):
    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        manager.add_pass_after(_Generators, IRProcessing)
        manager.add_pass_after(_Idioms, InlineClosureLikes)
        manager.passes = [
            (_Lowering if step is NativeLowering else step, name) for step, name in manager.passes
        ]
        manager.finalize()
        return [manager]
