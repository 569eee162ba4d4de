"""Selection rules: which child a simulation tries next, and what the root's statistics say."""

import math
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.jit import Compiled, inline, jit
from plyground.planners.mcts.forest import NONE, Forest

# Stepping by the golden ratio spreads a chance node's draws evenly over its outcomes.
_GOLDEN_STEP = (math.sqrt(5) - 1) / 2


@jit
@inline
def spread_of(node: Any) -> float:
    """Exploring in proportion to this makes a search blind to the game's scale and offset."""
    deviation = math.sqrt(node["spread"] / max(node["visits"], 1))
    # Once one action has most of the visits that fades, and the rest would starve.
    deviation = max(deviation, (node["highest"] - node["lowest"]) / 4)
    return float(max(deviation, 1e-9 * abs(node["mean"]), 1e-12))


class Selection(Compiled):
    """Takes the child with the best `score`. This base class is greedy, after one try of each."""

    def __init__(self, forest: Forest, exploration: float, noise: float) -> None:
        self.forest = forest
        self.exploration = exploration
        self.noise = noise

    def move(self, tree: int, index: int) -> int:
        """The child that the player to move tries next."""
        node = self.forest.nodes[index]
        sign = self.forest.sign(tree, node["mover"])
        reach = self.exploration * spread_of(node) * self.growth(self.tries(index))
        best, best_score, child = NONE, -np.inf, int(node["child"])
        while child != NONE:
            score = self.score(tree, child, sign, reach)
            if score > best_score or best == NONE:
                best, best_score = child, score
            child = int(self.forest.nodes[child]["sibling"])
        return best

    @inline
    def tries(self, index: int) -> float:
        return float(self.forest.nodes[index]["visits"] + self.forest.nodes[index]["waiting"])

    @inline
    def growth(self, tries: float) -> float:
        """How exploring grows with the parent's visits."""
        return 0.0

    @inline
    def score(self, tree: int, child: int, sign: float, reach: float) -> float:
        tries = self.tries(child) + (not math.isnan(self.forest.nodes[child]["guess"]))
        if tries == 0:  # Untried actions come first, in random order.
            return 1e300 * (1 + self.forest.uniform(tree))
        return sign * self.estimate(child) + reach / math.sqrt(tries)

    @inline
    def estimate(self, child: int) -> float:
        """A move's worth, or its parent's while nothing is known of it."""
        if self.forest.is_known(child):
            return self.forest.worth(child)
        return self.forest.future(self.forest.nodes[child]["parent"])

    def outcome(self, tree: int, index: int) -> int:
        return self.sampled_outcome(tree, index)

    @inline
    def sampled_outcome(self, tree: int, index: int) -> int:
        """The child for an outcome of chance, or NONE if it is new and the tree is full."""
        forest, child = self.forest, int(self.forest.nodes[index]["child"])
        outcome = forest.game.sample(forest.states.get(index), self.next_draw(tree, index))
        while child != NONE and not forest.states.holds(child, outcome):
            child = int(forest.nodes[child]["sibling"])
        return forest.add_outcome(tree, index, outcome) if child == NONE else child

    @inline
    def next_draw(self, tree: int, index: int) -> float:
        """The number in [0, 1) that picks a chance node's next outcome."""
        node = self.forest.nodes[index]
        is_first = node["child"] == NONE
        uniform = (
            self.forest.uniform(tree) if is_first else (float(node["draw"]) + _GOLDEN_STEP) % 1
        )
        node["draw"] = uniform
        return uniform

    def weigh(self, tree: int, out: Array) -> None:
        """The policy target, in any scale."""
        child = int(self.forest.nodes[self.forest.trees[tree]["root"]]["child"])
        while child != NONE:
            move = self.forest.nodes[child]
            out[move["action"]], child = move["visits"], int(move["sibling"])

    def rank(self, tree: int, child: int) -> tuple[float, float]:
        """The root's move with the highest rank is played."""
        return self.tries(child), self.estimate(child)


class UCB(Selection):
    """UCB1 (Auer et al., 2002), as in UCT (Kocsis and Szepesvári, 2006)."""

    @inline
    def growth(self, tries: float) -> float:
        return math.sqrt(math.log(tries + 1))


class PUCT(Selection):
    """AlphaZero's rule (Silver et al., 2018), with its noise at the root."""

    @inline
    def growth(self, tries: float) -> float:
        return math.sqrt(tries)

    @inline
    def score(self, tree: int, child: int, sign: float, reach: float) -> float:
        forest, move = self.forest, self.forest.nodes[child]
        prior = float(move["prior"])
        if self.noise and move["parent"] == forest.trees[tree]["root"]:
            prior += self.noise * (forest.noise[tree, move["action"]] - prior)
        return sign * self.estimate(child) + reach * prior / (1 + self.tries(child))


class AtRandom(Selection):
    """Visits say nothing here, so the best value is played."""

    @inline
    def score(self, tree: int, child: int, sign: float, reach: float) -> float:
        return self.forest.uniform(tree)

    def weigh(self, tree: int, out: Array) -> None:
        pass

    def rank(self, tree: int, child: int) -> tuple[float, float]:
        return min(self.tries(child), 1.0), self.estimate(child)
