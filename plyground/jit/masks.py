"""Masks of LANES lanes, made from the vector layer."""

import numpy as np

from plyground.jit.functions import inline, jit
from plyground.jit.vectors import LANES, Vector, convert, load, mask_bits, splat

_NUMBERS = np.arange(LANES, dtype=np.uint8)
_BITS = np.int64(1) << np.arange(LANES)


@jit
@inline
def first_lanes(count: int) -> Vector:
    return load(_NUMBERS, 0, LANES) < count


@jit
@inline
def widened(mask: Vector) -> Vector:
    """Words of -1 and 0. LLVM's own way from a mask of bytes takes more than twice the work."""
    bits = splat(mask_bits(mask), np.int64, LANES) & load(_BITS, 0, LANES)
    return convert(bits == 0, np.int64) - 1
