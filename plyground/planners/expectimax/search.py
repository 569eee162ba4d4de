"""The algorithm. successors.py lists what it looks at, and transpositions.py remembers it."""

import math
from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator
from plyground.core.game import TERMINAL
from plyground.jit import Compiled, inline, over_python_rules, python_only
from plyground.planners.expectimax.successors import Successors
from plyground.planners.rollouts import NOT_A_NUMBER
from plyground.util.errors import PlygroundError


class ExpectimaxSearch(Compiled):
    def __init__(self, evaluator: Evaluator, cutoff: float) -> None:
        self.evaluator = evaluator
        self.cutoff = cutoff
        self.successors = Successors(evaluator, cutoff)
        #: The first `root_count[0]` hold the root's legal actions, and their values.
        self.root_actions = self.successors.listed.actions
        self.root_values = np.zeros(evaluator.game.num_actions)
        self.root_count = np.zeros(1, np.int64)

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
        """Whether a state is a leaf or in the table, and then its value."""
        successors, root = self.successors, self.successors.root[0]
        if successors.game.to_move(state) == TERMINAL:
            return True, self.evaluator.final(state)
        if depth == 0 or reach < self.cutoff:
            root["hit_depth"] |= depth == 0
            return True, self.evaluator.value(state, root["player"])
        is_known, value = successors.table.find(state, hashed, depth)
        if not is_known and successors.table.find(state, hashed, 1)[0]:
            # Where the cut-off leaves only one more move, an entry of any depth will do.
            is_known = not successors.table.exact and successors.is_cut_off(state, reach)
        return is_known, value

    @over_python_rules
    def run(self, state: Any, depth: int) -> None:
        """Fill in `root_values`, for the player who is to move."""
        successors, root = self.successors, self.successors.root[0]
        root["player"], root["hit_depth"] = successors.game.to_move(state), 0
        successors.table.clear()
        self.average(state, depth, 1.0, 0)
        self.root_count[0] = successors.outcomes[0]["end"]
        for row in range(self.root_count[0]):
            self.root_values[row] = successors.moves[row]["worth"]
            if math.isnan(self.root_values[row]):
                raise PlygroundError(NOT_A_NUMBER)

    @python_only
    def found(self) -> dict[int, float]:
        """Each legal action's value."""
        count = self.root_count.item()
        actions, values = self.root_actions[:count].tolist(), self.root_values[:count].tolist()
        return dict(zip(actions, values, strict=True))
