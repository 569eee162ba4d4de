"""Counting move sequences ("perft"), the usual check of a move generator's rules and speed."""

import numpy as np

from plyground.core.states import make_states
from plyground.games.isolation.geometry import MAX_CELLS
from plyground.games.isolation.rules import Isolation, Position
from plyground.jit import Compiled, inline
from plyground.jit.bits import lowest_bit, popcount, wrapping_add


class SequenceCounter(Compiled):
    def __init__(self, game: Isolation) -> None:
        self.game = game
        self.path = make_states(game, MAX_CELLS + 1)
        self.untried = np.zeros(MAX_CELLS + 1, np.int64)

    def count(self, state: Position, plies: int) -> int:
        """How many sequences of exactly `plies` legal moves start here."""
        game, top, total = self.game, 0, 0
        untried = game.legal_bits(state)
        if plies < 2:
            return popcount(untried) if plies == 1 else 1
        if plies == 2:
            return self.count_two_plies(state)
        while untried or top:
            if not untried:
                top -= 1
                state, untried = self.path.get(top), self.untried[top]
                continue
            child, _ = game.apply(state, lowest_bit(untried))
            untried &= wrapping_add(untried, -1)
            if top == plies - 3:
                total += self.count_two_plies(child)
            else:
                self.path.put(top, state)
                self.untried[top] = untried
                state, untried, top = child, game.legal_bits(child), top + 1
        return total

    @inline
    def count_two_plies(self, state: Position) -> int:
        """Nearly all the work, in a loop small enough for the processor's registers."""
        untried, total = self.game.legal_bits(state), 0
        while untried:
            child, _ = self.game.apply(state, lowest_bit(untried))
            untried &= wrapping_add(untried, -1)
            total += popcount(self.game.legal_bits(child))
        return total
