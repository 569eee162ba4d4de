"""`replace`, and what Python does with tuples that Numba does not.

Each `overload` is given the arguments' types, and returns the code for them or None.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar, cast

import numba.extending
import numpy as np
from numba.core import cgutils, imputils, types
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.cpython.listobj import ListInstance
from numba.extending import intrinsic, lower_builtin

from plyground.jit.calls import Callee, options_for
from plyground.jit.tuples.items import Items, blank, position, put, stays_in_registers, window

T = TypeVar("T", bound=tuple[Any, ...])

_OPTIONS = {"jit_options": options_for(None, _nrt=True), "strict": False}
overload: Any = functools.partial(numba.extending.overload, **_OPTIONS)
overload_method: Any = functools.partial(numba.extending.overload_method, **_OPTIONS)


def replace(state: T, index: SupportsIndex, value: Any) -> T:
    """A copy of a tuple with the item at `index` changed, in plain and compiled rules alike.

    As in Python, a negative index counts from the end, and one out of range raises IndexError.
    """
    if not isinstance(state, tuple):
        raise TypeError(f"replace takes a tuple, not {type(state).__name__}.")
    items = list(state)
    try:
        items[operator.index(index)] = value
    except IndexError:
        raise IndexError("tuple index out of range") from None
    return cast("T", getattr(state, "_make", tuple)(items))


def _plain(kind: Any) -> Any:
    """Python has one int and one float, however narrow the array that an item came from."""
    if isinstance(kind, types.BaseAnonymousTuple):
        return types.BaseTuple.from_types([_plain(part) for part in kind])
    if isinstance(kind, types.Integer | types.Boolean):
        return types.int64
    return types.float64 if isinstance(kind, types.Float) else kind


def _is_tuple(kind: Any) -> bool:
    return isinstance(kind, Items | types.UniTuple)


def _common(*kinds: Any) -> Any:
    return cpu_target.typing_context.unify_types(*map(_plain, kinds))


@overload(replace, prefer_literal=True)
def _replace(state: Any, index: Any, value: Any) -> Any:
    if not isinstance(index, types.Integer):
        return None
    if isinstance(state, types.BaseAnonymousTuple) and isinstance(index, types.IntegerLiteral):
        if not -len(state) <= index.literal_value < len(state):
            return None
        before = index.literal_value % len(state)
        after = before + 1
        return lambda state, index, value: state[:before] + (value,) + state[after:]  # noqa: RUF005
    if not _is_tuple(state):
        return None
    if _common(state.dtype, value) != _plain(state.dtype):
        raise TypingError(f"replace cannot put {_plain(value)} among {_plain(state.dtype)}.")
    if isinstance(state, types.UniTuple):
        return lambda state, index, value: _with_item(state, index, value)

    def copy_and_put(state: Any, index: Any, value: Any) -> Any:
        if not -len(state) <= index < len(state):
            raise IndexError("tuple index out of range")
        made, changed = blank(state, len(state)), index + len(state) if index < 0 else index
        for place, item in enumerate(state):
            if place == changed:
                put(made, place, value)
            else:
                put(made, place, item)
        return made

    return copy_and_put


@intrinsic
def _with_item(typing_context: Any, items: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = position(context, builder, args[1], index, cgutils.intp_t(len(kind)))
        if stays_in_registers(kind):
            parts = [
                builder.select(builder.icmp_signed("==", place, place.type(at)), args[2], item)
                for at, item in enumerate(cgutils.unpack_tuple(builder, args[0]))
            ]
            return context.make_tuple(builder, kind, parts)
        copy = cgutils.alloca_once_value(builder, args[0])
        builder.store(args[2], builder.gep(copy, [place.type(0), place]))
        return imputils.impl_ret_borrowed(context, builder, kind, builder.load(copy))

    kind = _plain(items)
    return kind(kind, index, kind.dtype), emit


def gathered(source: Any) -> Any:
    """`tuple(source)`, but `Items` even if the source is a tuple of known length."""


@overload(gathered)
def _gather(source: Any) -> Any:
    if isinstance(source, Items):
        return lambda source: source
    if source == types.Tuple(()):
        no_ints = Items(types.int64)
        return lambda source: blank(no_ints, 0)
    if not isinstance(source, types.IterableType):
        return None
    if not isinstance(source, types.Sequence | types.Array | types.RangeType):
        return lambda source: gathered(list(source))
    kind = Items(_plain(source.iterator_type.yield_type))

    def gather(source: Any) -> Any:
        made = blank(kind, len(source))
        for place, item in enumerate(source):
            put(made, place, item)
        return made

    return gather


@overload(tuple)
def _tuple(source: Any) -> Any:
    return None if isinstance(source, types.BaseTuple) else _gather(source)


@overload(reversed)
def _reversed(source: Any) -> Any:
    return lambda source: gathered(source)[::-1]


def _slice(items: Any, cut: slice) -> Any:
    start, stop, step = cut.indices(len(items))
    places = range(start, stop, step)
    if step == 1:
        return window(items, start, len(places))
    made = blank(items, len(places))
    for place, source in enumerate(places):
        put(made, place, items[source])
    return made


@lower_builtin(operator.getitem, Items, types.SliceType)
def _lower_slice(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    slicer = Callee(_slice)
    return slicer.emit(
        context, builder, slicer.resolve(context.typing_context, signature.args, {}), args
    )


@overload(operator.getitem)
def _index_or_slice(items: Any, cut: Any) -> Any:
    if _is_tuple(items) and isinstance(cut, types.Boolean):
        return lambda items, cut: items[int(cut)]
    if isinstance(items, types.UniTuple) and isinstance(cut, types.SliceType):
        return lambda items, cut: gathered(items)[cut]
    return None


@overload(operator.add)
@overload(operator.iadd)
def _join(first: Any, second: Any) -> Any:
    if not (isinstance(first, Items) or isinstance(second, Items)):
        return None
    if first == types.Tuple(()):  # How `(*cells, player)` starts.
        return lambda first, second: second
    dtype = _is_tuple(first) and _is_tuple(second) and _common(first.dtype, second.dtype)
    if not isinstance(dtype, types.Type):
        return None
    kind = Items(dtype)

    def join(first: Any, second: Any) -> Any:
        made = blank(kind, len(first) + len(second))
        for place, item in enumerate(first):
            put(made, place, item)
        for place, other in enumerate(second):
            put(made, len(first) + place, other)
        return made

    return join


@overload(operator.mul)
@overload(operator.imul)
def _repeat(items: Any, times: Any) -> Any:
    if isinstance(items, types.Integer) and _is_tuple(times):
        return lambda items, times: times * items
    if not (_is_tuple(items) and isinstance(times, types.Integer)):
        return None
    kind = Items(_plain(items.dtype))

    def repeat(items: Any, times: Any) -> Any:
        if len(items) and times > 2**40 // len(items):
            raise MemoryError("The tuple is too long.")
        made = blank(kind, len(items) * times if times > 0 else 0)
        for place in range(len(made)):
            put(made, place, items[place % len(items)])
        return made

    return repeat


def _compare_by(compare: Callable[[Any, Any], bool]) -> None:
    def ordered(first: Any, second: Any) -> bool:
        for mine, theirs in zip(first, second):  # noqa: B905 (Numba's has no `strict`.)
            if mine != theirs:
                return compare(mine, theirs)
        return compare(len(first), len(second))

    def choose(first: Any, second: Any) -> Any:
        is_ours = isinstance(first, Items) or isinstance(second, Items)
        if is_ours and types.Tuple(()) in (first, second):
            return lambda first, second: compare(len(first), len(second))
        return ordered if is_ours and _is_tuple(first) and _is_tuple(second) else None

    overload(compare)(choose)


for _operator in (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge):
    _compare_by(_operator)


@overload_method(Items, "count")
@overload_method(types.UniTuple, "count")
def _count(items: Any, value: Any) -> Any:
    def count(items: Any, value: Any) -> int:
        found = 0
        for item in items:
            found += item == value
        return found

    return count


@overload_method(Items, "index")
def _index(items: Any, value: Any) -> Any:
    def index(items: Any, value: Any) -> int:
        for place, item in enumerate(items):
            if item == value:
                return place
        raise ValueError("tuple.index(x): x not in tuple")

    return index


@overload(sum)
def _sum(items: Any, start: Any = 0) -> Any:
    def add_up(items: Any, start: Any = 0) -> Any:
        total = start
        for item in items:
            total = total + item
        return total

    return add_up if isinstance(items, Items) else None


def _stop_at(builtin: Callable[..., bool], truth: bool) -> None:
    def search(items: Any) -> bool:
        for item in items:
            if bool(item) == truth:
                return truth
        return not truth

    overload(builtin)(lambda items: search)


_stop_at(any, True)
_stop_at(all, False)


@intrinsic
def is_empty_list(typing_context: Any, items: Any) -> Any:
    """`items == []`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.is_null(builder, ListInstance(context, builder, items, args[0]).size)

    return (types.boolean(items), emit) if isinstance(items, types.List) else None


@overload_method(types.Array, "tolist")
def _to_list(array: Any) -> Any:
    return (lambda array: list(gathered(array))) if array.ndim == 1 else None


@overload(float)
def _float(truth: Any) -> Any:
    """So that a move's points may be whether it won."""
    return (lambda truth: 1.0 if truth else 0.0) if isinstance(truth, types.Boolean) else None


@overload(np.array)
def _copy(array: Any) -> Any:
    return (lambda array: array.copy()) if isinstance(array, types.Array) else None


@overload(np.reshape)
def _reshape(items: Any, shape: Any) -> Any:
    if isinstance(items, types.Sequence):
        return lambda items, shape: np.array(items).reshape(shape)
    return None


@overload(operator.setitem)
def _fill_flat(flat: Any, cut: Any, items: Any) -> Any:
    def fill(flat: Any, cut: Any, items: Any) -> None:
        start, stop, step = cut.indices(len(flat) if len(items) else 0)
        source = 0
        for place in range(start, stop, step):  # NumPy repeats items that are too few.
            flat[place] = items[source]
            source = source + 1 if source + 1 < len(items) else 0

    def fill_from_array(flat: Any, cut: Any, items: Any) -> None:
        flat[cut] = gathered(items.flat if is_array else items)

    is_array = isinstance(items, types.Array)
    is_flat_slice = isinstance(flat, types.NumpyFlatType) and isinstance(cut, types.SliceType)
    if is_flat_slice and isinstance(items, types.Array | types.NumpyFlatType):
        return fill_from_array
    return fill if is_flat_slice and isinstance(items, types.Sequence) else None
