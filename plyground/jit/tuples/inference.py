"""The types of a user's variables, where Numba's own would not mean what Python does."""

import operator
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from numba.core import ir, types
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NopythonTypeInference, type_inference_stage
from numba.cpython.listobj import ListInstance
from numba.extending import intrinsic

from plyground.jit.tuples.arithmetic import int_signature
from plyground.jit.tuples.rewriting import rewrite
from plyground.jit.tuples.wide import Wide, int128, is_int

#: While a user's function compiles, whether its game has wide ints. None at any other time.
WIDE: ContextVar[bool | None] = ContextVar("wide", default=None)


def narrow_type(kind: Any) -> Any:
    """The type with int64 for each wide int. The cast to it is checked."""
    if isinstance(kind, types.BaseAnonymousTuple) and "int128" in kind.name:
        return types.BaseTuple.from_types(list(map(narrow_type, kind)))
    return types.int64 if kind == int128 else kind


def _uniform(kind: Any) -> Any:
    """Wide ints and others in one tuple, as one type, so that a variable can index it."""
    is_mixed = isinstance(kind, types.Tuple) and int128 in kind.types and all(map(is_int, kind))
    return types.UniTuple(int128, len(kind)) if is_mixed else kind


def sum_signature(function: Any, args: tuple[Any, ...]) -> Any:
    """Of a `sum` of ints, or None."""
    if (
        function is not sum
        or len(args) not in (1, 2)
        or not isinstance(args[0], types.IterableType)
    ):
        return None
    kinds = args[0].iterator_type.yield_type, *args[1:]
    if not all(map(is_int, kinds)) or types.uint64 in kinds:
        return None
    kind = int128 if int128 in kinds else types.int64
    return kind(args[0], *[kind] * (len(args) - 1))


def function_of(kind: Any) -> Any:
    """The Python function that a called variable's type stands for."""
    return kind.typing_key if isinstance(kind, types.Function) else kind


class _Context:
    """Numba's typing context, as the inference of one user's function sees it."""

    def __init__(self, context: Any) -> None:
        self.context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self.context, name)

    def resolve_function_type(self, called: Any, args: Any, kwargs: Any) -> Any:
        function, args = function_of(called), tuple(args)
        own = int_signature(function, args, bool(WIDE.get())) or sum_signature(function, args)
        if own and not kwargs:
            return own
        if function is operator.not_ and isinstance(args[0], types.Container | Wide):
            return types.boolean(types.boolean)
        if not any("int128" in kind.name for kind in args):
            return self.context.resolve_function_type(called, args, kwargs)
        errors = []
        for kinds in _ways_to_pass(function, args):
            try:
                if signature := self.context.resolve_function_type(called, kinds, kwargs):
                    return signature
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return None

    def resolve_setitem(self, target: Any, index: Any, value: Any) -> Any:
        dtype = getattr(target, "dtype", None)
        value = dtype if value == int128 and isinstance(dtype, types.Number) else value
        return self.context.resolve_setitem(target, narrow_type(index), value)

    def resolve_static_setitem(self, target: Any, index: Any, value: Any) -> Any:
        return (
            None if value == int128 else self.context.resolve_static_setitem(target, index, value)
        )

    def unify_pairs(self, first: Any, second: Any) -> Any:
        if types.uint64 in (first, second) and is_int(first) and is_int(second):
            return types.uint64  # Numba would make them floats.
        cls = getattr(first, "instance_class", None)
        if cls is not None and cls is getattr(second, "instance_class", None):
            parts = list(map(self.unify_pairs, first, second))
            return None if None in parts else types.BaseTuple.from_types(parts, cls)
        return type(self.context).unify_pairs(self, first, second)  # It comes back for the parts.

    def unify_types(self, *kinds: Any) -> Any:
        return type(self.context).unify_types(self, *kinds)

    def can_convert(self, fromty: Any, toty: Any) -> Any:
        """With Numba's names for the arguments."""
        can_convert = self.context.can_convert
        return can_convert(fromty, toty) or can_convert(narrow_type(fromty), toty)


def _ways_to_pass(function: Any, args: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """Arguments with wide ints in them: as they are, and then more and more as other types."""
    if function is bool and args == (int128,):
        yield (types.boolean,)
    elif isinstance(function, types.NumberClass) and args == (int128,):
        yield (function.instance_type,)
    elif function is float or any(isinstance(kind, types.Float) for kind in args):
        yield args
        yield tuple(types.float64 if kind == int128 else kind for kind in args)
    uniform = tuple(map(_uniform, args))
    # The second argument is often an index.
    indexing = (*uniform[:1], *map(narrow_type, uniform[1:2]), *uniform[2:])
    yield from dict.fromkeys((uniform, args, indexing, tuple(map(narrow_type, args))))


@register_pass(mutates_CFG=True, analysis_only=False)
class Inference(NopythonTypeInference):  # type: ignore[misc]
    _name = "plyground_inference"

    def run_pass(self, state: Any) -> Any:
        context = state.typingctx
        state.typingctx = _Context(context)
        try:
            _type_empty_lists(state)
            return super().run_pass(state)
        finally:
            state.typingctx = context


def _type_empty_lists(state: Any) -> None:
    """Give each `[]` that nothing is added to the type of the lists that it stands beside."""
    blocks = state.func_ir.blocks.values()
    assignments = [one for block in blocks for one in block.find_insts(ir.Assign)]
    returned = {one.value.name for block in blocks for one in block.find_insts(ir.Return)}
    with_methods = {one.value.value.name for one in assignments if _op(one) == "getattr"}
    idle = {}
    for one in assignments:
        is_empty = _op(one) == "build_list" and not one.value.items
        if is_empty and not _reached(one.target.name, assignments, ()) & with_methods:
            reached = _reached(one.target.name, assignments, ("phi", "cast", "build_tuple"))
            idle[id(one.value)] = reached | returned if reached & returned else reached
    known: dict[str, Any] = {}
    if any(len(others) > 1 for others in idle.values()):
        with suppress(Exception):  # The full inference will say what is wrong.
            contexts = state.typingctx, state.targetctx
            given = state.func_ir, state.args, state.return_type
            known = type_inference_stage(*contexts, *given, raise_errors=False).typemap

    def typed(_: Any, value: Any, define: Any) -> Any:
        if id(value) not in idle:
            return value
        lists = (kind for other in sorted(idle[id(value)]) for kind in _lists_in(known.get(other)))
        kind = define(ir.Global("kind", next(lists, types.List(types.int64)), value.loc))
        return ir.Expr.call(define(ir.Global("list", _new_list, value.loc)), [kind], (), value.loc)

    if idle:
        rewrite(state.func_ir, typed)


@intrinsic
def _new_list(typing_context: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ListInstance.allocate(context, builder, signature.return_type, 0).value

    return kind.instance_type(kind), emit


def _op(assignment: Any) -> Any:
    return getattr(assignment.value, "op", None)


def _reached(name: str, assignments: list[Any], through: tuple[str, ...]) -> set[str]:
    """The variables that a variable's value gets into, by copies and these kinds of expression."""
    links = [one for one in assignments if isinstance(one.value, ir.Var) or _op(one) in through]
    reached = {name}
    while more := {one.target.name for one in links if reached & _read_by(one)} - reached:
        reached |= more
    return reached


def _read_by(assignment: Any) -> set[str]:
    return {variable.name for variable in assignment.list_vars()}


def _lists_in(kind: Any) -> Iterator[Any]:
    if isinstance(kind, types.List) and kind.is_precise():
        yield types.List(kind.dtype)
    for part in kind if isinstance(kind, types.BaseTuple) else ():
        yield from _lists_in(part)
