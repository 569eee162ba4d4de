"""The trees of many searches, in flat arrays.

Below a node where a player moves is one child for each legal action, holding its afterstate.
Below a node where chance moves is one child for each outcome drawn so far. All values are the
root player's, and include the reward on the way in. A child comes after its parent.
"""

import math
from typing import Any

import numpy as np

from plyground.core.evaluator import Units
from plyground.core.game import AnyGame, sign_for
from plyground.core.points import Points
from plyground.core.states import make_states, state_bytes
from plyground.core.streams import STREAMS, TREE_STREAM, Streams
from plyground.jit import Compiled, inline, jit, over_python_rules
from plyground.jit.memory import prefetch
from plyground.planners.rollouts import NOT_A_NUMBER
from plyground.util.errors import PlygroundError
from plyground.util.limits import check_memory

NONE = -1
_LOADED_AHEAD = 6

NODE = np.dtype(
    [
        ("parent", "i4"),
        ("child", "i4"),  # The first; the rest follow by `sibling`.
        ("sibling", "i4"),
        ("action", "i4"),
        ("mover", "i2"),
        ("plies", "i2"),  # The length of the line that proves the mover's bound.
        ("waiting", "i4"),  # Simulations through here whose leaves are not valued yet.
        ("visits", "i8"),
        ("gain", "f8"),  # The reward on the way in.
        ("guess", "f8"),  # The evaluator's value of the move here, or NaN.
        ("first", "f8"),  # The return of the simulation that opened it, without the gain.
        ("mean", "f8"),  # Of the returns through here.
        ("spread", "f8"),  # Their summed squared deviations.
        ("lowest", "f8"),
        ("highest", "f8"),
        ("at_least", "f8"),  # What is proven of its value.
        ("at_most", "f8"),
        ("prior", "f4"),
        ("draw", "f4"),  # At a chance node, the last number drawn.
    ]
)
_TREE = np.dtype([("root", "i8"), ("end", "i8"), ("player", "i8"), ("depth", "i8"), ("left", "i8")])


def tree_bytes(game: AnyGame, capacity: int) -> int:
    per_player = 8 * (game.players + 1) * game.points_per_player
    return capacity * (NODE.itemsize + state_bytes(game) + 4 + per_player)


@jit
@inline
def record_return(node: Any, total: float) -> None:
    """End a simulation's wait at a node, with its return from there."""
    node["waiting"] -= 1
    node["visits"] += 1
    surprise = total - node["mean"]
    node["mean"] += surprise / node["visits"]
    node["spread"] += surprise * (total - node["mean"])
    node["lowest"] = min(node["lowest"], total)
    node["highest"] = max(node["highest"], total)


class Forest(Compiled):
    """A tree has the nodes from `root` to `end`, and `left` simulations still to start."""

    def __init__(self, game: AnyGame, units: Units, count: int, capacity: int) -> None:
        check_memory(f"A tree of {capacity:,} nodes", count * tree_bytes(game, capacity))
        self.game = game
        self.units = units
        self.capacity = capacity
        self.trees = np.zeros(count, _TREE)
        self.trees["root"] = self.trees["end"] = capacity * np.arange(count)
        self.nodes = np.zeros(count * capacity, NODE)
        self.states = make_states(game, count * capacity)
        self.streams = Streams(STREAMS * count)
        #: Each root action's share of Dirichlet noise, or its Gumbel noise.
        self.noise = np.zeros((count, game.num_actions))
        #: Whether a tree has gone without a node, for lack of room.
        self.is_cramped = np.zeros(1, np.bool_)
        self.new_index = np.zeros(capacity, np.int32)

    def plant(self, tree: int, state: Any, simulations: int) -> None:
        header = self.trees[tree]
        header["end"], header["depth"] = header["root"], 0
        # The first simulation only opens the root.
        header["player"], header["left"] = self.game.to_move(state), simulations + 1
        self.add(tree, NONE, state, 0.0)

    @inline
    def add(self, tree: int, parent: int, state: Any, gain: float) -> int:
        index: int = self.trees[tree]["end"]
        self.trees[tree]["end"] += 1
        self.states.put(index, state)
        node = self.nodes[index]
        node["parent"], node["child"], node["sibling"] = parent, NONE, NONE
        node["mover"], node["gain"], node["guess"] = self.game.to_move(state), gain, np.nan
        node["visits"] = node["waiting"] = node["plies"] = 0
        node["mean"] = node["spread"] = 0.0
        node["lowest"], node["highest"] = np.inf, -np.inf
        node["at_least"], node["at_most"] = -np.inf, np.inf
        if parent != NONE:
            node["sibling"], self.nodes[parent]["child"] = self.nodes[parent]["child"], index
        return index

    @inline
    def add_move(self, tree: int, parent: int, after: Any, points: Points, sign: float) -> int:
        if math.isnan(points):
            raise PlygroundError(NOT_A_NUMBER)
        return self.add(tree, parent, after, sign * self.units.move_gain(self.game, after, points))

    @inline
    def add_outcome(self, tree: int, parent: int, outcome: Any) -> int:
        """A new child of a chance node, or NONE if the tree is full."""
        if not self.has_room(tree, 1):
            return NONE
        points = self.game.chance_points(self.states.get(parent), outcome)
        gain = self.sign(tree, 0) * self.units.chance_gain(self.game, outcome, points)
        return self.add(tree, parent, outcome, gain)

    @inline
    def has_room(self, tree: int, nodes: int) -> bool:
        if self.trees[tree]["end"] + nodes <= self.trees[tree]["root"] + self.capacity:
            return True
        self.is_cramped[0] = True
        return False

    @inline
    def start_loading(self, first: int) -> None:
        """Fetch a few nodes ahead of their use: a network's pass drives trees out of the cache."""
        for index in range(first, first + _LOADED_AHEAD):
            prefetch(self.nodes, index)

    @inline
    def sign(self, tree: int, mover: int) -> float:
        """1 for the root's player, and -1 for the other."""
        return sign_for(self.game, mover, self.trees[tree]["player"])

    @inline
    def valued_for(self, tree: int, index: int) -> int:
        """The player whose value a leaf is given."""
        return int(self.trees[tree]["player"])

    @inline
    def uniform(self, tree: int) -> float:
        return self.streams.uniform(STREAMS * tree + TREE_STREAM)

    @inline
    def is_known(self, index: int) -> bool:
        """Whether anything is known of a move."""
        node = self.nodes[index]
        return bool(node["visits"] > 0 or not math.isnan(node["guess"]) or self.is_proven(index))

    @inline
    def is_proven(self, index: int) -> bool:
        return bool(self.nodes[index]["at_least"] >= self.nodes[index]["at_most"])

    @inline
    def worth(self, index: int) -> float:
        """A move's mean return, with the evaluator's guess as one visit, within what is proven."""
        node = self.nodes[index]
        worth = node["mean"]
        if not math.isnan(node["guess"]):
            worth += (node["guess"] - worth) / (node["visits"] + 1)
        return float(min(max(worth, node["at_least"]), node["at_most"]))

    @inline
    def future(self, index: int) -> float:
        """A node's mean return without the reward on the way in."""
        return float(self.nodes[index]["mean"] - self.nodes[index]["gain"])

    @over_python_rules
    def replant(self, state: Any, simulations: int) -> bool:
        """Keep only the subtree of the most visited node with this state, in a forest of one."""
        header, root = self.trees[0], NONE
        if header["player"] != self.game.to_move(state):  # Its values are the other side's.
            return False
        for index in range(header["end"]):
            matches = self.nodes[index]["child"] != NONE and self.states.holds(index, state)
            if matches and (
                root == NONE or self.nodes[index]["visits"] > self.nodes[root]["visits"]
            ):
                root = index
        if root == NONE:
            return False
        kept = 0
        for index in range(root, header["end"]):
            parent = self.nodes[index]["parent"]
            is_kept = index == root or (parent >= root and self.new_index[parent] != NONE)
            self.new_index[index] = kept if is_kept else NONE
            kept += is_kept
        self.nodes[root]["parent"] = self.nodes[root]["sibling"] = NONE
        for index in range(root, header["end"]):
            if self.new_index[index] != NONE:
                self.relocate(index, self.new_index[index])
        header["end"], header["depth"], header["left"] = kept, 0, simulations
        return True

    @inline
    def relocate(self, old: int, new: int) -> None:
        self.nodes[new] = self.nodes[old]
        self.states.put(new, self.states.get(old))
        node = self.nodes[new]
        node["waiting"] = 0
        node["parent"] = NONE if node["parent"] == NONE else self.new_index[node["parent"]]
        node["child"] = NONE if node["child"] == NONE else self.new_index[node["child"]]
        node["sibling"] = NONE if node["sibling"] == NONE else self.new_index[node["sibling"]]
