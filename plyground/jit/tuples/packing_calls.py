"""Python's calls of kernels that hold packed states: it passes and gets them in their own form."""

import functools
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from plyground.jit.tuples.packed import StateLayout
from plyground.jit.tuples.wide import WideInt, needs_wide
from plyground.util.errors import PlygroundError


def with_states(method: Callable[..., Any], cls: type, name: str, layout: StateLayout) -> Any:
    """`method`, which is `cls`'s of this name, with states packed and unpacked on the way."""
    return functools.partial(_call, layout, _state_places(cls, name), method)


@functools.cache
def _state_places(cls: type, name: str) -> tuple[bool, ...] | None:
    """Which arguments may be states, as our own version of the method annotates them.

    A state that is one array looks just like an observation, so its value cannot tell.
    """
    for base in cls.__mro__:
        if name in vars(base) and base.__module__.startswith("plyground."):
            parameters = list(
                inspect.signature(inspect.unwrap(vars(base)[name])).parameters.values()
            )
            hints = (str(parameter.annotation) for parameter in parameters[1:])
            return tuple(bool(re.fullmatch(r"(typing\.)?Any|~?State", hint)) for hint in hints)
    return None


def _call(layout: StateLayout, places: tuple[bool, ...] | None, method: Any, *args: Any) -> Any:
    given = list(args)
    for index, value in enumerate(args):
        is_tuple = isinstance(value, tuple)
        if needs_wide(value):
            given[index] = WideInt(value)
        if is_tuple if places is None else places[index : index + 1] == (True,):
            with suppress(PlygroundError):  # It is something else.
                given[index] = layout.pack(value)
    return _unpacked(layout, method(*given))


def _unpacked(layout: StateLayout, result: Any) -> Any:
    if type(result) is tuple:
        return tuple(_unpacked(layout, part) for part in result)
    return layout.unpack(result) if type(result) is bytes else result
