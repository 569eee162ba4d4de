"""The algorithm: fail-soft alpha-beta, in which chance plays against the root's player.

ordering.py lists a position's children, and bounds.py is the transposition table.
"""

from typing import Any

import numpy as np

from plyground.core.clock import Deadline
from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import CHANCE, TERMINAL, AnyGame, sign_for
from plyground.jit import Compiled, inline, jit, over_python_rules
from plyground.planners.alphabeta.bounds import Bounds
from plyground.planners.alphabeta.ordering import Children

#: The best so far, of the first `done` of the root's `count` actions.
_ROOT = np.dtype(
    [("value", "f8"), *((name, "i8") for name in ("best", "count", "done", "is_guess"))]
)


class AlphaBetaSearch(Compiled):
    def __init__(self, evaluator: Evaluator, prunes: bool, table_size: int) -> None:
        self.game = game = evaluator.game
        self.evaluator = evaluator
        self.prunes = prunes
        self.lowest, self.highest = value_limits(game, evaluator)
        self.table = Bounds(game, table_size)
        self.children = Children(evaluator, prunes)
        self.deadline = Deadline(game)
        self.root = np.zeros(1, _ROOT)
        self.root_values = np.zeros(game.num_actions)

    def value(
        self, state: Any, player: int, depth: int, alpha: float, beta: float, level: int
    ) -> tuple[float, bool]:
        """A state's value to `player`, exact between `alpha` and `beta`, and if it is a guess."""
        self.deadline.spend(1)
        mover = self.game.to_move(state)
        if mover == TERMINAL:
            return self.evaluator.final(state), False
        if depth == 0:
            return self.evaluator.value(state, player), True
        is_known, best, is_guess, best_choice = self.table.look_up(state, depth, alpha, beta)
        if is_known:
            return best, is_guess

        sign = -1.0 if mover == CHANCE else sign_for(self.game, mover, player)
        weight, left = (1.0, depth) if mover == CHANCE else (self.evaluator.discount, depth - 1)
        best, is_guess, low, high = -sign * np.inf, False, alpha, beta
        for index in range(self.children.list(state, mover, player, depth, level, best_choice)):
            choice, child, gain = self.children.get(state, mover, player, depth, level, index)
            if choice < 0:
                continue  # An outcome that cannot happen.
            floor, ceiling = _window(low, high, gain, weight)
            future, guessed = self.value(child, player, left, floor, ceiling, level + 1)
            worth, is_guess = gain + weight * future, is_guess or guessed
            if sign * worth > sign * best:
                best, best_choice = worth, choice
                low, high = (max(low, best), high) if sign > 0 else (low, min(high, best))
            if self.prunes and (worth >= beta if sign > 0 else worth <= alpha):
                self.children.killers[level] = choice
                is_guess = guessed  # The bound rests on this child alone.
                break
        self.table.store(state, depth, alpha, beta, best, is_guess, best_choice)
        return best, is_guess

    @over_python_rules
    def run(self, state: Any, depth: int, hint: int, values_all: bool) -> None:
        """Fill in `root`. With `values_all`, every action gets its exact value."""
        root, player, discount = self.root[0], self.game.to_move(state), self.evaluator.discount
        root["value"], root["best"], root["done"], root["is_guess"] = -np.inf, 0, 0, 0
        root["count"] = self.children.list(state, player, player, depth, 0, hint)
        for index in range(root["count"]):
            action, child, gain = self.children.get(state, player, player, depth, 0, index)
            low = self.lowest if values_all else max(self.lowest, root["value"])
            floor, ceiling = _window(low, self.highest, gain, discount)
            future, guessed = self.value(child, player, depth - 1, floor, ceiling, 1)
            worth = self.root_values[action] = gain + discount * future
            root["done"], root["is_guess"] = index + 1, root["is_guess"] | guessed
            if worth > root["value"]:
                root["value"], root["best"] = worth, action
            if self.prunes and worth >= self.highest and not values_all:
                root["is_guess"] = guessed
                break

    def forget(self) -> None:
        self.table.clear()
        self.children.forget()
        self.deadline.work[0] = 0


@jit
@inline
def _window(alpha: float, beta: float, gain: float, weight: float) -> tuple[float, float]:
    """The window of a child that is worth `gain + weight * value` to its parent."""
    if weight == 1:
        return alpha - gain, beta - gain
    return (alpha - gain) / max(weight, 1e-9), (beta - gain) / max(weight, 1e-9)


def value_limits(game: AnyGame, evaluator: Evaluator) -> tuple[float, float]:
    """Values that no line can go beyond, so that a line which reaches one ends the search."""
    is_heuristic = isinstance(evaluator, Heuristic)
    if game.players == 1:
        return (evaluator.final_value if is_heuristic else -np.inf), np.inf
    # A learned value may stray beyond the game's bound, and would then pass for a proof.
    if np.isfinite(game.value_bound) and (is_heuristic or not evaluator.informed):
        win = evaluator.gain(float(game.value_bound))
        return -win, win
    return -np.inf, np.inf
