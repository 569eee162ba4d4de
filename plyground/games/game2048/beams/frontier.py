"""The kernels that build a table: from one layer's afterstates to those of the next two."""

import numpy as np

from plyground.core.game import Array
from plyground.games.game2048.beams.guide import (
    MOVE,
    MOVES,
    SPAWNS,
    Guide,
    key_of,
    present_in,
    stretch_of,
)
from plyground.games.game2048.beams.table import home_of
from plyground.games.game2048.endgames.words import empty_cells
from plyground.jit import Compiled, inline
from plyground.jit.bits import popcount
from plyground.jit.memory import prefetch
from plyground.util.pages import aligned_zeros

#: An afterstate, or 0 in an empty slot. Its mass is the chance that play comes to it.
SLOT = np.dtype([("word", "i8"), ("risk", "f4"), ("mass", "f4")])
#: For each afterstate of the beam. About four come into reach, and more on an open board.
SLOTS = 10
_LEAST_SLOTS = 4_096
#: Afterstates that are expanded together, so that their slots load side by side.
_BATCH = 16
#: A move whose odds of dying are this much above the best's gets a quarter of a near tie's weight.
_TOLERANCE = 0.45


class Frontier(Compiled):
    """Three hash tables, which take turns to hold a layer. A new slot gets the network's risk."""

    def __init__(self, guide: Guide, stretch: int, width: int) -> None:
        self.guide = guide
        self.stretch = stretch
        self.size = max(SLOTS * width, _LEAST_SLOTS)
        #: After the three tables come slots for a batch's afterstates that find theirs full.
        self.slots = aligned_zeros(3 * self.size + _BATCH * MOVES, SLOT)
        self.used = np.zeros(3, np.int64)
        self.moves, self.fresh = np.zeros(_BATCH * MOVES + 1, MOVE), np.arange(_BATCH * MOVES)
        #: Where each spawn's moves end, and where each afterstate's spawns do.
        self.ends = np.zeros(_BATCH * SPAWNS + 1, np.int64)
        self.spawn_ends = np.zeros(_BATCH + 1, np.int64)
        self.weights = np.zeros(4)

    def put(self, words: Array, risks: Array, masses: Array, layer: int) -> None:
        """Add to the masses of these afterstates, and give the new ones their risks."""
        for nth in range(len(words)):
            prefetch(self.slots, self.home(words[min(nth + 8, len(words) - 1)], layer))
            slot = self.slots[self.find(words[nth], self.home(words[nth], layer), layer)]
            if slot["word"] == 0:
                slot["word"], slot["risk"] = words[nth], risks[nth]
                self.used[layer % 3] += 1
            slot["mass"] += masses[nth]

    def write_masses(self, words: Array, out: Array, layer: int) -> None:
        for nth in range(len(words)):
            prefetch(self.slots, self.home(words[min(nth + 8, len(words) - 1)], layer))
            out[nth] = self.slots[self.find(words[nth], self.home(words[nth], layer), layer)][
                "mass"
            ]

    def take(self, layer: int, out: Array, empties: Array) -> int:
        """Empty a layer's table, and list those that have any mass."""
        first, count = layer % 3 * self.size, 0
        for at in range(first, first + self.size):
            slot, copy = self.slots[np.uint64(at)], out[np.uint64(count)]
            copy["word"], copy["risk"], copy["mass"] = slot["word"], slot["risk"], slot["mass"]
            empties[count] = popcount(empty_cells(slot["word"]))
            count += slot["mass"] > 0
            slot["word"], slot["mass"] = 0, 0
        self.used[layer % 3] = 0
        return count

    def spread(self, words: Array, masses: Array, layer: int, doubt: float) -> None:
        """Pass on each mass. The safest move has a weight of 1, and a near tie that of `doubt`."""
        for first in range(0, len(words), _BATCH):
            for nth in range(self.expand(words, first, layer)):
                start, end = self.spawn_ends[nth], self.spawn_ends[nth + 1]
                for spawn in range(start, end):
                    mass = masses[first + nth] * self.guide.chance(spawn, end - start)
                    self.share_out(spawn, mass, doubt)

    def back_up(self, words: Array, out: Array, layer: int) -> None:
        """Each afterstate's risk with the best moves, from those of the next two layers."""
        for first in range(0, len(words), _BATCH):
            for nth in range(self.expand(words, first, layer)):
                start, end, total = self.spawn_ends[nth], self.spawn_ends[nth + 1], 0.0
                for spawn in range(start, end):
                    total += self.guide.chance(spawn, end - start) * self.least_risk(spawn)
                out[first + nth] = self.guide.discount * total

    @inline
    def least_risk(self, spawn: int) -> float:
        least = 1 / self.guide.discount  # With no move to come, the afterstate's risk is 1.
        for row in range(self.ends[spawn], self.ends[spawn + 1]):
            least = min(least, self.slots[self.moves[row]["place"]]["risk"])
        return least

    @inline
    def share_out(self, spawn: int, mass: float, doubt: float) -> None:
        moves, slots, weights = self.moves, self.slots, self.weights
        start, least, total = self.ends[spawn], self.least_risk(spawn), 0.0
        for row in range(start, self.ends[spawn + 1]):
            risk = slots[moves[row]["place"]]["risk"]
            excess = (risk - least) / (_TOLERANCE * least * abs(1 - risk) + 1e-30)
            closeness = 1 / (1 + excess * excess)
            weights[row - start] = doubt * closeness * closeness if excess else 1.0
            total += weights[row - start]
        for row in range(start, self.ends[spawn + 1]):
            if stretch_of(moves[row]["word"], moves[row]["present"]) == self.stretch:
                slots[moves[row]["place"]]["mass"] += mass * weights[row - start] / total

    def expand(self, words: Array, first: int, layer: int) -> int:
        """List the moves after a batch of afterstates, each with a slot. Returns its size."""
        guide, moves, ends, slots = self.guide, self.moves, self.ends, self.slots
        count, spawns, fresh = min(_BATCH, len(words) - first), 0, 0
        for nth in range(count):
            word = words[first + nth]
            spawns = guide.list_moves(word, present_in(self.stretch, word), moves, ends, spawns)
            self.spawn_ends[nth + 1] = spawns
        for spawn in range(spawns):
            for row in range(ends[spawn], ends[spawn + 1]):
                move = moves[np.uint64(row)]
                move["word"] = key_of(move["word"])
                move["place"] = self.home(move["word"], layer + 1 + (spawn & 1))
                prefetch(slots, move["place"])
        for spawn in range(spawns):
            later = layer + 1 + (spawn & 1)
            for row in range(ends[spawn], ends[spawn + 1]):
                move = moves[np.uint64(row)]
                move["place"] = self.find(move["word"], move["place"], later)
                if slots[np.uint64(move["place"])]["word"] == 0:
                    if 5 * self.used[later % 3] < 4 * self.size:
                        self.used[later % 3] += 1
                    else:
                        move["place"] = 3 * self.size + row
                    slots[move["place"]]["word"], self.fresh[fresh] = move["word"], row
                    fresh += 1
        guide.rate(moves, self.fresh, fresh)
        for nth in range(fresh):
            move = moves[self.fresh[nth]]
            slots[move["place"]]["risk"] = move["risk"]
        return count

    @inline
    def home(self, key: int, layer: int) -> int:
        return layer % 3 * self.size + home_of(key, self.size)

    @inline
    def find(self, key: int, at: int, layer: int) -> int:
        """The key's slot, or the empty one where it belongs, from its home on."""
        end = (layer % 3 + 1) * self.size
        while self.slots[np.uint64(at)]["word"] != key and self.slots[np.uint64(at)]["word"] != 0:
            at = at + 1 if at + 1 < end else end - self.size
        return at
