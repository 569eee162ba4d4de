"""Building a beam table, in three passes over the layers of its stretch."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from plyground.core.game import Array
from plyground.games.game2048.beams.frontier import SLOT, SLOTS, Frontier
from plyground.games.game2048.beams.guide import STRETCHES, Guide, layer_of
from plyground.games.game2048.beams.table import BeamTable
from plyground.util.limits import MAX_BEAM_WIDTH
from plyground.util.settings import Count, Settings

#: Games that give a table its starts. Even the smallest frontier has room for them all.
SCOUTS = 512
#: The next 1024 needs layer 512, and nearly every game has it or has died by the last of these.
LAYERS = 576
#: The beam has its full width in these layers, in which games are decided, and at least half.
_WIDEST_FROM, _WIDEST_TO = 448, 540
#: The weight of a move that the network rates nearly as well as its best, which has 1.
_DOUBT = 0.15
#: An afterstate's claim to the beam is its mass, times its chance of survival to this power.
_CAUTION = 3
#: At most one afterstate in this many is kept.
_THINNING = 3
#: Play is not followed beyond an afterstate that is this unlikely.
_RARE = 1e-10
#: The weight of a move that lost. Keeping it stops the network from overruling the table.
_TRACE = 1e-6


class Beam(Settings):
    #: The sum of the large tiles, over 1024.
    stretch: Annotated[Count, Field(lt=STRETCHES)]
    #: The most afterstates in a layer.
    width: Annotated[Count, Field(le=MAX_BEAM_WIDTH)]

    def widths(self) -> Array:
        layers = np.arange(LAYERS)
        shares = layers / _WIDEST_FROM * (layers < _WIDEST_TO)
        widths: Array = np.ceil(self.width * shares.clip(0.5, 1)).astype(np.int64)
        return widths

    @property
    def size(self) -> int:
        """The most afterstates in all."""
        return int(self.widths().sum())

    @property
    def table_bytes(self) -> int:
        """At most: each afterstate that is kept has 4/3 slots of 12 bytes."""
        return 16 * self.size // _THINNING

    @property
    def working_bytes(self) -> int:
        """A word and a risk for each afterstate, the frontier, and copies of one layer's."""
        return 12 * self.size + 6 * SLOTS * SLOT.itemsize * self.width


class BeamBuilder:
    """`starts` are afterstates with which the stretch begins, as `scout` gives them."""

    def __init__(self, guide: Guide, beam: Beam, starts: Array) -> None:
        self.beam = beam
        self.frontier = frontier = Frontier(guide, beam.stretch, beam.width)
        self.table: BeamTable | None = None
        self._starts = starts
        self._start_layers = np.array([layer_of(word) for word in starts["word"].tolist()])
        self._taken = np.zeros(frontier.size + 1, SLOT)
        self._empties = np.zeros(frontier.size + 1, np.uint8)
        self._words: list[Array] = []
        self._risks = [np.zeros(0, np.float32)] * LAYERS

    def steps(self) -> Iterator[int]:
        """Work until `table` is there. Yields how many afterstates each step has dealt with."""
        for one_pass in self._choose_beam, self._solve, self._prune:
            yield from one_pass()
            for layer in range(3):
                self._take(layer)
        table = BeamTable.with_room(self.beam.stretch, sum(map(len, self._words)))
        while self._words:
            table.put(self._words.pop(), self._risks.pop())
            yield 0
        self.table = table

    def _choose_beam(self) -> Iterator[int]:
        """Follow the network's play, with some doubt, and keep the likeliest afterstates."""
        for layer, width in enumerate(self.beam.widths().tolist()):
            self._add_starts(layer)
            found, empties = self._take(layer)
            masses = found["mass"]
            kept = _largest(masses * np.abs(1 - found["risk"]) ** _CAUTION, width)
            # Open boards are many and each is unlikely, so the cut alone would favour crowded ones.
            before = np.bincount(empties, masses, 17)
            after = np.bincount(empties[kept], masses[kept], 17)
            masses = masses[kept] * (before / np.maximum(after, 1e-300))[empties[kept]]
            self._words.append(found["word"][kept])
            self.frontier.spread(self._words[layer], masses, layer, _DOUBT)
            yield width

    def _solve(self) -> Iterator[int]:
        """Expectimax over the beam, from its last layer back, with the network outside it."""
        for layer in reversed(range(LAYERS)):
            words = self._words[layer]
            self._risks[layer] = np.zeros(len(words), np.float32)
            self.frontier.back_up(words, self._risks[layer], layer)
            self._take(layer)
            self._put(layer)
            yield len(words)

    def _prune(self) -> Iterator[int]:
        """Follow the solved moves, and keep the afterstates that they come to most."""
        for layer in range(2):
            self._put(layer)
        for layer, width in enumerate(self.beam.widths().tolist()):
            if layer + 2 < LAYERS:
                self._put(layer + 2)
            self._add_starts(layer)
            words, masses = self._words[layer], np.zeros(len(self._words[layer]))
            self.frontier.write_masses(words, masses, layer)
            self._take(layer)
            kept = _largest(masses, width // _THINNING)
            kept, followed = kept[masses[kept] > 0], kept[masses[kept] > _RARE]
            self._words[layer], self._risks[layer] = words[kept], self._risks[layer][kept]
            self.frontier.spread(words[followed], masses[followed], layer, _TRACE)
            yield 0

    def _add_starts(self, layer: int) -> None:
        starts = self._starts[self._start_layers == layer]
        masses = np.full(len(starts), 1 / len(self._starts), np.float32)
        self.frontier.put(starts["word"].copy(), starts["risk"].astype(np.float32), masses, layer)

    def _put(self, layer: int) -> None:
        risks = self._risks[layer]
        self.frontier.put(self._words[layer], risks, np.zeros_like(risks), layer)

    def _take(self, layer: int) -> tuple[Array, Array]:
        count = self.frontier.take(layer, self._taken, self._empties)
        return self._taken[:count], self._empties[:count]


def _largest(claims: Array, count: int) -> Array:
    """The places of the `count` largest, in order, without any that tie at the edge."""
    if len(claims) <= count:
        return np.arange(len(claims))
    return np.flatnonzero(claims > np.partition(claims, -count - 1)[-count - 1])
