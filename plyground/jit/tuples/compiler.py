"""Numba's compiler, with the steps that let a user's function treat tuples as Python does."""

from typing import Any

from numba.core import cgutils, ir_utils, lowering, types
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
class _Tables(_Generators):
    _name = "plyground_tables"

    def run_pass(self, state: Any) -> bool:
        use_tables(state.func_ir)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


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
        manager.add_pass_after(_Tables, InlineClosureLikes)
        manager.passes = [
            (_Lowering if step is NativeLowering else step, name) for step, name in manager.passes
        ]
        manager.finalize()
        return [manager]
