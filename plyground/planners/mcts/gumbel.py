"""Gumbel search (Danihelka et al., 2022), with the constants of mctx, and with chance nodes."""

import math

import numpy as np

from plyground.core.game import Array
from plyground.jit import inline, jit
from plyground.planners.mcts.forest import NONE, Forest
from plyground.planners.mcts.selection import Selection

_VISIT_OFFSET, _VALUE_SCALE = 50.0, 0.1
_TINY = 1e-37


@jit
def visits_due(considered: int, budget: int, simulation: int) -> int:
    """Sequential halving: how often the move that this simulation tries has been tried before."""
    if considered == 1:
        return simulation
    phases, kept, visits = math.ceil(math.log2(considered)), considered, 0
    while True:
        each = max(1, budget // (phases * kept))
        if simulation < each * kept:
            return visits + simulation // kept
        simulation, visits, kept = simulation - each * kept, visits + each, max(2, kept // 2)


class Gumbel(Selection):
    """`considered` moves enter the halving at the root, which plans for `budget[0]` simulations.

    Values are scaled by their range, or by `least_range` if that is larger.
    """

    def __init__(self, forest: Forest, considered: int, least_range: float) -> None:
        super().__init__(forest, 0.0, 0.0)
        self.considered = considered
        self.least_range = least_range
        self.budget = np.zeros(1, np.int64)
        self.lists_outcomes = forest.game.offers("outcome")
        #: What `improve` found for each child of one node, in the order of the children.
        self.logits = np.zeros(forest.game.num_actions)

    def improve(self, tree: int, index: int) -> tuple[int, int, float]:
        """Set `logits` to l + σ(completed values). Returns the first child, count and tries.

        A node's children lie side by side, the first one last.
        """
        forest, node = self.forest, self.forest.nodes[index]
        first, sign = int(node["child"]), forest.sign(tree, node["mover"])
        count, visits, tries, most, mass, weighted = 0, 0.0, 0.0, 0.0, _TINY, 0.0
        while count == 0 or forest.nodes[first - count + 1]["sibling"] != NONE:
            move = forest.nodes[first - count]
            if move["visits"]:
                prior = max(float(move["prior"]), _TINY)
                mass, weighted = mass + prior, weighted + prior * forest.worth(first - count)
            visits, most = visits + move["visits"], max(most, float(move["visits"]))
            tries, count = tries + self.tries(first - count), count + 1
        mixed = (node["first"] + visits * weighted / mass) / (1 + visits)
        lowest, highest = np.inf, -np.inf
        if count < forest.game.num_actions:  # As in mctx, illegal actions count as untried here.
            lowest = highest = sign * mixed
        for nth in range(count):
            value = sign * (forest.worth(first - nth) if forest.is_known(first - nth) else mixed)
            self.logits[nth], lowest, highest = value, min(lowest, value), max(highest, value)
        scale = (_VISIT_OFFSET + most) * _VALUE_SCALE / max(highest - lowest, self.least_range)
        for nth in range(count):
            prior = max(float(forest.nodes[first - nth]["prior"]), _TINY)
            self.logits[nth] = math.log(prior) + scale * (self.logits[nth] - lowest)
        return first, count, tries

    @inline
    def to_policy(self, count: int) -> None:
        """Turn `logits` into their softmax, the improved policy."""
        logits, highest, total = self.logits, -np.inf, 0.0
        for nth in range(count):
            highest = max(highest, logits[nth])
        for nth in range(count):
            logits[nth] = math.exp(logits[nth] - highest)
            total += logits[nth]
        for nth in range(count):
            logits[nth] /= total

    def move(self, tree: int, index: int) -> int:
        first, count, tries = self.improve(tree, index)
        is_root, due = index == self.forest.trees[tree]["root"], 0
        if is_root:
            due = visits_due(min(count, self.considered), self.budget[0], int(tries))
        else:
            self.to_policy(count)
        best, best_score = first, -np.inf
        for nth in range(count):
            child = first - nth
            if not is_root:
                score = self.logits[nth] - self.tries(child) / (1 + tries)
            elif self.tries(child) == due:
                score = self.logits[nth] + self.noise_of(tree, child)
            else:
                continue
            if score > best_score:
                best, best_score = child, score
        return best

    @inline
    def noise_of(self, tree: int, child: int) -> float:
        return float(self.forest.noise[tree, self.forest.nodes[child]["action"]])

    def outcome(self, tree: int, index: int) -> int:
        """The outcome with the largest p / (N + 1). New ones tie in an order drawn at random."""
        if not self.lists_outcomes:
            return self.sampled_outcome(tree, index)
        forest, node, state = self.forest, self.forest.nodes[index], self.forest.states.get(index)
        child, last_chance, last_turn = int(node["child"]), np.inf, 0
        if child == NONE:
            node["draw"] = forest.uniform(tree)
        else:
            last_chance, last_turn = forest.nodes[child]["prior"], forest.nodes[child]["action"]
        count = forest.game.outcome_count(state)
        start, new, new_chance, new_turn = int(node["draw"] * count), state, 0.0, 0
        for turn in range(count):
            nth = start + turn
            outcome, exact = forest.game.outcome(state, nth if nth < count else nth - count)
            chance = np.float32(exact)
            is_new = chance < last_chance or (chance == last_chance and turn > last_turn)
            if is_new and chance > new_chance:
                new, new_chance, new_turn = outcome, float(chance), turn
                if chance == last_chance:  # No new outcome is likelier.
                    break
        best, best_score = NONE, new_chance
        while child != NONE:
            score = forest.nodes[child]["prior"] / (1 + self.tries(child))
            if score > best_score:
                best, best_score = child, score
            child = int(forest.nodes[child]["sibling"])
        if best == NONE:
            best = forest.add_outcome(tree, index, new)
            if best != NONE:
                forest.nodes[best]["prior"], forest.nodes[best]["action"] = new_chance, new_turn
        return best

    def weigh(self, tree: int, out: Array) -> None:
        first, count, _ = self.improve(tree, self.forest.trees[tree]["root"])
        self.to_policy(count)
        for nth in range(count):
            out[self.forest.nodes[first - nth]["action"]] = self.logits[nth]
        self.improve(tree, self.forest.trees[tree]["root"])  # For `rank`.

    def rank(self, tree: int, child: int) -> tuple[float, float]:
        nth = self.forest.nodes[self.forest.trees[tree]["root"]]["child"] - child
        return self.tries(child), self.logits[nth] + self.noise_of(tree, child)
