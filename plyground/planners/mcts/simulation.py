"""The algorithm: go down by a selection rule, expand the leaf, and back its value up.

The two halves are apart so that the leaves of all the trees can be valued in one batch.
"""

import math

import numpy as np

from plyground.core.batch import Batch
from plyground.core.game import CHANCE, TERMINAL
from plyground.core.moves import ILLEGAL, NO_LEGAL_ACTION
from plyground.jit import Compiled, inline, over_python_rules
from plyground.planners.mcts.forest import NONE, record_return
from plyground.planners.mcts.proofs import NoProofs
from plyground.planners.mcts.selection import Selection
from plyground.planners.rollouts import NOT_A_NUMBER
from plyground.util.errors import PlygroundError


class Simulations(Compiled):
    def __init__(
        self, selection: Selection, proofs: NoProofs, per_tree: int, priors: bool, guesses: bool
    ) -> None:
        self.forest = forest = selection.forest
        self.selection = selection
        self.proofs = proofs
        self.per_tree = per_tree
        rows = len(forest.trees) * per_tree
        self.leaves = Batch(forest.game, rows, priors=priors, streams=forest.streams)
        #: The evaluator's value of each leaf's legal actions, if it values afterstates.
        self.guesses = np.zeros((rows * guesses, forest.game.num_actions))
        self.listed = np.zeros(forest.game.num_actions, np.int64)

    @over_python_rules
    def gather(self, trees: int) -> int:
        """Start more simulations in the first `trees` trees. Returns how many."""
        forest, started = self.forest, 0
        self.leaves.size[0] = 0
        for tree in range(trees):
            header = forest.trees[tree]
            if tree + 1 < trees:
                forest.start_loading(forest.trees[tree + 1]["root"])
            # A young tree has few distinct leaves, so a full batch would repeat them.
            room = min(self.per_tree, max(1, 4 * forest.nodes[header["root"]]["visits"]))
            for _ in range(min(header["left"], room)):
                header["left"] -= 1
                started += 1
                self.simulate(tree, self.descend(tree))
        return started

    @inline
    def descend(self, tree: int) -> int:
        forest, header = self.forest, self.forest.trees[tree]
        index, depth = int(header["root"]), 0
        while True:
            node, child = forest.nodes[index], NONE
            node["waiting"] += 1
            if node["mover"] == CHANCE:
                child = self.selection.outcome(tree, index)
            elif node["child"] != NONE and not (depth and self.proofs.settles(index)):
                child, depth = self.selection.move(tree, index), depth + 1
            if child == NONE:
                header["depth"] = max(header["depth"], depth)
                return index
            index = child

    @inline
    def simulate(self, tree: int, leaf: int) -> None:
        """Back up a leaf whose value is known, and list any other for the evaluator."""
        forest, state = self.forest, self.forest.states.get(leaf)
        if forest.nodes[leaf]["mover"] == TERMINAL:
            self.back_up(leaf, forest.units.final(state), NONE)
        elif self.proofs.settles(leaf):
            self.back_up(leaf, self.proofs.future(leaf), NONE)
        else:
            self.leaves.searches[self.leaves.add(state, forest.valued_for(tree, leaf), leaf)] = tree

    @over_python_rules
    def finish(self) -> None:
        """End the simulations whose leaves have now been valued."""
        for row in range(self.leaves.size[0]):
            leaf, future = self.leaves.origins[row], self.leaves.values[row]
            if row + 1 < self.leaves.size[0]:
                self.forest.start_loading(self.forest.trees[self.leaves.searches[row + 1]]["end"])
                self.forest.start_loading(self.forest.trees[self.leaves.searches[row + 1]]["root"])
            if math.isnan(future):
                raise PlygroundError(NOT_A_NUMBER)
            node = self.forest.nodes[leaf]
            if node["mover"] >= 0 and node["child"] == NONE:
                node["first"] = future
                self.expand(self.leaves.searches[row], leaf, row)
            future = self.proofs.future(leaf) if self.proofs.settles(leaf) else future
            self.back_up(leaf, future, row)

    def expand(self, tree: int, index: int, row: int) -> None:
        forest, game, state = self.forest, self.forest.game, self.forest.states.get(index)
        candidates = game.list_candidates(state, self.listed)
        if not forest.has_room(tree, candidates):
            return  # A full tree goes on refining the nodes that it has.
        sign, priors = forest.sign(tree, forest.nodes[index]["mover"]), self.leaves.priors
        first, total = forest.trees[tree]["end"], 1e-30
        for nth in range(candidates - 1, -1, -1):  # The last added is the first child.
            action, after, points = game.try_candidate(state, self.listed, nth)
            if action != ILLEGAL:
                move = forest.nodes[forest.add_move(tree, index, after, points, sign)]
                move["action"] = action
                if len(self.guesses):
                    move["guess"] = self.guesses[row, action]
                total += priors[row, action] if len(priors) else 1.0
        if forest.trees[tree]["end"] == first:
            raise ValueError(NO_LEGAL_ACTION)
        for added in range(first, forest.trees[tree]["end"]):
            move = forest.nodes[added]
            move["prior"] = (priors[row, move["action"]] if len(priors) else 1.0) / total
        self.proofs.learn(tree, index)

    @inline
    def back_up(self, index: int, future: float, row: int) -> None:
        """`row` is the leaf's among `leaves`, or NONE if it needed no evaluator."""
        nodes = self.forest.nodes
        while index != NONE:
            node, parent = nodes[index], nodes[index]["parent"]
            is_move = parent != NONE and nodes[parent]["mover"] != CHANCE
            future = node["gain"] + (self.forest.units.discount if is_move else 1.0) * future
            record_return(node, future)
            index = parent
