"""Gumbel search (Danihelka et al., 2022), with the constants of mctx, and with chance nodes."""

import math
from typing import Any, NamedTuple

import numpy as np

from plyground.core.game import Array
from plyground.jit import inline, jit
from plyground.jit.bits import bit_length
from plyground.planners.mcts.forest import NONE, Forest
from plyground.planners.mcts.selection import Selection

_VISIT_OFFSET, _VALUE_SCALE = 50.0, 0.1
_TINY = 1e-37


@jit
def visits_due(considered: int, budget: int, simulation: int) -> int:
    """Sequential halving: how often the move that this simulation tries has been tried before."""
    if considered == 1:
        return simulation
    phases, kept, visits = bit_length(considered - 1), considered, 0
    while True:
        each = max(1, budget // (phases * kept))
        if simulation < each * kept:
            return visits + simulation // kept
        simulation, visits, kept = simulation - each * kept, visits + each, max(2, kept // 2)


@jit
@inline
def _exp(power: float) -> float:
    return math.exp(power) if power else 1.0


@jit
@inline
def _wrapped(nth: int, count: int) -> int:
    return nth if nth < count else nth - count


class NodeSummary(NamedTuple):
    """A node's moves, with values for the player who chooses among them."""

    children: int
    #: How many have been tried or valued, and all their tries.
    tried: int
    tries: int
    #: The summed prior of the others, and the one with the largest, or NONE.
    rest: float
    likeliest: int
    sign: float
    #: The value that stands in for an unknown one, the highest of any move, and σ's slope.
    mixed: float
    top: float
    scale: float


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
        #: What `improve` found for each child of one root, in the order of the children.
        self.logits = np.zeros(forest.game.num_actions)
        #: The children that `summarize` told apart from the untried ones, and their weights.
        self.tried = np.zeros(forest.game.num_actions, np.int64)
        self.weights = np.zeros(forest.game.num_actions)

    @inline
    def summarize(self, tree: int, index: int) -> NodeSummary:
        """Complete a node's values. Its children lie side by side, the first one last."""
        forest, node = self.forest, self.forest.nodes[index]
        first, sign = int(node["child"]), forest.sign(tree, node["mover"])
        count = tried = known = visits = waiting = most = 0
        mass, weighted, lowest, highest = _TINY, 0.0, np.inf, -np.inf
        rest, likeliest, likeliest_prior, is_last = 0.0, NONE, 0.0, False
        while not is_last:
            child: Any = np.uint64(first - count)  # Unsigned, which spares a test for each use.
            move, prior = forest.nodes[child], self.prior(child)
            if move["waiting"] or forest.is_known(child):
                self.tried[np.uint64(tried)], tried = child, tried + 1
                waiting += move["waiting"]
                if forest.is_known(child):
                    value, known = sign * forest.worth(child), known + 1
                    lowest, highest = min(lowest, value), max(highest, value)
                    if move["visits"]:
                        mass, weighted = mass + prior, weighted + prior * value
                        visits, most = visits + move["visits"], max(most, move["visits"])
            else:
                rest += prior
                if prior > likeliest_prior:
                    likeliest, likeliest_prior = first - count, prior
            count, is_last = count + 1, move["sibling"] == NONE
        mixed = (sign * node["first"] + visits * weighted / mass) / (1 + visits)
        top = max(highest, mixed) if known < count else highest
        if known < forest.game.num_actions:  # As in mctx, illegal actions count as untried here.
            lowest, highest = min(lowest, mixed), max(highest, mixed)
        scale = (_VISIT_OFFSET + most) * _VALUE_SCALE / max(highest - lowest, self.least_range)
        return NodeSummary(count, tried, visits + waiting, rest, likeliest, sign, mixed, top, scale)

    @inline
    def prior(self, child: Any) -> float:
        return max(float(self.forest.nodes[child]["prior"]), _TINY)

    @inline
    def sigma(self, summary: NodeSummary, child: Any) -> float:
        """σ of a move's completed value, less the highest among its siblings."""
        is_known = self.forest.is_known(child)
        value = summary.sign * self.forest.worth(child) if is_known else summary.mixed
        return summary.scale * (value - summary.top)

    @inline
    def logit(self, summary: NodeSummary, child: int) -> float:
        """A move's logit in the improved policy."""
        return math.log(self.prior(child)) + self.sigma(summary, child)

    def improve(self, tree: int) -> tuple[int, int]:
        """Set `logits` to the root's improved ones. Returns its first child, and their count."""
        root = self.forest.trees[tree]["root"]
        first, summary = int(self.forest.nodes[root]["child"]), self.summarize(tree, root)
        for nth in range(summary.children):
            self.logits[nth] = self.logit(summary, first - nth)
        return first, summary.children

    def move(self, tree: int, index: int) -> int:
        """Below the root, the move whose share of the tries most lags the improved policy."""
        if index == self.forest.trees[tree]["root"]:
            return self.root_move(tree, index)
        summary = self.summarize(tree, index)
        best, best_score, total = summary.likeliest, -np.inf, 0.0
        if not summary.tried:
            return best
        if best != NONE:  # Untried moves share a value, so only the likeliest can be chosen.
            factor = _exp(summary.scale * (summary.mixed - summary.top))
            best_score, total = factor * self.prior(best), factor * summary.rest
        for nth in range(summary.tried):
            child: Any = np.uint64(self.tried[nth])
            self.weights[nth] = self.prior(child) * _exp(self.sigma(summary, child))
            total += self.weights[nth]
        share = total / (1 + summary.tries)
        for nth in range(summary.tried):
            child = np.uint64(self.tried[nth])
            score = self.weights[nth] - share * self.tries(child)
            # A tie goes to the lowest action, which is the later node.
            if score > best_score or (score == best_score and self.tried[nth] > best):
                best, best_score = self.tried[nth], score
        return best

    def root_move(self, tree: int, root: int) -> int:
        first, summary = int(self.forest.nodes[root]["child"]), self.summarize(tree, root)
        due = visits_due(min(summary.children, self.considered), self.budget[0], summary.tries)
        best, best_score = first, -np.inf
        for child in range(first, first - summary.children, -1):
            if self.tries(child) == due:
                score = self.logit(summary, child) + self.noise_of(tree, child)
                if score > best_score:
                    best, best_score = child, score
        if best_score == -np.inf or self.is_lost(best):
            return self.stand_in(tree, due, best)
        return best

    @inline
    def is_lost(self, child: int) -> bool:
        return bool(self.forest.nodes[child]["at_most"] < 0)

    def stand_in(self, tree: int, due: int, lost: int) -> int:
        """The next in line for the visit of a move that is proven to lose, even if untried."""
        first, count = self.improve(tree)
        best, best_rank = lost, (-np.inf, -np.inf)
        for nth in range(count):
            child = first - nth
            rank = -abs(self.tries(child) - due), self.logits[nth] + self.noise_of(tree, child)
            if not self.is_lost(child) and rank > best_rank:
                best, best_rank = child, rank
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
        start = int(node["draw"] * count)
        new_chance, new_turn = self.next_outcome(state, start, count, last_chance, last_turn)
        best, best_score = NONE, new_chance
        while child != NONE:
            score = forest.nodes[child]["prior"] / (1 + self.tries(child))
            if score > best_score:
                best, best_score = child, score
            child = int(forest.nodes[child]["sibling"])
        if best == NONE:
            new = forest.game.outcome(state, _wrapped(start + new_turn, count))[0]
            best = forest.add_outcome(tree, index, new)
            if best != NONE:
                forest.nodes[best]["prior"], forest.nodes[best]["action"] = new_chance, new_turn
        return best

    @inline
    def next_outcome(
        self, state: Any, start: int, count: int, last_chance: float, last_turn: int
    ) -> tuple[float, int]:
        """The likeliest outcome after the last that was added: its chance, and its turn."""
        game, new_chance, new_turn = self.forest.game, 0.0, 0
        for turn in range(last_turn + 1, count if last_chance < np.inf else 0):
            if np.float32(game.outcome(state, _wrapped(start + turn, count))[1]) == last_chance:
                return last_chance, turn
        for turn in range(count):
            chance = float(np.float32(game.outcome(state, _wrapped(start + turn, count))[1]))
            chance = chance if chance < last_chance else 0.0
            new_turn, new_chance = (
                turn if chance > new_chance else new_turn,
                max(new_chance, chance),
            )
        return new_chance, new_turn

    def weigh(self, tree: int, out: Array) -> None:
        first, count = self.improve(tree)  # Also for `rank`.
        highest = -np.inf
        for nth in range(count):
            highest = max(highest, self.logits[nth])
        for nth in range(count):
            out[self.forest.nodes[first - nth]["action"]] = math.exp(self.logits[nth] - highest)

    def rank(self, tree: int, child: int) -> tuple[float, float]:
        nth = self.forest.nodes[self.forest.trees[tree]["root"]]["child"] - child
        return self.tries(child), self.logits[nth] + self.noise_of(tree, child)
