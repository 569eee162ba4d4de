"""Calls into a user's code: long tuples become `Items` on the way in, and states on the way out."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils, types
from numba.core.runtime.context import NRTContext

from plyground.jit.calls import Callee, emit_call, is_counted, options_for
from plyground.jit.recursion import own_signature
from plyground.jit.tuples import operations as operations  # Numba learns them on import.
from plyground.jit.tuples.compiler import TupleCompiler, UsersCompiler
from plyground.jit.tuples.inference import WIDE, narrow_type
from plyground.jit.tuples.items import SHORT, Items, address_of, allocate, data_of, view
from plyground.jit.tuples.named import compile_methods_with
from plyground.jit.tuples.packed import Packed, StateLayout, fits, is_plain, unpack, widened
from plyground.jit.tuples.tables import word_count
from plyground.jit.tuples.wide import convert, int128, is_int
from plyground.util.context import holding

#: How to open a packed state for the methods of an object, by the name of that object's type.
LAYOUTS: dict[str, StateLayout] = {}


class UsersCallee(Callee):
    """Tries a function with `Items`, and then with Numba's tuples, for what only those can do."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # A slip in a user's rules should raise as in Python, not give 0 or corrupt memory.
        options = options_for(function, _nrt=True, boundscheck=True, error_model="python")
        #: With `Items` and without, for games with narrow ints and for those with wide ones.
        self.dispatchers = [
            [
                numba.njit(**options | {"pipeline_class": compiler})(function)
                for compiler in (TupleCompiler, UsersCompiler)
            ]
            for _ in ("narrow", "wide")
        ]
        #: For the ints' width and the caller's argument types: the dispatcher, or None while it
        #: calls itself, and its own signature.
        self.plans: dict[tuple[bool, tuple[Any, ...]], tuple[Any, Any]] = {}

    def signature_for(self, context: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = tuple(self.dispatchers[0][0].fold_argument_types(args, kwargs)[1])
        key = _is_wide(args), given
        if self.plans.get(key, (None,))[0] is None:
            with holding(WIDE, key[0]):
                self.plans[key] = self._plan(context, args, kwargs)
        inner = self.plans[key][1]
        result = self._result(args, inner.return_type)
        if WIDE.get() is not None:  # The caller is a user's, which holds its states open.
            is_open = _holds_packed(result) or "int128" in inner.return_type.name
            result = inner.return_type if is_open else result
        elif _holds_packed(result) and len(args) > 1 and not any(map(_holds_packed, args)):
            result = inner.return_type
        elif not (context.callstack and context.callstack[0].func_id.code.co_name == "_enter"):
            result = narrow_type(result)  # Only Python and users' code know wide ints.
        return inner.replace(args=given, return_type=result)

    def _plan(self, context: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        def attempt(dispatcher: Any, kinds: tuple[Any, ...]) -> tuple[Any, Any]:
            return dispatcher, types.Dispatcher(dispatcher).get_call_type(context, kinds, kwargs)

        with_items, without = self.dispatchers[_is_wide(args)]
        unpacked = tuple(
            LAYOUTS[args[0].name].open_type() if isinstance(one, Packed) else one for one in args
        )
        opened = tuple(map(_opened, unpacked))
        for kinds in (args, opened):
            if recursive := own_signature(context, self.function, kinds):
                return None, recursive
        try:
            plan = attempt(with_items, opened)
        except Exception:
            with contextlib.suppress(Exception):
                return attempt(without, unpacked)
            raise
        if opened != unpacked and is_counted(self._result(args, plan[1].return_type)):
            with contextlib.suppress(Exception):  # The caller may be ours, and want its state back.
                return attempt(without, unpacked)
        return plan

    def _result(self, args: tuple[Any, ...], result: Any) -> Any:
        """What a caller gets who holds states by value."""
        if not (args and hasattr(args[0], "shape_of")) or any(map(is_counted, args)):
            return result
        fitted = _fitted(result, args[0].shape_of(self.function))
        return result if fitted is None else fitted

    def emit(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dispatcher, inner = self.plans[_is_wide(signature.args), signature.args]
        may_escape = any(map(is_counted, (signature.return_type, *signature.args)))
        may_escape |= "array(" in signature.return_type.name
        references = NRTContext(context, True)
        copies: list[tuple[Any, Any]] = []

        def lend(value: Any, given: Any, wanted: Any, address: Any = None) -> Any:
            if given == wanted:
                return value
            if isinstance(given, Packed):  # A copy, since the callee may write to its arrays.
                owner, words = None, cgutils.alloca_once(builder, value.type)
                if may_escape:
                    owner = references.meminfo_alloc(builder, cgutils.intp_t(8 * given.size))
                    words = builder.bitcast(references.meminfo_data(builder, owner), words.type)
                    copies.append((types.MemInfoPointer(types.voidptr), owner))
                builder.store(value, words)
                first = cgutils.gep_inbounds(builder, words, 0, 0)
                return unpack(context, builder, wanted, given.form, first, owner)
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
        is_narrowed = (inner.return_type, signature.return_type) == (int128, types.int64)
        if is_narrowed and self.function.__name__ == "legal_bits":  # Bit 63 is an action's too.
            return builder.extract_value(result, 0)
        fitted = _cast(context, builder, result, inner.return_type, signature.return_type)
        if fitted is not result:
            references.incref(builder, signature.return_type, fitted)
            copies.append((inner.return_type, result))
        for kind, value in copies:
            references.decref(builder, kind, value)
        return fitted


def _is_wide(args: tuple[Any, ...]) -> bool:
    """Whether a call is of a game with wide ints, or is made by the code of one."""
    if args and hasattr(args[0], "shapes"):
        return "int" in args[0].shapes
    return bool(WIDE.get())


def _cast(context: Any, builder: Any, value: Any, kind: Any, to: Any) -> Any:
    """Numba's cast, but a uint64 with bit 63 set raises, and does not turn negative."""
    if kind == types.uint64 and to == types.int64:
        return convert(context, builder, value, kind, to)
    is_tuples = isinstance(kind, types.BaseTuple) and isinstance(to, types.BaseTuple)
    if kind == to or not (is_tuples and "uint64" in kind.name):
        return context.cast(builder, value, kind, to)
    parts = zip(cgutils.unpack_tuple(builder, value), kind, to, strict=True)
    return context.make_tuple(builder, to, [_cast(context, builder, *part) for part in parts])


def _holds_packed(kind: Any) -> bool:
    parts = kind if isinstance(kind, types.BaseTuple) else [kind]
    return any(isinstance(part, Packed) for part in parts)


def _opened(kind: Any) -> Any:
    """The type with `Items` in place of each long tuple in it."""
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types(list(map(_opened, kind)), kind.instance_class)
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
    return kind in (types.int64, types.float64, int128)


def _fitted(kind: Any, shape: Any) -> Any:
    """The type that a result takes to have this shape, or None if it cannot."""
    if shape == types.none:
        return kind
    if isinstance(shape, Packed):
        return shape if fits(kind, shape.form) else None
    if shape == types.int64:
        return shape if is_int(kind) else None
    if isinstance(kind, Items):
        kind = types.UniTuple(kind.dtype, len(shape))
    if not isinstance(kind, types.BaseAnonymousTuple) or len(kind) != len(shape):
        return None
    parts = list(map(_fitted, kind, shape))
    return None if None in parts else types.BaseTuple.from_types(parts)


def shapes_of(
    examples: dict[str, Any], is_wide: bool = False
) -> tuple[dict[str, Any], StateLayout | None]:
    """Numba's type for each example, where None may be anything, and the start's layout if any."""
    start = examples["initial_state"]
    is_wide = is_wide or (not is_plain(start) and "int128" in repr(StateLayout(start).kind.form))
    held = widened(start) if is_wide else start
    layout = None if is_plain(held) else StateLayout(held)

    def shape(example: Any) -> Any:
        if layout and example is start:
            return layout.kind
        if type(example) is tuple:
            return types.BaseTuple.from_types(list(map(shape, example)))
        return types.int64 if hasattr(example, "__index__") else types.none

    shapes = {name: shape(example) for name, example in examples.items()}
    return shapes | ({"int": int128} if is_wide else {}), layout


compile_methods_with(functools.cache(UsersCallee))
