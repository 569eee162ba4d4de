"""Looking boards up in finished tables.

A table has a bit for each board, which is set if it was kept, and the risks of those in order.
"""

import numpy as np

from plyground.core.game import Array
from plyground.games.game2048.endgames.formation import (
    LOCKED_CELLS,
    LOCKS,
    SLOT,
    Formation,
    Numbering,
)
from plyground.games.game2048.endgames.ranks import FIRST_RANK
from plyground.games.game2048.endgames.words import Slides, code_at
from plyground.jit import Compiled, inline
from plyground.jit.bits import bit_length, popcount
from plyground.util.errors import PlygroundError

#: A risk is stored as its logarithm, in this many steps to a halving, and so to 0.02% of itself.
_STEPS = 2048
_LAST_STEP = 0xFFFF
_RISKS = np.append(2 ** (-np.arange(_LAST_STEP) / _STEPS), 0.0).astype(np.float32)
#: Words of bits for each running count.
_RUN = 8
#: The risk of a move that a table does not hold.
UNKNOWN = 2.0


def packed_risks(risks: Array) -> Array:
    with np.errstate(divide="ignore"):
        steps: Array = np.rint(np.log2(risks) * -_STEPS).clip(0, _LAST_STEP).astype(np.uint16)
    return steps


class Table(Compiled):
    def __init__(self, formation: Formation, kept: Array, risks: Array) -> None:
        self.numbering = Numbering(formation)
        is_shaped = kept.shape == (self.numbering.size // 64,) and risks.ndim == 1
        if not (is_shaped and kept.dtype == np.int64 and risks.dtype == np.uint16):
            raise PlygroundError(f"The table for {formation} has the wrong size or type.")
        self.kept, self.risks, self.unpacked = kept, risks, _RISKS
        self.slides = Slides()
        self.kept_before = np.zeros(len(kept) // _RUN + 1, np.int64)
        if self.count() != len(risks):
            raise PlygroundError(f"The table for {formation} has not a risk for each board.")

    def count(self) -> int:
        total = 0
        for index in range(len(self.kept)):
            if index % _RUN == 0:
                self.kept_before[index // _RUN] = total
            total += popcount(self.kept[index])
        return total

    def covers(self, largest_free: int, slot: int, least_lock: int) -> bool:
        """Whether it is for a board with these codes. Every rank is as large as any goal."""
        numbering = self.numbering
        half = code_at(numbering.fixed, SLOT)
        fits = largest_free < numbering.goal_code <= min(least_lock, FIRST_RANK)
        return fits and (half == 0 or slot == half)

    def write_risks(self, state: int, out: Array) -> bool:
        """Each action's risk, or UNKNOWN. Returns whether any is known."""
        state |= LOCKS
        afterstates, is_known = self.slides.of(state)[0], False
        for action in range(4):
            out[action] = (
                UNKNOWN if afterstates[action] == state else self.risk(afterstates[action])
            )
            is_known |= out[action] != UNKNOWN
        return is_known

    @inline
    def risk(self, afterstate: int) -> float:
        numbering = self.numbering
        if numbering.is_goal(afterstate):
            return 0.0
        number = numbering.number(afterstate) if numbering.holds_locks(afterstate) else -1
        index, bit = number >> 6, number & 63
        if number < 0 or not self.kept[index] >> bit & 1:
            return UNKNOWN
        place = self.kept_before[index // _RUN] + popcount(self.kept[index] & ~(-1 << bit))
        for earlier in range(index // _RUN * _RUN, index):
            place += popcount(self.kept[earlier])
        return float(self.unpacked[self.risks[place]])


class Shelf(Compiled):
    """Tables in order of preference."""

    def __init__(self, tables: list[Table]) -> None:
        # Kernels cannot index a list of objects, so they are chained.
        self.table = tables[0]
        self.rest = Shelf(tables[1:]) if len(tables) > 1 else _EmptyShelf()

    @inline
    def write_risks(self, state: int, out: Array) -> int:
        """From the first table that knows a coded board. Returns its place on the shelf, or -1."""
        locks = free = 0
        for cell in LOCKED_CELLS:
            locks |= 1 << code_at(state, cell)
        if popcount(locks) < len(LOCKED_CELLS):  # Equal ones could merge.
            return -1
        for cell in range(16):
            free |= 1 << code_at(state & ~LOCKS, cell)
        return self.find(state, bit_length(free) - 1, bit_length(locks & -locks) - 1, 0, out)

    def find(self, state: int, largest_free: int, least_lock: int, place: int, out: Array) -> int:
        table = self.table
        is_for = table.covers(largest_free, code_at(state, SLOT), least_lock)
        if is_for and table.write_risks(state, out):
            return place
        return self.rest.find(state, largest_free, least_lock, place + 1, out)


class _EmptyShelf(Compiled):
    def find(self, state: int, largest_free: int, least_lock: int, place: int, out: Array) -> int:
        return -1
