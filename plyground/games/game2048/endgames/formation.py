"""What an endgame table covers, and the number of each board in it.

    L L L .     L: a large tile, which may neither move nor merge.
    L L s .     s: the slot, where the goal is to be made.
    . . . .
    . . . .

Boards fall into layers by the sum of their free tiles: a move stays in a layer, and a spawn goes
one or two up. Within a layer they are counted off, so a board needs no key.
"""

import functools
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from plyground.core.game import Array
from plyground.jit import Compiled, inline
from plyground.jit.bits import deposit, extract, shift_right, signed
from plyground.util.settings import Fraction, Natural, Settings

LOCKED_CELLS = (0, 1, 2, 4, 5)
SLOT = 6
LOCKS = sum(15 << 4 * cell for cell in LOCKED_CELLS)
#: The far cells are the last five, and the near cells are the other free ones.
_FAR_SHIFT = 44
_FAR = signed(0xFFFFF << _FAR_SHIFT)
_SUM_BITS = 11
_NO_SUM = (1 << _SUM_BITS) - 1


class Formation(Settings):
    #: With 6, the slot is locked too, and holds half of the goal.
    locks: Literal[5, 6]
    goal: Literal[8, 16, 32, 64, 128, 256, 512, 1024]
    #: How far the free tiles may add up beyond the one that they have to make.
    slack: Annotated[Natural, Field(le=128)] = 48
    #: The most that the five cells farthest from the corner may add up to.
    far_sum: Natural = 2048
    #: Boards whose chance is below this are not stored, and so are left to the search.
    least_chance: Fraction = 0.0

    def __str__(self) -> str:
        return f"{self.goal} with {self.locks} locks"


@functools.cache
def _arrangements(codes: int) -> tuple[Array, Array, Array, Array]:
    """Six cells with codes below `codes`, as numbers in that base. Sums are halved.

    Returns each one's sum and its place among those of that sum; their nibbles, sorted by sum;
    and for five cells and for six, how many have each sum. Those of five cells come first.
    """
    digits = np.arange(codes**6)[:, None] // codes ** np.arange(6) % codes
    sums = (1 << digits >> 1).sum(1)
    order = np.argsort(sums, kind="stable")
    counts = np.array([np.bincount(sums[: codes**n], minlength=_NO_SUM + 1) for n in (5, 6)])
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - (counts[1].cumsum() - counts[1])[sums[order]]
    return sums, places, (digits << 4 * np.arange(6)).sum(1)[order], counts


class Numbering(Compiled):
    """Numbers run from the top layer down, and each layer starts at a multiple of 64."""

    def __init__(self, formation: Formation) -> None:
        self.goal_code = codes = formation.goal.bit_length() - 1
        has_half = formation.locks == 6
        #: The cells that never change, and what they hold.
        self.fixed_cells = LOCKS | 15 * has_half << 4 * SLOT
        self.fixed = LOCKS | (codes - 1) * has_half << 4 * SLOT
        self.near_cells = ~_FAR & ~self.fixed_cells
        #: The highest layer, which is half of the highest sum.
        self.top = top = ((formation.goal >> has_half) + formation.slack) // 2

        sums, places, self.nibbles, counts = _arrangements(codes)
        self.near_counts, self.far_counts = counts[0 if has_half else 1], counts[0]
        self.firsts = counts[1].cumsum() - counts[1]
        self.entries = np.append(places << _SUM_BITS | sums, _NO_SUM).astype(np.int32)
        # Three cells as a number in that base. One with too high a code leads to the last entry.
        digits = np.arange(1 << 12)[:, None] >> 4 * np.arange(3) & 15
        self.triples = np.where((digits < codes).all(1), digits @ codes ** np.arange(3), codes**6)
        self.triple = codes**3

        #: The first number of the boards with each near sum and far sum, or -1.
        self.starts = np.full((top + 2, top + 2), -1)
        #: Where each layer starts, and where the lowest ends. Those above the top are empty.
        self.bounds = np.zeros((top + 3, 2), np.int64)
        end, most_far = 0, formation.far_sum // 2
        for layer in range(top, -1, -1):
            far = np.arange(min(layer, most_far) + 1)
            sizes = self.near_counts[layer - far] * self.far_counts[far]
            self.starts[layer - far, far] = end + sizes.cumsum() - sizes
            self.bounds[layer] = end, end - (-sizes.sum() // 64 * 64)
            end = int(self.bounds[layer, 1])
        self.size = end

    @inline
    def entry(self, cells: int) -> int:
        number = self.triples[cells & 0xFFF] + self.triple * self.triples[cells >> 12 & 0xFFF]
        return self.entries[np.uint64(min(number, len(self.entries) - 1))]  # type: ignore[no-any-return]

    @inline
    def number(self, word: int) -> int:
        """The number of a board whose fixed cells are in place, or -1 if it is out of bounds."""
        near = self.entry(extract(word, self.near_cells))
        far = self.entry(shift_right(word, _FAR_SHIFT))
        near_sum, far_sum = min(near & _NO_SUM, self.top + 1), min(far & _NO_SUM, self.top + 1)
        start = self.starts[np.uint64(near_sum), np.uint64(far_sum)]
        place = (near >> _SUM_BITS) * self.far_counts[np.uint64(far_sum)] + (far >> _SUM_BITS)
        return start + place if start >= 0 else -1

    @inline
    def board(self, near_sum: int, near: int, far_sum: int, far: int) -> int:
        """The board with that arrangement of each sum."""
        word = deposit(self.nibbles[self.firsts[near_sum] + near], self.near_cells)
        return word | self.fixed | deposit(self.nibbles[self.firsts[far_sum] + far], _FAR)

    @inline
    def is_goal(self, word: int) -> bool:
        return word & (LOCKS | 15 << 4 * SLOT) == LOCKS | self.goal_code << 4 * SLOT

    @inline
    def holds_locks(self, word: int) -> bool:
        return word & self.fixed_cells == self.fixed
