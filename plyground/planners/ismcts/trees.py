"""The information sets of many searches, each found by a key, and the choice of an action there.

A node is what one player knows when it moves, and has an edge for each legal action. All its
values are that player's.
"""

import math

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import STREAMS, TREE_STREAM, Streams
from plyground.jit import Compiled, inline
from plyground.planners.mcts.forest import NONE, record_return
from plyground.planners.mcts.selection import spread_of
from plyground.util.limits import check_memory

_NODE = np.dtype(
    [
        ("key", "i8"),
        ("slot", "i4"),  # Its place in the table.
        ("first", "i4"),  # Its edges lie side by side from here.
        ("count", "i4"),
        ("waiting", "i4"),  # Simulations through here whose leaves are not valued yet.
        ("visits", "i8"),
        ("mean", "f8"),  # Of the returns from here.
        ("spread", "f8"),  # Their summed squared deviations.
        ("lowest", "f8"),
        ("highest", "f8"),
        ("reach", "f8"),  # How far exploring goes. It is worked out once a visit, on the way up.
    ]
)
_EDGE = np.dtype(
    [("action", "i4"), ("waiting", "i4"), ("visits", "i8"), ("mean", "f8"), ("prior", "f8")]
)
_TRIES = np.arange(2_048)
_USED = np.dtype([("nodes", "i8"), ("edges", "i8")])


def tree_bytes(nodes: int, edges: int) -> int:
    return nodes * (_NODE.itemsize + 16) + edges * _EDGE.itemsize


class Trees(Compiled):
    """Each of `count` trees has room for so many nodes and edges. Its root is its first node."""

    def __init__(
        self, count: int, nodes: int, edges: int, exploration: float, uses_priors: bool
    ) -> None:
        check_memory(f"A tree of {edges:,} nodes", count * tree_bytes(nodes, edges))
        self.most_nodes, self.most_edges = nodes, edges
        self.exploration, self.uses_priors = exploration, uses_priors
        self.nodes, self.edges = np.zeros(count * nodes, _NODE), np.zeros(count * edges, _EDGE)
        self.used = np.zeros(count, _USED)
        self.table = np.full((count, 2 << nodes.bit_length()), NONE, np.int32)
        #: How exploring grows with a node's tries, for the first few. A logarithm is slow.
        self.growths = np.sqrt(_TRIES if uses_priors else np.log(_TRIES + 1))
        #: How it shrinks with an edge's tries, in UCB.
        self.narrowings = 1 / np.sqrt(_TRIES.clip(1))
        self.streams = Streams(STREAMS * count)

    @inline
    def root(self, tree: int) -> int:
        return tree * self.most_nodes

    def clear(self, tree: int) -> None:
        used = self.used[tree]
        for index in range(self.root(tree), self.root(tree) + used["nodes"]):
            self.table[tree, self.nodes[index]["slot"]] = NONE
        used["nodes"] = used["edges"] = 0

    @inline
    def find(self, tree: int, key: int) -> tuple[int, int]:
        """The node with this key, or NONE, and its slot."""
        slot = key
        while True:
            slot &= self.table.shape[1] - 1
            index = int(self.table[np.uint64(tree), np.uint64(slot)])
            if index == NONE or self.nodes[np.uint64(index)]["key"] == key:
                return index, slot
            slot += 1

    def add(self, tree: int, key: int, slot: int, actions: Array, count: int) -> int:
        """A new node, or NONE if the tree is full."""
        used = self.used[tree]
        if used["nodes"] == self.most_nodes or used["edges"] + count > self.most_edges:
            return NONE
        index: int = self.root(tree) + used["nodes"]
        node, first = self.nodes[index], tree * self.most_edges + used["edges"]
        self.table[tree, slot] = index
        used["nodes"] += 1
        used["edges"] += count
        node["key"], node["slot"], node["first"], node["count"] = key, slot, first, count
        node["visits"], node["waiting"] = 0, 1
        node["mean"] = node["spread"] = node["reach"] = 0.0
        node["lowest"], node["highest"] = np.inf, -np.inf
        for nth in range(count):
            edge = self.edges[first + nth]
            edge["action"], edge["prior"], edge["mean"] = actions[nth], 1 / count, 0.0
            edge["visits"] = edge["waiting"] = 0
        return index

    @inline
    def record(self, index: int, total: float) -> None:
        node = self.nodes[np.uint64(index)]
        record_return(node, total)
        node["reach"] = self.exploration * spread_of(node)

    def guide(self, index: int, weights: Array, share: float) -> None:
        """Give a share of a node's priors to these weights, of which there is one an action."""
        first, total = self.nodes[index]["first"], 1e-300
        edges = self.edges[first : first + self.nodes[index]["count"]]
        for edge in edges:
            total += weights[edge["action"]]
        for edge in edges:
            edge["prior"] += share * (weights[edge["action"]] / total - edge["prior"])

    @inline
    def select(self, tree: int, index: int) -> int:
        """The edge to try next, by PUCT or UCB as `mcts` has them."""
        node = self.nodes[np.uint64(index)]  # Unsigned, which spares a test for each use.
        tries = node["visits"] + node["waiting"]
        if tries < len(self.growths):
            growth = self.growths[np.uint64(tries)]
        else:
            growth = math.sqrt(tries if self.uses_priors else math.log(tries + 1))
        reach, best, best_score = node["reach"] * growth, NONE, -np.inf
        for at in range(node["first"], node["first"] + node["count"]):
            edge = self.edges[np.uint64(at)]
            tries = edge["visits"] + edge["waiting"]
            score = edge["mean"] if edge["visits"] else node["mean"]
            if self.uses_priors:
                score += reach * edge["prior"] / (1 + tries)
            elif tries >= len(self.narrowings):
                score += reach / math.sqrt(tries)
            elif tries:
                score += reach * self.narrowings[np.uint64(tries)]
            else:  # Untried actions come first, in random order.
                score = 1e300 * (1 + self.streams.uniform(STREAMS * tree + TREE_STREAM))
            if score > best_score or best == NONE:
                best, best_score = at, score
        return best

    def read(self, actions: Array, weights: Array, values: Array, visits: Array) -> None:
        """The roots' results. The most visited action is played, or in a tie the best."""
        for tree in range(len(actions)):
            root, best_rank = self.nodes[self.root(tree)], (-1, 0.0)
            for edge in self.edges[root["first"] : root["first"] + root["count"]]:
                rank = edge["visits"], edge["mean"] if edge["visits"] else edge["prior"]
                if rank > best_rank:
                    actions[tree], best_rank = edge["action"], rank
                if edge["visits"]:
                    values[tree, edge["action"]] = edge["mean"]
                    visits[tree, edge["action"]] = edge["visits"]
                    weights[tree, edge["action"]] = edge["visits"] / (root["visits"] - 1)
            if root["visits"] <= 1:  # The time ran out when it had only been opened.
                weights[tree, actions[tree]] = 1.0
