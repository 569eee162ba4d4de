"""Adam for an embedding, by only the rows that a batch has read: a few in a hundred.

A row takes at once the whole step that momentum would spread over the next batches.
"""

import numpy as np

from plyground.core.game import Array
from plyground.jit import Compiled, Fixed, inline
from plyground.jit.literals import add_to, literal
from plyground.jit.memory import prefetch, tail
from plyground.jit.vectors import Vector
from plyground.util.pages import aligned_zeros

_AHEAD = 8


class RowGradients(Compiled):
    """A batch's gradient, with a slot for each row that it has read."""

    def __init__(self, rows: int, width: int) -> None:
        self.width = Fixed(width)
        #: Each row's slot, counted from 1, each slot's row, and the slots in use.
        self.slots, self.rows = aligned_zeros(rows, np.int32), np.zeros(rows + _AHEAD + 1, np.int32)
        self.count = np.zeros(1, np.int64)
        self.sums = aligned_zeros((rows + 1) * width, np.float32)

    @inline
    def add(self, row: int, gradient: Vector) -> None:
        width = literal(self, "width")
        slots, count = tail(self.slots, 0), self.count[0]
        is_new = slots[row] == 0  # No branch, since it cannot be predicted.
        slot = slots[row] + is_new * (count + 1)
        slots[row], tail(self.rows, 0)[count + 1], self.count[0] = slot, row, count + is_new
        add_to(self.sums, slot * width, 1.0, gradient, width)

    def descend(
        self, table: Array, squares: Array, rate: float, share: float, epsilon: float
    ) -> None:
        """Add `share` of each square to its mean, move the rows, and empty the slots."""
        for slot in range(1, self.count[0] + 1):
            prefetch(table, self.rows[slot + _AHEAD] * self.width)
            prefetch(squares, self.rows[slot + _AHEAD] * self.width)
            row, sums = self.rows[slot], tail(self.sums, slot * self.width)
            weights, means = tail(table, row * self.width), tail(squares, row * self.width)
            for at in range(self.width):
                mean = means[at] + np.float32(share) * sums[at] * sums[at]
                weights[at] -= np.float32(rate) * sums[at] / (np.sqrt(mean) + np.float32(epsilon))
                means[at], sums[at] = mean, 0
            self.slots[row] = 0
        self.count[0] = 0
