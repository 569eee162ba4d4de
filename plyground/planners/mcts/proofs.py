"""Backing up what is proven: each node's bounds, as in Cazenave and Saffidine (2010).

A finished game's value is exact, and the game's `value_bound` limits all the others. Bounds rise
through the players' moves, and stop at chance.
"""

import numpy as np

from plyground.core.game import TERMINAL
from plyground.jit import Compiled, inline
from plyground.planners.mcts.forest import NONE, Forest


class NoProofs(Compiled):
    def __init__(self, forest: Forest) -> None:
        self.forest = forest

    @inline
    def learn(self, tree: int, index: int) -> None:
        """Take in what the children of a node that was just expanded prove."""

    @inline
    def settles(self, index: int) -> bool:
        """Whether a simulation need not go past this node."""
        return False

    @inline
    def future(self, index: int) -> float:
        """The value of a node that is settled, without the reward on the way in."""
        node = self.forest.nodes[index]
        return float((node["at_least"] - node["gain"]) / max(self.weight(index), 1e-300))

    @inline
    def weight(self, index: int) -> float:
        nodes, parent = self.forest.nodes, self.forest.nodes[index]["parent"]
        return self.forest.units.discount if parent != NONE and nodes[parent]["mover"] >= 0 else 1.0

    def refuted_below(self, root: int) -> float:
        """A move whose `at_most` is no more than this is a proven loss, and another is not."""
        return -np.inf

    def surer_than(self, root: int, favourite: int) -> int:
        """A move that is proven to get at least what `favourite` seems to, or NONE."""
        return NONE


class Proofs(NoProofs):
    """No line of play is worth less than `floor` or more than `ceiling`."""

    def __init__(self, forest: Forest, floor: float, ceiling: float) -> None:
        super().__init__(forest)
        self.floor = floor
        self.ceiling = ceiling

    @inline
    def settles(self, index: int) -> bool:
        return self.forest.is_proven(index)

    def learn(self, tree: int, index: int) -> None:
        forest, child = self.forest, int(self.forest.nodes[index]["child"])
        while child != NONE:
            move = forest.nodes[child]
            move["at_least"], move["at_most"] = self.floor, self.ceiling
            if move["mover"] == TERMINAL:
                final = forest.units.discount * forest.units.final(forest.states.get(child))
                move["at_least"] = move["at_most"] = move["gain"] + final
            child = int(move["sibling"])
        while index != NONE and forest.nodes[index]["mover"] >= 0 and self.tighten(tree, index):
            index = forest.nodes[index]["parent"]

    def tighten(self, tree: int, index: int) -> bool:
        """Work a node's bounds out from its children's. Returns whether they changed."""
        nodes, node = self.forest.nodes, self.forest.nodes[index]
        sign, child = self.forest.sign(tree, node["mover"]), int(node["child"])
        surest = self.surest(index, sign)
        hope = -np.inf
        while child != NONE:
            hope = max(hope, -self.secures(child, -sign))
            child = int(nodes[child]["sibling"])
        weight = max(self.weight(index), 1e-300)
        sure = node["gain"] + weight * sign * self.secures(surest, sign)
        hope = node["gain"] + weight * sign * hope
        low, high = max(min(sure, hope), node["at_least"]), min(max(sure, hope), node["at_most"])
        is_tighter = low > node["at_least"] or high < node["at_most"]
        node["at_least"], node["at_most"] = min(low, high), high
        node["plies"] = min(nodes[surest]["plies"] + 1, 32_000)
        return bool(is_tighter)

    @inline
    def secures(self, index: int, sign: float) -> float:
        """What a node is sure to give a player who wants `sign` times the root player's value."""
        node = self.forest.nodes[index]
        return float(node["at_least"] if sign > 0 else -node["at_most"])

    def surest(self, index: int, sign: float) -> int:
        """The child that secures most. In a tie it wins soonest, or loses latest."""
        nodes = self.forest.nodes
        best, best_rank, child = NONE, (0.0, 0), int(nodes[index]["child"])
        while child != NONE:
            secured, plies = self.secures(child, sign), int(nodes[child]["plies"])
            rank = secured, -plies if secured > 0 else plies
            if best == NONE or rank > best_rank:
                best, best_rank = child, rank
            child = int(nodes[child]["sibling"])
        return best

    def refuted_below(self, root: int) -> float:
        nodes, best, child = self.forest.nodes, -np.inf, int(self.forest.nodes[root]["child"])
        while child != NONE:
            if nodes[child]["at_most"] >= 0:
                is_known = self.forest.is_known(child)
                best = max(best, self.forest.worth(child) if is_known else 0.0)
            child = int(nodes[child]["sibling"])
        return min(best, -1e-300)

    def surer_than(self, root: int, favourite: int) -> int:
        forest, surest = self.forest, self.surest(root, 1.0)
        secured, seems = self.secures(surest, 1.0), forest.worth(favourite)
        if not forest.is_known(favourite):
            seems = 0.0
        is_decided = secured > 0 or (secured < 0 and forest.is_proven(root))
        return surest if secured > seems or (secured == seems and is_decided) else NONE
