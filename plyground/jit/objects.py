"""`Compiled`: ordinary classes whose methods run as machine code."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numba
import numpy as np
from gymnasium import Space
from numba.core import types
from numba.extending import NativeValue, intrinsic, typeof_impl, unbox
from numpy.typing import NDArray

from plyground.jit.bounds import check_flat_indices
from plyground.jit.cache import KernelCache
from plyground.jit.fragments import EntryCompiler
from plyground.jit.functions import callee, is_ours, kernel_members
from plyground.jit.structs import WORD, Struct, pack
from plyground.jit.tuples.boundary import shapes_of
from plyground.jit.tuples.tables import tables_of
from plyground.jit.twins import DISABLED, on_words


class Watcher:
    """An attribute that keeps its owner's arrays true to something that Python may change.

    Python calls `refresh` each time before it enters machine code that can reach the owner.
    """

    def refresh(self) -> None:
        raise NotImplementedError


# Attributes of these types describe an object. Kernels cannot see them and do not need to.
_DESCRIPTIVE = (str, Mapping, Space, Watcher, type(None))


class Compiled:
    """Inherit from this to have Numba compile a class's methods when they are first called.

    The object is compiled if each attribute is a number, a tuple of numbers, a contiguous array
    or another compiled object. If it holds anything else, such as a plain Python game, the same
    methods run interpreted. Attributes are fixed from the first call on, so keep what changes
    in arrays. Methods take positional arguments only.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, member in kernel_members(cls).items():
            # A method that a compiled base already wraps is inherited as it is.
            if inspect.isfunction(member) and not isinstance(getattr(cls, name), _Method):
                setattr(cls, name, _Method(name, member))

    def __setattr__(self, name: str, value: object) -> None:
        if vars(self).get("_layout") and not isinstance(value, _DESCRIPTIVE):
            raise AttributeError(f"Cannot set {name}: compiled code already uses this object.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """The attributes alone: a copy lives at another address, and packs itself again."""
        return {
            name: value
            for name, value in vars(self).items()
            if name != "_layout" and not isinstance(getattr(type(self), name, None), _Method)
        }


@dataclass(frozen=True)
class _Layout:
    struct: Struct
    words: NDArray[np.int64]
    address: int
    owners: tuple[object, ...]  # Keeps alive all that `words` points to.
    watchers: tuple[Watcher, ...]  # Its own, and those of its parts.


def is_compiled(value: object) -> bool:
    """Whether this object's methods run as machine code."""
    return not DISABLED and _layout_of(value) is not None


def python_attributes(value: Compiled) -> list[str]:
    """The attributes that make this object run interpreted."""
    return [
        name
        for name, attribute in Compiled.__getstate__(value).items()
        if not (isinstance(attribute, _DESCRIPTIVE) or pack(attribute) or _layout_of(attribute))
    ]


def interpreted(value: Any) -> Any:
    """A twin of a compiled object, in which all that a user wrote runs as Python."""
    if not is_compiled(value) or is_ours(type(value)):
        return value
    twin = object.__new__(type(value))
    parts = {name: interpreted(part) for name, part in Compiled.__getstate__(value).items()}
    vars(twin).update(parts, _layout=None)
    for base in filter(is_ours, type(value).__mro__):
        for name, method in vars(base).items():
            if isinstance(method, _Method) and getattr(type(value), name) is method:
                vars(twin)[name] = on_words(getattr(value, name))
    return twin


def _layout_of(value: object) -> _Layout | None:
    if not isinstance(value, Compiled):
        return None
    if "_layout" not in vars(value):
        vars(value).setdefault("_layout", None if python_attributes(value) else _lay_out(value))
    layout: _Layout | None = vars(value)["_layout"]
    return layout


def _lay_out(value: Compiled) -> _Layout:
    fields, words, owners, watchers = {}, list[int](), [], list[Watcher]()
    cls, attributes = type(value), Compiled.__getstate__(value)
    # Where our own methods read the attributes, they count on Numba's tuples.
    if not any(is_ours(base) and Compiled in base.__mro__[1:] for base in cls.__mro__):
        attributes |= tables_of(cls, attributes)
    for name, attribute in sorted(attributes.items()):
        part = _layout_of(attribute)
        if packed := (part.struct, [part.address]) if part else pack(attribute):
            fields[name] = packed[0], len(words)
            words += packed[1]
            owners.append(part or attribute)
            watchers += part.watchers if part else ()
        elif isinstance(attribute, Watcher):
            watchers.append(attribute)
    array, struct = np.array(words, np.int64), Struct(cls, fields, _shapes(value))
    return _Layout(struct, array, array.ctypes.data, tuple(owners), tuple(dict.fromkeys(watchers)))


def _shapes(value: Compiled) -> dict[str, Any]:
    """A user's method may leave a tuple's length open, where `_example_results` settles it."""
    if not is_ours(type(value)) and hasattr(value, "_example_results"):
        twin: Any = object.__new__(type(value))
        vars(twin).update(Compiled.__getstate__(value), _layout=None)
        with contextlib.suppress(Exception):  # The compiled call will say what is wrong.
            return shapes_of(twin._example_results())
    return {}


class _Method:
    """Picks the compiled or the interpreted method, once for each object."""

    is_kernel = True

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name = name
        self.__wrapped__ = function
        self.__doc__ = function.__doc__

    def __call__(self, instance: Compiled, *args: Any) -> Any:
        return self.__get__(instance)(*args)

    def __get__(self, instance: Compiled | None, owner: type | None = None) -> Any:
        if instance is None:
            return self
        layout = _layout_of(instance)
        if layout is None:
            return MethodType(self.__wrapped__, instance)
        if DISABLED:
            method = MethodType(self.__wrapped__, instance)
            return on_words(method) if is_ours(self.__wrapped__) else method
        bound = functools.partial(_entry_point(layout.struct, self.__wrapped__), layout.address)
        if layout.watchers:
            bound = functools.partial(_refreshed, layout.watchers, bound)
        vars(bound)["layout"] = layout
        if getattr(type(instance), self.name) is self:  # Not so when reached through super().
            vars(instance)[self.name] = bound
        return bound


def _refreshed(watchers: tuple[Watcher, ...], method: Callable[..., Any], *args: Any) -> Any:
    for watcher in watchers:
        watcher.refresh()
    return method(*args)


def _enter(address: int, *args: Any) -> Any:
    return method(at(address), *args)  # type: ignore[name-defined]  # noqa: F821


@functools.cache
def _entry_point(struct: Struct, function: Callable[..., Any]) -> Any:
    """A copy of `_enter` for one method. It takes `self` as an int, which dispatches fastest."""

    def at(typing_context: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], WORD.as_pointer())

        return struct(types.int64), emit

    method = SimpleNamespace(_numba_type_=callee(function).function_type(function))
    scope = {"__name__": __name__, "method": method, "at": intrinsic(at)}
    entry = FunctionType(_enter.__code__, scope)
    entry.__qualname__ = "-".join([struct.name, *function.__qualname__.split(".")[-2:]])
    entry.__qualname__ = entry.__qualname__.replace("<", "").replace(">", "")
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=EntryCompiler)(entry)
    dispatcher._cache = KernelCache(entry.__qualname__, struct)
    return dispatcher


def _type_argument(value: Compiled, context: Any) -> Struct | None:
    if (layout := _layout_of(value)) is None:
        return None
    for watcher in layout.watchers:  # Numba asks for an argument's type at every call.
        watcher.refresh()
    return layout.struct


def _unbox_argument(struct: Struct, value: Any, context: Any) -> Any:
    layout = context.pyapi.object_getattr_string(value, "_layout")
    address = context.pyapi.object_getattr_string(layout, "address")
    word = context.pyapi.long_as_longlong(address)
    context.pyapi.decref(address)
    context.pyapi.decref(layout)
    return NativeValue(context.builder.inttoptr(word, WORD.as_pointer()))


check_flat_indices()
typeof_impl.register(Compiled)(_type_argument)
unbox(Struct)(_unbox_argument)
