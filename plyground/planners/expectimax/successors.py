"""What follows an afterstate: the outcomes of chance, and the moves after each.

They are listed some way ahead of the search, so that their entries in the table have time to load.
An afterstate without chance is its own only outcome. Where no player moves, there is one pass.
"""

from typing import Any

import numpy as np

from plyground.core.clock import Deadline
from plyground.core.evaluator import Evaluator, best_move
from plyground.core.game import CHANCE, sign_for
from plyground.core.moves import NO_LEGAL_ACTION
from plyground.core.states import Moves
from plyground.jit import Compiled, inline
from plyground.planners.expectimax.transpositions import Transpositions
from plyground.util.limits import MAX_LEVELS

#: About how many moves are listed at once, if every action is legal.
_MOVES_AT_ONCE = 64

_OUTCOME = np.dtype(
    [
        ("probability", "f8"),
        ("gain", "f8"),  # Of chance's own points, to the root's player.
        ("sign", "f8"),  # -1 if the other player moves.
        ("weight", "f8"),  # Of an afterstate's value, to the mover.
        ("best", "f8"),  # If the moves all lead to leaves, the best, and then none is listed.
        ("depth", "i8"),  # What is left after a move.
        ("first", "i8"),  # The rows of its moves.
        ("end", "i8"),
    ]
)
_MOVE = np.dtype([("hash", "i8"), ("gain", "f8"), ("worth", "f8")])
_ROOT = np.dtype([("player", "i8"), ("hit_depth", "i8")])


class Successors(Compiled):
    def __init__(self, evaluator: Evaluator, cutoff: float) -> None:
        self.game = game = evaluator.game
        self.evaluator = evaluator
        self.cutoff = cutoff
        self.candidates = np.zeros(game.num_actions, np.int64)
        # With a cut-off the search is approximate anyway, and a deeper value is a better one,
        # unless it only counts rewards, of which it would hold too many.
        self.table = Transpositions(game, exact=cutoff == 0 or not evaluator.informed)
        self.deadline = Deadline(game)
        self.at_once = 1 << max(0, (_MOVES_AT_ONCE // game.num_actions).bit_length() - 1)
        self.outcomes = np.zeros(MAX_LEVELS * self.at_once, _OUTCOME)
        self.moves = np.zeros(len(self.outcomes) * game.num_actions, _MOVE)
        self.listed = Moves(game, len(self.moves))
        self.afterstates = self.listed.afterstates
        self.root = np.zeros(1, _ROOT)

    @inline
    def outcome_count(self, state: Any) -> int:
        return self.game.outcome_count(state) if self.game.to_move(state) == CHANCE else 1

    def is_cut_off(self, state: Any, reach: float) -> bool:
        """Whether chance moves here, and no outcome is likely enough to be searched."""
        if self.game.to_move(state) != CHANCE:
            return False
        for index in range(self.game.outcome_count(state)):
            if reach * self.game.outcome(state, index)[1] >= self.cutoff:
                return False
        return True

    @inline
    def find(self, state: Any, index: int, depth: int, reach: float, level: int) -> Any:
        """The row of an outcome. They must be asked for in order."""
        if index & self.at_once - 1 == 0:
            self.list_from(state, index, depth, reach, level)
        return np.uint64(level * self.at_once + (index & self.at_once - 1))

    def list_from(self, start: Any, first: int, depth: int, reach: float, level: int) -> None:
        if level == MAX_LEVELS:
            raise ValueError("Chance moves too many times in a row for expectimax. Use mcts.")
        game, evaluator, root = self.game, self.evaluator, self.root[0]
        player, is_chance = root["player"], game.to_move(start) == CHANCE
        end = level * self.at_once * game.num_actions
        for index in range(min(self.at_once, self.outcome_count(start) - first)):
            outcome = self.outcomes[np.uint64(level * self.at_once + index)]
            state, probability, gain = start, 1.0, 0.0
            if is_chance:
                state, probability = game.outcome(start, first + index)
                points = game.chance_points(start, state)
                gain = sign_for(game, 0, player) * evaluator.chance_gain(game, state, points)
            mover, begun, best = game.to_move(state), end, -np.inf
            sign = sign_for(game, mover, player) if mover >= 0 else 1.0
            if probability <= 0:
                best = 0.0
            elif mover < 0:
                self.listed.put(end, 0, state, 0.0)
                end += 1
            elif level and (depth == 1 or reach * probability < self.cutoff):
                best = sign * best_move(evaluator, state, player, self.candidates)[1]
                root["hit_depth"] |= depth == 1
            else:
                end = game.write_moves(state, self.listed, end)
                if end == begun:
                    raise ValueError(NO_LEGAL_ACTION)
            outcome["probability"], outcome["gain"], outcome["sign"] = probability, gain, sign
            outcome["weight"] = sign * evaluator.discount if mover >= 0 else 1.0
            outcome["best"], outcome["depth"] = best, depth - (mover >= 0)
            outcome["first"], outcome["end"] = begun, end
            for row in range(begun, end):
                afterstate, move = self.afterstates.get(row), self.moves[np.uint64(row)]
                move["hash"] = self.table.foresee(afterstate, outcome["depth"])
                points = self.listed.points[np.uint64(row)]
                move["gain"] = evaluator.move_gain(game, afterstate, points) if mover >= 0 else 0.0
            self.deadline.spend(is_chance + end - begun)
