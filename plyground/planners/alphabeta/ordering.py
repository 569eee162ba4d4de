"""Listing the children of each position on a search's path, the most promising first."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import CHANCE, sign_for
from plyground.jit import Compiled, inline, is_compiled
from plyground.jit.bits import lowest_bit, wrapping_add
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
        self.actions = np.zeros((MAX_DEPTH + 1, game.num_actions), np.int32)
        self.worths = np.zeros(game.num_actions)
        #: For each level: the last choice to cause a cut-off, and the outcome to try first.
        self.killers = np.full(MAX_LEVELS, NO_HINT, np.int32)
        self.first_outcomes = np.zeros(MAX_LEVELS, np.int32)

    def forget(self) -> None:
        for level in range(MAX_LEVELS):
            self.killers[level] = NO_HINT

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
        count = self.fill(depth, state)
        if count == 0:
            raise ValueError("A player is to move but has no legal action. Run check_game.")
        # Minimax orders the root too, so that both searches break ties alike.
        if count > 1 and (self.orders or level == 0):
            self.promote(depth, count, int(self.killers[level]))
            if self.sorts and depth >= _SORT_DEPTH:
                self.sort(depth, count, state, player, 1.0 if mover == player else -1.0)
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
            return action, child, (1.0 if mover == player else -1.0) * evaluator.gain(points)
        first = int(self.first_outcomes[level])
        choice = first if index == 0 else 0 if index == first else index
        child, probability = game.outcome(state, choice)
        points = game.chance_points(state, child)
        gain = sign_for(game, 0, player) * evaluator.gain(points) if points else 0.0
        return choice if probability > 0 else -1, child, gain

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


class _ChildrenByBits(Children):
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


def children_of(evaluator: Evaluator, orders: bool) -> Children:
    game = evaluator.game
    has_bits = is_compiled(game) and hasattr(game, "legal_bits") and game.num_actions <= 64
    return (_ChildrenByBits if has_bits else Children)(evaluator, orders)
