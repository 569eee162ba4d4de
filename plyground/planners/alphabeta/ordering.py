"""Listing the legal actions of each position on a search's path, the most promising first."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame
from plyground.jit import Compiled, inline
from plyground.jit.bits import lowest_bit, wrapping_add
from plyground.policies.lookahead import leaf_value


class MoveLists(Compiled):
    """A row of actions for each depth."""

    def __init__(self, game: AnyGame, evaluator: Evaluator, rows: int) -> None:
        self.game = game
        self.evaluator = evaluator
        self.actions = np.zeros((rows, game.num_actions), np.int32)
        self.worths = np.zeros(game.num_actions)

    @inline
    def fill(self, row: int, state: Any) -> int:
        """List the legal actions, and return how many there are."""
        count = 0
        for action in range(self.game.num_actions):
            if self.game.is_legal(state, action):
                self.actions[row, count] = action
                count += 1
        return count

    @inline
    def promote(self, row: int, count: int, action: int) -> None:
        """Move an action to the front, if it is listed."""
        actions = self.actions
        for index in range(1, count):
            if actions[row, index] == action:
                for later in range(index, 0, -1):
                    actions[row, later] = actions[row, later - 1]
                actions[row, 0] = action
                return

    def sort(self, row: int, count: int, state: Any, player: int, sign: float) -> None:
        """Order by worth one move ahead, to a mover who wants `sign` times `player`'s value."""
        game, evaluator, actions, worths = self.game, self.evaluator, self.actions, self.worths
        for index in range(count):
            action = int(actions[row, index])
            afterstate, points = game.apply(state, action)
            future = leaf_value(game, evaluator, afterstate, player)
            worth, place = evaluator.gain(points) + evaluator.discount * sign * future, index
            while place and worths[place - 1] < worth:
                actions[row, place], worths[place] = actions[row, place - 1], worths[place - 1]
                place -= 1
            actions[row, place], worths[place] = action, worth


class BitMoveLists(MoveLists):
    """For a compiled game whose `legal_bits(state)` has a bit for each legal action."""

    game: Any

    @inline
    def fill(self, row: int, state: Any) -> int:
        legal, count = self.game.legal_bits(state), 0
        while legal:
            self.actions[row, count] = lowest_bit(legal)
            legal &= wrapping_add(legal, -1)
            count += 1
        return count
