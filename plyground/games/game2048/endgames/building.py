"""Working out a table backwards, layer by layer, with three layers in memory.

An afterstate's risk is the mean, over spawns, of the risk of the best move that keeps the locks.
Making the goal has risk 0, and having no such move has risk 1.
"""

from collections.abc import Mapping
from concurrent.futures import Executor

import numpy as np

from plyground.core.game import Array
from plyground.games.game2048.endgames.formation import Formation, Numbering
from plyground.games.game2048.endgames.table import packed_risks
from plyground.games.game2048.endgames.words import Slides, empty_cells
from plyground.games.game2048.nibbles import ONES
from plyground.jit import Compiled, inline
from plyground.jit.bits import popcount, shift_right

#: The risk of a board that no move leads to. It is never stored.
_UNREACHED = 2.0
#: The cells that have another to their right.
_INNER = 0x0111011101110111


class _Layers(Compiled):
    def __init__(self, numbering: Numbering, four_probability: float) -> None:
        self.numbering = numbering
        self.four_probability = four_probability
        self.slides = Slides()
        widest = int(np.diff(numbering.bounds).max())
        #: The risks of this layer's boards before a spawn, and of three layers' after one.
        self.afterstates = np.zeros(widest, np.float32)
        self.states = np.zeros((3, widest), np.float32)

    def sweep(self, layer: int, of_states: bool, part: int, parts: int) -> None:
        """Work out one part of a layer: its afterstates, or once all of those are done, states."""
        numbering = self.numbering
        first, out = numbering.bounds[layer, 0], self.states[layer % 3]
        out = out if of_states else self.afterstates
        for far_sum in range(layer + 1):
            near_sum = layer - far_sum
            start = numbering.starts[near_sum, far_sum]
            nears, fars = (
                numbering.near_counts[near_sum] * (start >= 0),
                numbering.far_counts[far_sum],
            )
            for near in range(nears * part // parts, nears * (part + 1) // parts):
                for far in range(fars):
                    word = numbering.board(near_sum, near, far_sum, far)
                    risk = self.best(word, first) if of_states else self.mean(word, layer)
                    out[np.uint64(start - first + near * fars + far)] = risk

    @inline
    def best(self, state: int, first: int) -> float:
        numbering, least = self.numbering, 1.0
        for afterstate in self.slides.of(state)[0]:
            if afterstate == state:
                continue
            if numbering.is_goal(afterstate):
                least = 0.0
            elif numbering.holds_locks(afterstate):
                number = numbering.number(afterstate)
                if number >= 0:
                    least = min(least, self.afterstates[np.uint64(number - first)])
        return least

    @inline
    def mean(self, afterstate: int, layer: int) -> float:
        empty = empty_cells(afterstate)
        filled = empty ^ ONES
        # A move leaves no gap on one side of any tile.
        gaps_across = empty & filled >> 4 & _INNER and filled & empty >> 4 & _INNER
        gaps_along = empty & shift_right(filled, 16) and filled & shift_right(empty, 16)
        if not empty or (gaps_across and gaps_along):
            return _UNREACHED
        count, twos, fours = popcount(empty), 0.0, 0.0
        while empty:
            cell = empty & -empty
            empty ^= cell
            twos += self.spawned(afterstate | cell, layer + 1)
            fours += self.spawned(afterstate | cell << 1, layer + 2)
        return (twos + self.four_probability * (fours - twos)) / count

    @inline
    def spawned(self, state: int, layer: int) -> float:
        number = self.numbering.number(state)
        if number < 0:
            return 1.0
        place = number - self.numbering.bounds[layer, 0]
        return float(self.states[np.uint64(layer) % np.uint64(3), np.uint64(place)])


class TableBuilder:
    """Call `advance` until `is_done`. `arrays` then has the table, and before that a checkpoint."""

    def __init__(self, formation: Formation, four_probability: float) -> None:
        self.formation = formation
        self.numbering = Numbering(formation)
        self._four_probability = four_probability
        self._layer = self.numbering.top
        self._layers: _Layers | None = None
        self._kept = [np.zeros(0, np.int64)]
        self._risks = [np.zeros(0, np.uint16)]

    @property
    def is_done(self) -> bool:
        return self._layer < 0

    @property
    def boards_done(self) -> int:
        return int(self.numbering.bounds[self._layer + 1, 1])

    def most_bytes(self) -> int:
        """What its table may take. Fewer than half of the boards are afterstates."""
        return self.numbering.size + self.numbering.size // 8

    def advance(self, threads: Executor, parts: int) -> None:
        """Work out the next layer."""
        layers, layer = self._live(), self._layer
        risks = layers.afterstates[: np.diff(self.numbering.bounds[layer]).item()]
        risks[-64:] = _UNREACHED
        for of_states in (False, True):
            jobs = [threads.submit(layers.sweep, layer, of_states, n, parts) for n in range(parts)]
            for job in jobs:
                job.result()
        is_kept = risks <= 1 - self.formation.least_chance
        self._kept.append(np.packbits(is_kept, bitorder="little").view("<i8"))
        self._risks.append(packed_risks(risks[is_kept]))
        self._layer -= 1
        if self.is_done:
            self._layers = None
            self.arrays()

    def arrays(self) -> dict[str, Array]:
        for pieces in (self._kept, self._risks):
            if len(pieces) > 1:
                pieces[:] = [np.concatenate(pieces)]
        arrays: dict[str, Array] = {"kept": self._kept[0], "risks": self._risks[0]}
        return arrays | ({"states": self._layers.states} if self._layers else {})

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Raises ValueError or KeyError unless these are from a builder like this one."""
        self._kept, self._risks = [arrays["kept"]], [arrays["risks"]]
        ends = self.numbering.bounds[: self.numbering.top + 2, 1].tolist()
        self._layer = ends.index(64 * len(arrays["kept"])) - 1
        if 0 <= self._layer < self.numbering.top:
            self._live().states[...] = arrays["states"]

    def _live(self) -> _Layers:
        self._layers = self._layers or _Layers(self.numbering, self._four_probability)
        return self._layers
