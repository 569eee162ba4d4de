"""MCTS where each player has its own points: max-n backups (Luckhardt and Irani, 1986).

A simulation backs up a return for every player. A node's mean is that of the player who chose it,
so selection needs no sign. Its spread is that of the player who moves there.
"""

import math
from typing import Any

import numpy as np

from plyground.core.evaluator import Units
from plyground.core.game import AnyGame
from plyground.core.points import Points, points_of
from plyground.jit import inline
from plyground.planners.mcts.forest import NONE, Forest
from plyground.planners.mcts.simulation import Simulations
from plyground.planners.rollouts import NOT_A_NUMBER
from plyground.util.errors import PlygroundError


class PerPlayerForest(Forest):
    def __init__(self, game: AnyGame, units: Units, count: int, capacity: int) -> None:
        super().__init__(game, units, count, capacity)
        #: By node: each player's reward on the way in, and its mover's mean return from there on.
        self.gains = np.zeros((len(self.nodes), game.players))
        self.futures = np.zeros(len(self.nodes))

    add_node, relocate_node = Forest.add, Forest.relocate

    @inline
    def add(self, tree: int, parent: int, state: Any, gain: float) -> int:
        index = self.add_node(tree, parent, state, gain)
        self.futures[index] = 0.0
        return index

    @inline
    def add_move(self, tree: int, parent: int, after: Any, points: Points, sign: float) -> int:
        index = self.add(tree, parent, after, 0.0)
        for player in range(self.game.players):
            if math.isnan(points_of(self.game, points, player)):
                raise PlygroundError(NOT_A_NUMBER)
            own = points_of(self.game, points, player)
            self.gains[index, player] = self.units.move_gain(self.game, after, own)
        return index

    @inline
    def add_outcome(self, tree: int, parent: int, outcome: Any) -> int:
        if not self.has_room(tree, 1):
            return NONE
        points = self.game.chance_points(self.states.get(parent), outcome)
        index = self.add(tree, parent, outcome, 0.0)
        for player in range(self.game.players):
            own = points_of(self.game, points, player)
            self.gains[index, player] = self.units.chance_gain(self.game, outcome, own)
        return index

    @inline
    def valued_for(self, tree: int, index: int) -> int:
        return max(int(self.nodes[index]["mover"]), 0)

    @inline
    def future(self, index: int) -> float:
        return float(self.futures[index])

    @inline
    def relocate(self, old: int, new: int) -> None:
        self.relocate_node(old, new)
        self.futures[new] = self.futures[old]
        for player in range(self.game.players):
            self.gains[new, player] = self.gains[old, player]

    def back_up(self, index: int, returns: Any) -> None:
        while index != NONE:
            node, parent = self.nodes[index], self.nodes[index]["parent"]
            node["waiting"] -= 1
            node["visits"] += 1
            own = returns[max(node["mover"], 0)]
            surprise = own - self.futures[index]
            self.futures[index] += surprise / node["visits"]
            node["spread"] += surprise * (own - self.futures[index])
            node["lowest"], node["highest"] = min(node["lowest"], own), max(node["highest"], own)
            if parent != NONE:
                chooser = self.nodes[parent]["mover"]
                weight = self.units.discount if chooser >= 0 else 1.0
                for player in range(self.game.players):
                    returns[player] = self.gains[index, player] + weight * returns[player]
                node["mean"] += (returns[max(chooser, 0)] - node["mean"]) / node["visits"]
            index = parent


class PerPlayerSimulations(Simulations):
    forest: PerPlayerForest

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.returns = np.zeros(self.forest.game.players)

    @inline
    def back_up(self, index: int, future: float, row: int) -> None:
        for player in range(self.forest.game.players):
            self.returns[player] = future if row == NONE else self.leaves.all_values[row, player]
            if math.isnan(self.returns[player]):
                raise PlygroundError(NOT_A_NUMBER)
        self.forest.back_up(index, self.returns)
