"""Adam for an embedding, by only the rows that a batch has read: a few in a hundred.

A common row has momentum as usual. A rare one will not be there in the next batches, so it takes
at once the whole step that momentum would spread over them.
"""

import numpy as np

from plyground.core.game import Array
from plyground.jit import Compiled, Fixed, inline
from plyground.jit.literals import add_to, literal
from plyground.jit.memory import prefetch, tail
from plyground.jit.vectors import Vector
from plyground.util.pages import aligned_zeros

_AHEAD = 8
#: A row is common if a batch reads it this often.
_COMMON = 4


class RowGradients(Compiled):
    """A batch's gradient, with a slot for each row that it has read."""

    def __init__(self, rows: int, width: int) -> None:
        self.width = Fixed(width)
        #: Each row's slot, counted from 1, each slot's row, and the slots in use.
        self.slots, self.rows = aligned_zeros(rows, np.int32), np.zeros(rows + _AHEAD + 1, np.int32)
        self.count, self.reads = np.zeros(1, np.int64), np.zeros(rows + 1, np.int32)
        self.sums = aligned_zeros((rows + 1) * width, np.float32)

    @inline
    def add(self, row: int, gradient: Vector) -> None:
        width = literal(self, "width")
        slots, count = tail(self.slots, 0), self.count[0]
        is_new = slots[row] == 0  # No branch, since it cannot be predicted.
        slot = slots[row] + is_new * (count + 1)
        slots[row], tail(self.rows, 0)[count + 1], self.count[0] = slot, row, count + is_new
        tail(self.reads, 0)[slot] += 1
        add_to(self.sums, slot * width, 1.0, gradient, width)

    def descend(
        self, table: Array, momenta: Array, squares: Array, step: tuple[float, ...]
    ) -> None:
        """Move the rows and their two moments, and empty the slots.

        `step` is the rate, ε, the two β's, and what corrects the first moment's bias.
        """
        rate, epsilon, kept = np.float32(step[0]), np.float32(step[1]), np.float32(step[2])
        share, unbias = np.float32(1 - step[3]), step[4]
        for slot in range(1, self.count[0] + 1):
            for array in (table, momenta, squares):
                prefetch(array, self.rows[slot + _AHEAD] * self.width)
            row, sums = self.rows[slot], tail(self.sums, slot * self.width)
            weights, means = tail(table, row * self.width), tail(momenta, row * self.width)
            sizes, is_common = tail(squares, row * self.width), self.reads[slot] >= _COMMON
            gain = np.float32(unbias if is_common else 1 / (1 - kept))
            for at in range(self.width):
                mean = sums[at] + kept * (means[at] - sums[at])
                size = sizes[at] + share * sums[at] * sums[at]
                weights[at] -= rate * gain * mean / (np.sqrt(size) + epsilon)
                means[at], sizes[at], sums[at] = mean * np.float32(is_common), size, 0
            self.slots[row] = self.reads[slot] = 0
        self.count[0] = 0
