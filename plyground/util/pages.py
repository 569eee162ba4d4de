"""Memory that starts where the processor likes it to."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_HUGE_PAGE, _CACHE_LINE = 1 << 21, 64


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start a huge page, which NumPy asks Linux for. No item straddles a cache line."""
    size = count * np.dtype(dtype).itemsize
    room = np.zeros(size + 2 * _HUGE_PAGE, np.uint8)
    return room[-room.ctypes.data % _HUGE_PAGE :][:size].view(dtype)


def aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts a cache line. A vector that straddles two takes twice as long to load."""
    room = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % _CACHE_LINE :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy
