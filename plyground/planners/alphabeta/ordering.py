"""Listing the children of each position on a search's path, the most promising first."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import CHANCE, sign_for
from plyground.core.moves import NO_LEGAL_ACTION
from plyground.jit import Compiled, inline
from plyground.planners.alphabeta.bounds import NO_HINT
from plyground.policies.lookahead import leaf_value
from plyground.util.limits import MAX_DEPTH, MAX_LEVELS

#: Nearer the leaves, searching a position costs less than sorting its moves.
_SORT_DEPTH = 2


class Children(Compiled):
    """A choice is an action, or the index of an outcome of chance."""

    def __init__(self, evaluator: Evaluator, orders: bool) -> None:
        self.game = game = evaluator.game
        self.evaluator = evaluator
        self.orders = orders
        self.sorts = not evaluator.batched
        #: A row for each depth.
        self.actions = np.zeros((MAX_DEPTH + 1, game.num_actions), np.int64)
        self.worths = np.zeros(game.num_actions)
        #: For each level: the last choice to cause a cut-off, and the outcome to try first.
        self.killers = np.full(MAX_LEVELS, NO_HINT, np.int32)
        self.first_outcomes = np.zeros(MAX_LEVELS, np.int32)

    def forget(self) -> None:
        self.killers.fill(NO_HINT)

    @inline
    def list(self, state: Any, mover: int, player: int, depth: int, level: int, hint: int) -> int:
        """Put a state's choices in order, with `hint` first, and return how many there are."""
        if level == MAX_LEVELS:
            raise ValueError("Chance moves too many times in a row for minimax. Use mcts.")
        if mover == CHANCE:
            count = self.game.outcome_count(state)
            first = self.killers[level] if hint == NO_HINT else hint
            self.first_outcomes[level] = first if 0 <= first < count else 0
            return count
        count = self.game.write_actions(state, self.actions[depth])
        if count == 0:
            raise ValueError(NO_LEGAL_ACTION)
        # Minimax orders the root too, so that both searches break ties alike.
        if count > 1 and (self.orders or level == 0):
            self.promote(depth, count, int(self.killers[level]))
            if self.sorts and depth >= _SORT_DEPTH:
                self.sort(depth, count, state, player, sign_for(self.game, mover, player))
            if hint != NO_HINT:
                self.promote(depth, count, hint)
        return count

    @inline
    def get(
        self, state: Any, mover: int, player: int, depth: int, level: int, index: int
    ) -> tuple[int, Any, float]:
        """A choice, or -1 if it has no chance, its state, and what `player` gains on the way."""
        game, evaluator = self.game, self.evaluator
        if mover != CHANCE:
            action = int(self.actions[depth, index])
            child, points = game.apply(state, action)
            gain = evaluator.move_gain(game, child, points)
            return action, child, sign_for(game, mover, player) * gain
        first = int(self.first_outcomes[level])
        choice = first if index == 0 else 0 if index == first else index
        child, probability = game.outcome(state, choice)
        points = game.chance_points(state, child)
        gain = sign_for(game, 0, player) * evaluator.chance_gain(game, child, points)
        return choice if probability > 0 else -1, child, gain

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
            gain = evaluator.move_gain(game, afterstate, points)
            worth, place = gain + evaluator.discount * sign * future, index
            while place and worths[place - 1] < worth:
                actions[row, place], worths[place] = actions[row, place - 1], worths[place - 1]
                place -= 1
            actions[row, place], worths[place] = action, worth
