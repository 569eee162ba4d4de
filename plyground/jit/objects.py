"""`Compiled`: ordinary classes whose methods run as machine code."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np
from gymnasium import Space
from numba.extending import NativeValue, typeof_impl, unbox
from numpy.typing import NDArray

from plyground.jit.bounds import check_flat_indices
from plyground.jit.entries import entry_point
from plyground.jit.fallbacks import DISABLED, on_words
from plyground.jit.functions import is_ours, kernel_members
from plyground.jit.pointers import Pointer
from plyground.jit.python_calls import holding_objects
from plyground.jit.structs import WORD, Struct, pack
from plyground.jit.tuples.boundary import LAYOUTS, shapes_of
from plyground.jit.tuples.packed import PackedState, StateLayout
from plyground.jit.tuples.packing_calls import with_states
from plyground.jit.tuples.tables import tables_of


class Synchronizer:
    """An attribute that keeps its owner's arrays true to something that Python may change.

    Python calls `refresh` each time before it enters machine code that can reach the owner.
    """

    def refresh(self) -> None:
        raise NotImplementedError


# Attributes of these types describe an object. Kernels cannot see them and do not need to.
_DESCRIPTIVE = (str, Mapping, Space, Synchronizer, type(None))
#: Where an object keeps its layout, and the one for kernels that call a Python game back.
_LAYOUT, _LAYOUT_OVER_PYTHON = "_layout", "_layout_over_python"


class Compiled:
    """Inherit from this to have Numba compile a class's methods when they are first called.

    The object is compiled if each attribute is a number, a tuple of numbers, a contiguous array
    or another compiled object. If it holds anything else, such as a plain Python game, the same
    methods run interpreted. Attributes are fixed from the first call on, so keep what changes
    in arrays. Methods take positional arguments only.
    """

    #: Whether compiled code holds a user's game itself, and not the stand-in of core/seam.py.
    _inlines_rules = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, member in kernel_members(cls).items():
            # A method that a compiled base already wraps is inherited as it is.
            if inspect.isfunction(member) and not isinstance(getattr(cls, name), _Method):
                setattr(cls, name, _Method(name, member))

    def __setattr__(self, name: str, value: object) -> None:
        is_in_use = vars(self).get(_LAYOUT) or vars(self).get(_LAYOUT_OVER_PYTHON)
        if is_in_use and not isinstance(value, _DESCRIPTIVE):
            raise AttributeError(f"Cannot set {name}: compiled code already uses this object.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """The attributes alone: a copy lives at another address, and packs itself again."""
        return {
            name: value
            for name, value in vars(self).items()
            if name not in (_LAYOUT, _LAYOUT_OVER_PYTHON)
            and not isinstance(getattr(type(self), name, None), _Method)
        }


@dataclass
class _Layout:
    struct: Struct
    words: NDArray[np.int64]
    address: int
    owners: tuple[object, ...]  # Keeps alive all that `words` points to.
    synchronizers: tuple[Synchronizer, ...]  # Its own, and those of its parts.
    states: StateLayout | None  # Of its game, if that has packed states.
    stand_in: Any = None  # See `stand_in_for`.


def is_compiled(value: object) -> bool:
    """Whether this object's methods run as machine code."""
    return not DISABLED and layout_of(value) is not None


def python_attributes(value: Compiled) -> list[str]:
    """The attributes that make this object run interpreted."""
    attributes = Compiled.__getstate__(value)
    slow = [name for name, attribute in attributes.items() if not _compiles(attribute)]
    tables = _tables(type(value), attributes) if slow else {}  # They may hold wide ints.
    return [name for name in slow if name not in tables or isinstance(attributes[name], list)]


def _tables(cls: type, attributes: dict[str, Any]) -> Mapping[str, Any]:
    # Where our own methods read the attributes, they count on Numba's tuples.
    is_users = not any(is_ours(base) and Compiled in base.__mro__[1:] for base in cls.__mro__)
    return tables_of(cls, attributes) if is_users else {}


def _compiles(attribute: object) -> bool:
    if isinstance(attribute, Pointer):
        return not attribute.is_python
    return bool(isinstance(attribute, _DESCRIPTIVE) or pack(attribute) or layout_of(attribute))


def stand_in_for(value: Any) -> Any:
    """What our kernels hold in an object's place: the result of its `_stand_in`, or itself."""
    if DISABLED or not hasattr(type(value), "_stand_in"):
        return value
    if (layout := layout_of(value)) is None:
        return value._stand_in() or value
    if layout.stand_in is None:
        layout.stand_in = value._stand_in() or False
    return layout.stand_in or value


def interpreted(value: Any) -> Any:
    """A copy of a compiled object, in which all that a user wrote runs as Python."""
    if not is_compiled(value) or is_ours(type(value)):
        return value
    copy = object.__new__(type(value))
    parts = {name: interpreted(part) for name, part in Compiled.__getstate__(value).items()}
    vars(copy).update(parts, _layout=None)
    for base in filter(is_ours, type(value).__mro__):
        for name, method in vars(base).items():
            if isinstance(method, _Method) and getattr(type(value), name) is method:
                vars(copy)[name] = on_words(getattr(value, name))
    return copy


def layout_of(value: object) -> _Layout | None:
    if not isinstance(value, Compiled):
        return None
    if _LAYOUT not in vars(value):
        layout = None if python_attributes(value) else _lay_out(value, _parts(value))
        vars(value).setdefault(_LAYOUT, layout)
    found: _Layout | None = vars(value)[_LAYOUT]
    return found


def _layout_over_python(value: object) -> _Layout | None:
    """For one of our objects that would be compiled, but for a Python game."""
    if not (isinstance(value, Compiled) and is_ours(type(value))) or value._inlines_rules:
        return None
    if _LAYOUT_OVER_PYTHON not in vars(value):
        parts = _parts(value)
        fits = all(
            isinstance(part, Pointer) or _compiles(part) or _layout_over_python(part)
            for part in parts.values()
        )
        vars(value).setdefault(_LAYOUT_OVER_PYTHON, _lay_out(value, parts) if fits else None)
    found: _Layout | None = vars(value)[_LAYOUT_OVER_PYTHON]
    return found


def _parts(value: Compiled) -> dict[str, Any]:
    """The attributes, as compiled code has them."""
    attributes = Compiled.__getstate__(value)
    if value._inlines_rules or not is_ours(type(value)):
        return attributes
    return {name: stand_in_for(attribute) for name, attribute in attributes.items()}


def _lay_out(value: Compiled, attributes: dict[str, Any]) -> _Layout:
    fields, words, owners, synchronizers = {}, list[int](), [], list[Synchronizer]()
    cls, (shapes, states) = type(value), _shapes(value)
    attributes |= _tables(cls, attributes)
    for name, attribute in sorted(attributes.items()):
        part = layout_of(attribute) or _layout_over_python(attribute)
        if packed := (part.struct, [part.address]) if part else pack(attribute):
            fields[name] = packed[0], len(words)
            words += packed[1]
            owners.append(part or attribute)
            synchronizers += getattr(part or attribute, "synchronizers", ())
            states = states or (part.states if part else None)
            states = attribute.layout if isinstance(attribute, PackedState) else states
        elif isinstance(attribute, Synchronizer):
            synchronizers.append(attribute)
    array, struct = np.array(words, np.int64), Struct(cls, fields, shapes)
    if states:
        LAYOUTS.setdefault(struct.name, states)
    distinct = tuple(dict.fromkeys(synchronizers))
    return _Layout(struct, array, array.ctypes.data, tuple(owners), distinct, states)


def _shapes(value: Compiled) -> tuple[dict[str, Any], StateLayout | None]:
    """A user's method may leave a tuple's length open, where `_example_results` settles it."""
    if not is_ours(type(value)) and hasattr(value, "_example_results"):
        copy: Any = object.__new__(type(value))
        vars(copy).update(Compiled.__getstate__(value), _layout=None)
        with contextlib.suppress(Exception):  # The compiled call will say what is wrong.
            return shapes_of(copy._example_results(), copy.wide_ints)
    return {}, None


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
        layout, function = layout_of(instance), self.__wrapped__
        if DISABLED and layout and is_ours(function):
            return on_words(MethodType(function, instance))
        is_own = getattr(type(instance), self.name) is self  # Not so when reached through super().
        stand_in: Any = stand_in_for(instance) if layout and is_own else instance
        if stand_in is not instance and self.name in stand_in._serves:
            bound = getattr(stand_in, self.name)
        elif DISABLED or not (bound := self.bind(instance)):
            return MethodType(function, instance)
        if is_own:
            vars(instance)[self.name] = bound
        return bound

    def bind(self, instance: Compiled) -> Any:
        """The method's own entry point, or None if it must run interpreted."""
        layout, function = layout_of(instance), self.__wrapped__
        calls_python = layout is None and hasattr(function, "over_python_rules")
        if (layout := _layout_over_python(instance) if calls_python else layout) is None:
            return None
        bound = functools.partial(
            entry_point(layout.struct, function, calls_python), layout.address
        )
        if calls_python:
            objects = [name == "state" for name in inspect.signature(function).parameters][1:]
            bound = functools.partial(holding_objects, bound, objects)
        if layout.synchronizers:
            bound = functools.partial(_refreshed, layout.synchronizers, bound)
        if layout.states:
            bound = with_states(bound, type(instance), self.name, layout.states)
        vars(bound)["layout"] = layout
        return bound


def _refreshed(
    synchronizers: tuple[Synchronizer, ...], method: Callable[..., Any], *args: Any
) -> Any:
    for synchronizer in synchronizers:
        synchronizer.refresh()
    return method(*args)


def _type_argument(value: Compiled, context: Any) -> Struct | None:
    if (layout := layout_of(value)) is None:
        return None
    for synchronizer in layout.synchronizers:  # Numba asks for an argument's type at every call.
        synchronizer.refresh()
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
