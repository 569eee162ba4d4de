"""Comparing what a user's rules return, whatever it is made of."""

import math
from contextlib import suppress
from typing import Any

import numpy as np


def is_same(one: Any, other: Any) -> bool:
    """Whether two values hold the same, even if they have arrays in them, or no `==`."""
    with suppress(ValueError):  # An array has no one truth.
        if one == other and not isinstance(one, np.ndarray):
            return True
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other, equal_nan=one.dtype.kind == "f")
    if type(one) is not type(other):
        return False
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, float):
        return math.isnan(one) and math.isnan(other)
    parts = one.__getstate__()  # None for a number or a string.
    is_bare = not any("__eq__" in vars(base) for base in type(one).__mro__[:-1])
    return is_bare if parts is None else is_same(parts, other.__getstate__())
