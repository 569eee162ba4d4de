"""Vectors whose count of lanes is a `Fixed` attribute, which Numba's typing must see as such."""

from collections.abc import Callable
from typing import Any

from numba.core import types

from plyground.jit.fallbacks import with_fallback
from plyground.jit.functions import inline, jit
from plyground.jit.vectors import Vector, load, multiply_add, store


def _literal(typing_context: Any, owner: Any, name: Any) -> Any:
    if not isinstance(name, types.StringLiteral):
        return None  # Numba asks again, with constants as literals.
    kind = owner.fields[name.literal_value][0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.int64, kind.literal_value)

    return kind(owner, name), emit


#: `literal(owner, "name")`. Assign it alone: unpacked from a tuple, it is a plain int again.
literal: Callable[[Any, str], int] = with_fallback(_literal, getattr, narrow=False)


@jit
@inline
def add_to(array: Any, start: int, factor: float, vector: Vector, lanes: int) -> None:
    """Add a multiple of a vector to the items from `start` on."""
    store(array, start, multiply_add(factor, vector, load(array, start, lanes)))
