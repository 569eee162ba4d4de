"""Calls into a user's code: long tuples become `Items` on the way in, and states on the way out."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils, types
from numba.core.runtime.context import NRTContext

from plyground.jit.calls import Callee, emit_call, is_counted, options_for
from plyground.jit.fragments import FragmentCompiler
from plyground.jit.recursion import own_signature
from plyground.jit.tuples import operations as operations  # Numba learns them on import.
from plyground.jit.tuples.compiler import TupleCompiler
from plyground.jit.tuples.items import SHORT, Items, address_of, allocate, data_of, view
from plyground.jit.tuples.tables import word_count


class UsersCallee(Callee):
    """Tries a function with `Items`, and then as Numba alone has it, for what only that can do."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # A slip in a user's rules should raise as in Python, not give 0 or corrupt memory.
        options = options_for(function, _nrt=True, boundscheck=True, error_model="python")
        self.with_items, self.as_it_is = (
            numba.njit(**options | {"pipeline_class": compiler})(function)
            for compiler in (TupleCompiler, FragmentCompiler)
        )
        #: For the caller's argument types: the dispatcher, or None while it calls itself, and its
        #: own signature.
        self.plans: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def signature_for(self, context: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = tuple(self.as_it_is.fold_argument_types(args, kwargs)[1])
        if self.plans.get(given, (None,))[0] is None:
            self.plans[given] = self._plan(context, args, kwargs)
        _, inner = self.plans[given]
        return inner.replace(args=given, return_type=self._result(args, inner.return_type))

    def _plan(self, context: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        def as_it_is() -> tuple[Any, Any]:
            return self.as_it_is, types.Dispatcher(self.as_it_is).get_call_type(
                context, args, kwargs
            )

        opened = tuple(map(_opened, args))
        for kinds in (args, opened):
            if recursive := own_signature(context, self.function, kinds):
                return None, recursive
        try:
            inner = types.Dispatcher(self.with_items).get_call_type(context, opened, kwargs)
        except Exception:
            with contextlib.suppress(Exception):
                return as_it_is()
            raise
        if opened != args and is_counted(self._result(args, inner.return_type)):
            with contextlib.suppress(Exception):  # The caller may be ours, and want its state back.
                return as_it_is()
        return self.with_items, inner

    def _result(self, args: tuple[Any, ...], result: Any) -> Any:
        """What a caller gets who holds states by value."""
        if not (args and hasattr(args[0], "shape_of")) or any(map(is_counted, args)):
            return result
        fitted = _fitted(result, args[0].shape_of(self.function))
        return result if fitted is None else fitted

    def emit(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dispatcher, inner = self.plans[signature.args]
        may_escape = any(map(is_counted, (signature.return_type, *signature.args)))
        copies: list[tuple[Any, Any]] = []

        def lend(value: Any, given: Any, wanted: Any, address: Any = None) -> Any:
            if given == wanted:
                return value
            address = address or address_of(builder, value)
            if not isinstance(wanted, Items):
                parts = cgutils.unpack_tuple(builder, value, len(given))
                places = [cgutils.gep_inbounds(builder, address, 0, i) for i in range(len(given))]
                lent = list(map(lend, parts, given, wanted, places))
                return context.make_tuple(builder, wanted, lent)
            size = cgutils.intp_t(len(given))
            if not may_escape:
                return view(context, builder, wanted, address, size)
            copy = allocate(context, builder, wanted, size)
            builder.store(value, builder.bitcast(data_of(builder, copy), value.type.as_pointer()))
            copies.append((wanted, copy))
            return copy

        lent = list(map(lend, values, signature.args, inner.args))
        result = emit_call(context, builder, dispatcher, inner, lent)
        fitted = context.cast(builder, result, inner.return_type, signature.return_type)
        references = NRTContext(context, True)
        if fitted is not result:
            references.incref(builder, signature.return_type, fitted)
            copies.append((inner.return_type, result))
        for kind, value in copies:
            references.decref(builder, kind, value)
        return fitted


def _opened(kind: Any) -> Any:
    """The type with `Items` in place of each long tuple in it."""
    if not isinstance(kind, types.BaseAnonymousTuple):
        return kind
    parts = [_opened(part) for part in kind]
    is_long = isinstance(kind, types.UniTuple) and word_count(kind) > SHORT
    if is_long and parts[0] == kind.dtype and _is_words(kind):
        return Items(kind.dtype)
    return types.BaseTuple.from_types(parts)


def _is_words(kind: Any) -> bool:
    if isinstance(kind, types.BaseAnonymousTuple):
        return all(map(_is_words, kind))
    return kind in (types.int64, types.float64)


def _fitted(kind: Any, shape: Any) -> Any:
    """The type that a result takes to have this shape, or None if it cannot."""
    if shape == types.none:
        return kind
    if shape == types.int64:
        return shape if isinstance(kind, types.Integer | types.Boolean) else None
    if isinstance(kind, Items):
        kind = types.UniTuple(kind.dtype, len(shape))
    if not isinstance(kind, types.BaseAnonymousTuple) or len(kind) != len(shape):
        return None
    parts = list(map(_fitted, kind, shape))
    return None if None in parts else types.BaseTuple.from_types(parts)


def shapes_of(examples: dict[str, Any]) -> dict[str, Any]:
    """Numba's type for each example that is ints in tuples. None is a part that may be anything."""

    def shape(example: Any) -> Any:
        if type(example) is tuple:
            return types.BaseTuple.from_types(list(map(shape, example)))
        return types.int64 if hasattr(example, "__index__") else types.none

    return {name: shape(example) for name, example in examples.items()}
