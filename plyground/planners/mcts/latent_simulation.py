"""Simulations in a learned model, as in MuZero and Stochastic MuZero (Antonoglou et al., 2022).

A node is unopened until a simulation ends there. The model then gives its reward, discount, logits
and value, and its state becomes the slot of its latent. Its children are added when a simulation
first passes through it, which most never see.
"""

import math

import numpy as np

from plyground.core.evaluator import Units
from plyground.core.game import CHANCE, TERMINAL, Game
from plyground.jit import Compiled, inline
from plyground.planners.mcts.forest import NONE, Forest, record_return
from plyground.planners.mcts.proofs import NoProofs
from plyground.planners.mcts.selection import Selection
from plyground.util.limits import check_memory

UNOPENED = -1
#: What can be wrong with a row of the model's results.
SOUND, BAD_REWARD, BAD_DISCOUNT, BAD_VALUE, BAD_LOGIT, NO_CHOICE = range(6)


class Slots(Game[int], Compiled):
    """What a Forest holds in place of rules. Its states are slots, so it is one for all models."""

    players = 2

    def __init__(self, num_actions: int) -> None:
        self.num_actions = num_actions

    def initial_state(self) -> int:
        return UNOPENED

    def to_move(self, state: int) -> int:
        return 0


class Calls(Compiled):
    """The leaves that wait for one of the model's methods, and the logits that it has given."""

    def __init__(self, leaves: int, slots: int, width: int) -> None:
        check_memory(f"The logits of {slots:,} positions", 8 * slots * width)
        self.size = np.zeros(1, np.int64)
        self.trees, self.nodes = np.zeros(leaves, np.int64), np.zeros(leaves, np.int64)
        #: The arguments: each leaf's parent's slot, and the action or outcome that leads on.
        self.parents, self.choices = np.zeros(leaves, np.int64), np.zeros(leaves, np.int64)
        self.rewards, self.discounts, self.values = (np.zeros(leaves) for _ in range(3))
        #: By slot. The results of a call go from slot `used[0]` on.
        self.logits = np.zeros((slots, width))
        self.used = np.zeros(1, np.int64)

    @inline
    def add(self, tree: int, node: int, parent: int, choice: int) -> None:
        row = self.size[0]
        self.trees[row], self.nodes[row], self.size[0] = tree, node, row + 1
        self.parents[row], self.choices[row] = parent, choice

    def first_fault(self) -> tuple[int, int]:
        """What is wrong with the results, and in which row. Past the end, nothing counts."""
        for row in range(self.size[0]):
            if not math.isfinite(self.rewards[row]):
                return BAD_REWARD, row
            if not math.isfinite(self.discounts[row]):
                return BAD_DISCOUNT, row
            if self.discounts[row] == 0:
                continue
            if not math.isfinite(self.values[row]):
                return BAD_VALUE, row
            highest = -np.inf
            for logit in self.logits[self.used[0] + row]:
                if not logit < np.inf:
                    return BAD_LOGIT, row
                highest = max(highest, logit)
            if highest == -np.inf:
                return NO_CHOICE, row
        return SOUND, 0

    def softmax(self, slot: int) -> None:
        """Turn a slot's logits into probabilities."""
        logits, highest, total = self.logits[slot], -np.inf, 0.0
        for logit in logits:
            highest = max(highest, logit)
        for choice in range(len(logits)):
            logits[choice] = math.exp(logits[choice] - highest)
            total += logits[choice]
        for choice in range(len(logits)):
            logits[choice] /= total

    @inline
    def pick(self, slot: int, uniform: float) -> int:
        """The choice that a number in [0, 1) picks, by a slot's probabilities."""
        picked = 0
        for choice in range(self.logits.shape[1]):
            if self.logits[slot, choice] > 0:
                picked, uniform = choice, uniform - self.logits[slot, choice]
                if uniform < 0:
                    break
        return picked


class LatentForest(Forest):
    """The root's player is 0, and each negative discount on the way down changes the player."""

    def __init__(self, actions: int, count: int, capacity: int) -> None:
        super().__init__(Slots(actions), Units(), count, capacity)
        #: By node: the weight of what follows it, and the player whom the model's values are for.
        self.discounts = np.zeros(len(self.nodes))
        self.players = np.zeros(len(self.nodes), np.int8)

    @inline
    def is_known(self, index: int) -> bool:
        return bool(self.nodes[index]["visits"] > 0)  # Nothing is guessed or proven here.

    @inline
    def worth(self, index: int) -> float:
        return float(self.nodes[index]["mean"])

    @inline
    def future(self, index: int) -> float:
        # A model's discount may be far from 1, and would skew the estimate of an untried move.
        return float(
            (self.nodes[index]["mean"] - self.nodes[index]["gain"]) / self.discounts[index]
        )

    @inline
    def back_up(self, index: int, future: float) -> None:
        while index != NONE:
            future = self.nodes[index]["gain"] + self.discounts[index] * future
            record_return(self.nodes[index], future)
            index = self.nodes[index]["parent"]


class LatentSimulations(Compiled):
    """`positions` are the nodes where a player moves, and `afterstates` those of chance."""

    def __init__(
        self, selection: Selection, per_tree: int, simulations: int, outcomes: int
    ) -> None:
        forest = selection.forest
        assert isinstance(forest, LatentForest)
        self.forest = forest
        self.selection = selection
        self.proofs = NoProofs(forest)
        self.per_tree = per_tree
        self.most = simulations
        self.has_chance = outcomes > 0
        trees, actions = len(forest.trees), forest.game.num_actions
        leaves, slots = trees * per_tree, trees * (simulations + 1)
        self.positions = Calls(leaves, slots, actions)
        self.afterstates = Calls(leaves, slots, outcomes)
        #: The roots' legal actions.
        self.masks = np.zeros((trees, actions), np.bool_)

    def plant(self, trees: int, simulations: int) -> None:
        """Start the first `trees` trees, whose roots then wait for the model."""
        self.positions.size[0] = self.positions.used[0] = 0
        self.afterstates.size[0] = self.afterstates.used[0] = 0
        for tree in range(trees):
            self.forest.plant(tree, UNOPENED, simulations)
            header = self.forest.trees[tree]
            header["left"], self.forest.nodes[header["root"]]["waiting"] = simulations, 1
            self.positions.add(tree, header["root"], NONE, NONE)

    def gather(self, trees: int) -> int:
        """Run each tree's simulations until some wait for the model. Returns how many do."""
        forest, waiting = self.forest, 0
        for tree in range(trees):
            header = forest.trees[tree]
            if tree + 1 < trees:
                forest.start_loading(forest.trees[tree + 1]["root"])
                forest.start_loading(forest.trees[tree + 1]["end"])
            root = forest.nodes[header["root"]]
            # A young tree has few distinct leaves, so a full batch would repeat them.
            room = min(self.per_tree, 4 * root["visits"])
            while header["left"] and root["waiting"] < room:
                header["left"] -= 1
                self.simulate(tree, self.descend(tree))
            waiting += root["waiting"]
        return waiting

    @inline
    def descend(self, tree: int) -> int:
        forest, header = self.forest, self.forest.trees[tree]
        index, depth = int(header["root"]), 0
        while True:
            node, slot = forest.nodes[index], forest.states.get(index)
            node["waiting"] += 1
            if slot == UNOPENED or node["mover"] == TERMINAL:
                header["depth"] = max(header["depth"], depth)
                return index
            if node["mover"] == CHANCE:
                index = self.outcome(tree, index, slot)
                continue
            if node["child"] == NONE:
                self.expand(tree, index, slot)
            index, depth = self.selection.move(tree, index), depth + 1

    @inline
    def simulate(self, tree: int, leaf: int) -> None:
        """Back up a leaf where the game is over, and list any other for the model, once."""
        node = self.forest.nodes[leaf]
        if node["mover"] == TERMINAL:
            self.forest.back_up(leaf, 0.0)
        elif node["waiting"] == 1:
            calls = self.afterstates if node["mover"] == CHANCE else self.positions
            calls.add(tree, leaf, self.forest.states.get(node["parent"]), node["action"])

    def expand(self, tree: int, index: int, slot: int) -> None:
        """The env says which of a root's actions are legal. Below that, the model's logits do."""
        forest, priors = self.forest, self.positions.logits[slot]
        is_root = forest.nodes[index]["parent"] == NONE
        self.positions.softmax(slot)
        for action in range(len(priors) - 1, -1, -1):  # The last added is the first child.
            if self.masks[tree, action] if is_root else priors[action] > 0:
                move = forest.nodes[forest.add(tree, index, UNOPENED, 0.0)]
                move["action"], move["prior"] = action, priors[action]
                if self.has_chance:
                    move["mover"] = CHANCE

    def outcome(self, tree: int, index: int, slot: int) -> int:
        forest, child = self.forest, int(self.forest.nodes[index]["child"])
        if child == NONE:
            self.afterstates.softmax(slot)
        outcome = self.afterstates.pick(slot, self.selection.next_draw(tree, index))
        while child != NONE and forest.nodes[child]["action"] != outcome:
            child = int(forest.nodes[child]["sibling"])
        if child == NONE:
            child = forest.add(tree, index, UNOPENED, 0.0)
            forest.nodes[child]["action"] = outcome
        return child

    def finish(self, of_chance: bool) -> None:
        """Open the leaves that the model has answered for, and end their simulations."""
        forest, calls = self.forest, self.afterstates if of_chance else self.positions
        for row in range(calls.size[0]):
            tree, leaf, discount = calls.trees[row], calls.nodes[row], calls.discounts[row]
            if row + 1 < calls.size[0]:
                forest.start_loading(forest.trees[calls.trees[row + 1]]["root"])
            node, slot = forest.nodes[leaf], calls.used[0] + row
            before = 0 if node["parent"] == NONE else int(forest.players[node["parent"]])
            player = 1 - before if discount < 0 else before
            forest.states.put(leaf, slot)
            forest.discounts[leaf], forest.players[leaf] = abs(discount), player
            node["gain"] = forest.sign(tree, before) * calls.rewards[row]
            node["first"] = forest.sign(tree, player) * calls.values[row] if discount else 0.0
            node["mover"] = TERMINAL if discount == 0 else CHANCE if of_chance else player
            if node["parent"] == NONE:
                self.expand(tree, leaf, slot)
            while node["waiting"]:
                forest.back_up(leaf, node["first"])
        calls.used[0], calls.size[0] = calls.used[0] + calls.size[0], 0
