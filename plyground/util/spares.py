"""Arrays that are used again once nothing refers to them, which spares allocating new ones."""

from collections.abc import Sequence
from itertools import starmap
from sys import getrefcount
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: An array's shape and dtype.
Layout = tuple[tuple[int, ...], np.dtype[Any]]


class Spares:
    """Two sets of arrays that take turns, since a caller mostly holds only the last.

    Hand out only views of them. A view refers to the array that owns its memory, and whatever its
    holder does to its shape or flags stays with the view.
    """

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self._layouts = layouts
        self._older, self._newer = self._allocate(), self._allocate()
        self._unused = sum(map(getrefcount, self._older))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spares, (self._layouts,)  # An unpickled array may not own its memory.

    def take(self) -> tuple[NDArray[Any], ...]:
        """Arrays to which nothing else refers, with any contents."""
        taken = self._older
        if sum(map(getrefcount, taken)) != self._unused:
            taken = self._allocate()
        self._older, self._newer = self._newer, taken
        return taken

    def _allocate(self) -> tuple[NDArray[Any], ...]:
        return tuple(starmap(np.empty, self._layouts))
