"""The algorithm. successors.py lists what it looks at, and transpositions.py remembers it."""

from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import CHANCE, TERMINAL
from plyground.jit import Compiled, inline
from plyground.planners.expectimax.successors import Successors


class ExpectimaxSearch(Compiled):
    def __init__(self, evaluator: Evaluator, cutoff: float) -> None:
        self.evaluator = evaluator
        self.cutoff = cutoff
        self.successors = Successors(evaluator, cutoff)
        self.root_values = np.zeros(evaluator.game.num_actions)

    def average(self, state: Any, depth: int, reach: float, level: int) -> float:
        """An afterstate's value: the mean, over chance, of the mover's best action.

        `depth` is the moves still to look at, and `reach` the probability of getting here.
        """
        successors, total = self.successors, 0.0
        for index in range(successors.outcome_count(state)):
            outcome = successors.outcomes[successors.find(state, index, depth, reach, level)]
            best, left, further = outcome["best"], outcome["depth"], reach * outcome["probability"]
            for row in range(outcome["first"], outcome["end"]):
                afterstate, move = successors.afterstates.get(row), successors.moves[np.uint64(row)]
                is_known, future = self.look_up(afterstate, move["hash"], left, further)
                if not is_known:
                    future = self.average(afterstate, left, further, level + 1)
                    successors.table.store(afterstate, move["hash"], left, future)
                move["worth"] = move["gain"] + outcome["weight"] * future
                best = max(best, move["worth"])
            total += outcome["probability"] * (outcome["gain"] + outcome["sign"] * best)
        return float(total)

    @inline
    def look_up(self, state: Any, hashed: int, depth: int, reach: float) -> tuple[bool, float]:
        """Whether a state is a leaf, in the table or in the last layer, and then its value."""
        successors, root = self.successors, self.successors.root[0]
        mover = successors.game.to_move(state)
        if mover == TERMINAL:
            return True, self.evaluator.final(state)
        if depth == 0 or reach < self.cutoff:
            root["hit_depth"] |= depth == 0
            return True, self.evaluator.value(state, root["player"])
        is_known, value = successors.table.find(state, hashed, depth)
        if not is_known and mover == CHANCE:
            limit = 2.0 if depth == 1 else self.cutoff / reach
            is_known, value, leaves = successors.last_move.last_layer(state, limit)
            if is_known:
                successors.table.store(state, hashed, depth, value)
                successors.watch.work[0] += leaves
                root["hit_depth"] |= depth == 1
        return is_known, value

    def run(self, state: Any, depth: int) -> None:
        """Fill in `root_values`, for the player who is to move. An illegal action has NaN."""
        successors, root = self.successors, self.successors.root[0]
        root["player"], root["hit_depth"] = successors.game.to_move(state), 0
        successors.table.clear()
        self.average(state, depth, 1.0, 0)
        for action in range(len(self.root_values)):
            self.root_values[action] = np.nan
        for row in range(successors.outcomes[0]["end"]):
            self.root_values[successors.listed.actions[row]] = successors.moves[row]["worth"]
