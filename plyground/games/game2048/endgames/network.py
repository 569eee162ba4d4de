"""The n-tuple network that steers: its value is a loss, to be kept low.

Death costs 1, and each move costs a little for every large tile that is out of its place:

    1 2 3 .     The largest tile belongs at 1, the next at 2, and so on,
    4 5 6 .     which is the formation that the tables cover.

The loss is discounted, so it speaks of the next few hundred moves. It has no symmetry.
"""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from plyground.core.game import Array
from plyground.games.game2048.endgames.formation import LOCKED_CELLS, SLOT
from plyground.games.game2048.endgames.ranks import FIRST_RANK
from plyground.games.game2048.endgames.words import code_at
from plyground.games.game2048.nibbles import ONES
from plyground.jit import Compiled, inline
from plyground.jit.bits import bit_length, extract, popcount, signed
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_TUPLES
from plyground.util.settings import Fraction, Positive, Settings

PLACES = (*LOCKED_CELLS, SLOT)
#: Tiles from 256 up have a place. What a misplaced one costs, by its code.
_PLACED = 8
_SHARES = np.array([0.0] * _PLACED + [0.25, 0.5] + [1.0] * (16 - FIRST_RANK))
#: What a second tile of a kind costs, until the two merge.
_TWIN_SHARE = 0.5
#: Between tables, so that like entries do not all fall in one set of the processor's cache.
_PADDING = 1040
_LONGEST = 6


def _check_tuples(text: str) -> str:
    tuples = text.lower().split()
    if not 0 < len(tuples) <= MAX_TUPLES:
        raise ValueError(f"give from 1 to {MAX_TUPLES} tuples")
    for cells in tuples:
        if not len(cells) == len(set(cells) & set("0123456789abcdef")) <= _LONGEST:
            raise ValueError(f"a tuple is up to {_LONGEST} different cells, each from 0 to f")
    return " ".join(tuples)


class Steering(Settings):
    """What fixes a network's shape and the meaning of its values."""

    #: Each tuple's cells in hexadecimal: by default the 2×3 rectangles, the rows and the columns.
    tuples: Annotated[str, AfterValidator(_check_tuples)] = (
        "012456 123567 45689a 5679ab 89acde 9abdef 014589 12569a 2367ab 4589cd 569ade 67abef "
        "0123 4567 89ab cdef 048c 159d 26ae 37bf"
    )
    discount: Annotated[Fraction, Field(lt=1)] = 0.997
    #: The cost of a move with one large tile out of place, among three or fewer.
    misplacement: Annotated[Fraction, Field(le=0.01)] = 3e-4
    #: That is multiplied by this for each further large tile, up to six.
    crowding: Annotated[Positive, Field(le=2)] = 1.5

    def sizes(self) -> list[int]:
        return [16 ** len(cells) + _PADDING for cells in self.tuples.split()]


class SteeringNetwork(Compiled):
    def __init__(self, steering: Steering, weights: Array) -> None:
        sizes = steering.sizes()
        if weights.shape != (sum(sizes),) or weights.dtype != np.float32:
            raise PlygroundError("The network's weights do not fit its tuples.")
        self.weights = weights
        cells = [[int(cell, 16) for cell in one] for one in steering.tuples.split()]
        self.masks = np.array([signed(sum(15 << 4 * cell for cell in one)) for one in cells])
        self.firsts = np.cumsum([0, *sizes[:-1]])
        self.discount = steering.discount
        self.costs = steering.misplacement * steering.crowding ** (np.arange(9).clip(3, 6) - 3)
        self.shares = _SHARES

    @inline
    def index(self, afterstate: int, which: int) -> int:
        first: int = self.firsts[which]
        return first + extract(afterstate, self.masks[which])

    @inline
    def loss(self, afterstate: int) -> float:
        total = np.float32(0)
        for which in range(len(self.masks)):
            total += self.weights[np.uint64(self.index(afterstate, which))]
        return float(total)

    @inline
    def backed_up(self, afterstate: int, later_loss: float) -> float:
        """An afterstate's loss, given that of the next."""
        cost = self.cost(afterstate)
        return cost + (1 - cost) * self.discount * later_loss

    def cost(self, afterstate: int) -> float:
        large, kinds = afterstate >> 3 & ONES, 0
        count = popcount(large)
        while large:
            kinds |= 1 << (afterstate >> bit_length(large) - 1 & 15)
            large ^= 1 << bit_length(large) - 1
        distinct = popcount(kinds)
        astray = _TWIN_SHARE * (count - distinct)
        for cell in PLACES:
            code = max(bit_length(kinds) - 1, 0)
            kinds &= ~(1 << code)
            astray += self.shares[code] * (code_at(afterstate, cell) != code)
        return float(astray * self.costs[distinct])
