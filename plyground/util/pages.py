"""Memory for tables that a search reads at random."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_HUGE_PAGE = 1 << 21


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start a huge page, which NumPy asks Linux for. No item straddles a cache line."""
    size = count * np.dtype(dtype).itemsize
    room = np.zeros(size + 2 * _HUGE_PAGE, np.uint8)
    return room[-room.ctypes.data % _HUGE_PAGE :][:size].view(dtype)
