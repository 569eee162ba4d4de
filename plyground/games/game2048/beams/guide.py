"""The rules and the neural network, as the tables and the search use them: on coded boards."""

from typing import Any

import numpy as np

from plyground.games.game2048.endgames.ranks import FIRST_RANK, Ranks
from plyground.games.game2048.endgames.words import code_at, empty_cells
from plyground.games.game2048.nibbles import ONES
from plyground.games.game2048.nnue.features import INPUTS, upright, write_coded_inputs
from plyground.games.game2048.nnue.network import Network, risk_of
from plyground.jit import Compiled, inline, jit
from plyground.jit.bits import popcount
from plyground.jit.memory import tail

#: Up to 65536.
STRETCHES = 64
#: The most spawns after one afterstate, and the most moves after them all.
SPAWNS = 32
MOVES = 4 * SPAWNS
#: A legal move: its afterstate, the risk there, and where a hash table has it.
MOVE = np.dtype([("word", "i8"), ("present", "i8"), ("risk", "f8"), ("place", "i8")])
#: The three largest tiles in order along the top edge.
_HOME_ROW = 0xDEF


@jit
@inline
def count_large(word: int) -> int:
    """How many tiles from 1024 up there are."""
    return popcount(word >> 3 & (word >> 2 | word >> 1) & ONES)


@jit
@inline
def _count_smallest(word: int, present: int) -> int:
    """How many of the smallest kind of large tile there are."""
    return popcount(empty_cells(word ^ (16 - popcount(present)) * ONES))


@jit
@inline
def stretch_of(word: int, present: int) -> int:
    """The sum of the large tiles over 1024, but a stretch lasts until its new 1024 has merged.

    So two of the smallest are a step of that cascade. Any other equal ones give -1.
    """
    extra, number = count_large(word) - popcount(present), present >> FIRST_RANK
    if extra == 0:
        return number
    return number | number - 1 if extra == 1 and _count_smallest(word, present) == 2 else -1


@jit
@inline
def present_in(stretch: int, word: int) -> int:
    """That of a word of this stretch. Each step of the cascade takes away the smallest kind."""
    present = stretch << FIRST_RANK
    while present and not _count_smallest(word, present):
        present &= present - 1
    return present


@jit
def layer_of(word: int) -> int:
    """Half the sum of the small tiles. A move keeps it, and a spawn adds 1 or 2."""
    total = 0
    for cell in range(16):
        code = code_at(word, cell)
        total += (1 << code >> 1) * (code < FIRST_RANK)
    return total


@jit
@inline
def key_of(word: int) -> int:
    """The same word for all eight symmetries of a board that is in a stretch."""
    return word if word & 0xFFF == _HOME_ROW else upright(word)


class Guide(Compiled):
    """Each thread needs its own. A risk is the mean of `discount` to the moves still to come."""

    def __init__(self, ranks: Ranks, network: Network, discount: float) -> None:
        self.ranks = ranks
        self.network = network
        self.discount = discount
        self.four_probability = ranks.game.four_probability
        self.inputs = np.zeros(4 * INPUTS, np.int32)

    @inline
    def list_moves(self, afterstate: int, present: int, moves: Any, ends: Any, spawn: int) -> int:
        """Add the moves after each cell's 2 and then its 4, and return the new count of spawns.

        Those of spawn n are the rows of `moves` from `ends[n]` up to `ends[n + 1]`.
        """
        empty, end = empty_cells(afterstate), ends[spawn]
        while empty:
            cell = empty & -empty
            empty ^= cell
            for code in range(1, 3):
                end = self.ranks.write_moves(afterstate | cell * code, present, moves, end)
                spawn += 1
                ends[spawn] = end
        return spawn

    @inline
    def chance(self, spawn: int, spawns: int) -> float:
        return 2 * (self.four_probability if spawn & 1 else 1 - self.four_probability) / spawns

    def rate(self, moves: Any, rows: Any, count: int) -> None:
        """Write the network's risk into these rows of `moves`, whose words are keys."""
        network, inputs = self.network, tail(self.inputs, 0)
        # Each board's weights load while the two before it are worked out.
        for nth in range(count + 2):
            if nth < count:
                move, at = moves[rows[nth]], (nth & 3) * INPUTS
                write_coded_inputs(move["word"], move["present"], inputs, at)
                network.fetch(inputs, at)
            if nth >= 2:
                moves[rows[nth - 2]]["risk"] = risk_of(
                    network.logit(inputs, (nth - 2 & 3) * INPUTS)
                )
