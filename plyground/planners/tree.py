"""The tree of a Monte Carlo tree search, in flat arrays: selection, expansion and backup.

Below a node where a player moves is one child for each legal action, holding its afterstate.
Below a node where chance moves is one child for each outcome drawn so far. All values are the
root player's, and a child always has a higher index than its parent.
"""

import math
from typing import Any

import numpy as np

from plyground.envs.evaluator import Units
from plyground.envs.game import CHANCE, AnyGame, Array, sign_for
from plyground.envs.states import make_states, state_bytes
from plyground.envs.streams import Streams
from plyground.jit import Compiled, inline
from plyground.limits import check_memory

SELECTIONS = ("ucb", "puct", "greedy", "random")
UCB, PUCT, GREEDY, RANDOM = range(4)
NONE = -1

NODE = np.dtype(
    [
        ("parent", "i4"),
        ("child", "i4"),  # The first; the rest follow by `sibling`.
        ("sibling", "i4"),
        ("action", "i4"),
        ("mover", "i4"),
        ("waiting", "i4"),  # Simulations through here whose leaves are not valued yet.
        ("visits", "i8"),
        ("gain", "f8"),  # The reward on the way in.
        ("guess", "f8"),  # The evaluator's value of the move here, with its gain, or NaN.
        ("mean", "f8"),  # Of the returns through here, with the gain.
        ("spread", "f8"),  # Their summed squared deviations.
        ("lowest", "f8"),
        ("highest", "f8"),
        ("prior", "f4"),
        ("draw", "f4"),  # At a chance node, the last number drawn.
    ]
)
_HEADER = np.dtype([("size", "i8"), ("player", "i8"), ("depth", "i8")])

# Stepping by the golden ratio spreads a chance node's draws evenly over its outcomes.
_GOLDEN_STEP = (math.sqrt(5) - 1) / 2


class Tree(Compiled):
    def __init__(
        self,
        game: AnyGame,
        units: Units,
        *,
        capacity: int,
        batch: int,
        selection: int,
        exploration: float,
    ) -> None:
        node_bytes = NODE.itemsize + state_bytes(game) + 4
        batch_bytes = batch * (state_bytes(game) + 16 * game.num_actions)
        check_memory(f"A tree of {capacity:,} nodes", capacity * node_bytes + batch_bytes)
        self.game = game
        self.units = units
        self.selection = selection
        self.exploration = exploration
        self.streams = Streams()
        self.header = np.zeros(1, _HEADER)
        self.nodes = np.zeros(capacity, NODE)
        self.states = make_states(game, capacity)
        self.new_index = np.zeros(capacity, np.int32)
        # The leaves of the simulations under way, and what the search finds out about them.
        self.leaves = np.zeros(batch, np.int64)
        self.leaf_states = make_states(game, batch)
        self.leaf_guesses = np.full((batch, game.num_actions), np.nan)
        # Only leaves where a player moves have priors. `live_slots` gives each one's row.
        self.live_states = make_states(game, batch)
        self.live_slots = np.zeros(batch, np.int64)
        self.leaf_priors = np.ones((batch, game.num_actions))

    def plant(self, state: Any) -> None:
        header = self.header[0]
        header["size"], header["depth"], header["player"] = 0, 0, self.game.to_move(state)
        self.add(NONE, state, 0.0)

    @inline
    def add(self, parent: int, state: Any, gain: float) -> int:
        index: int = self.header[0]["size"]
        self.header[0]["size"] += 1
        self.states.put(index, state)
        node = self.nodes[index]
        node["parent"], node["child"], node["sibling"] = parent, NONE, NONE
        node["mover"], node["gain"], node["guess"] = self.game.to_move(state), gain, np.nan
        node["visits"] = node["waiting"] = 0
        node["mean"] = node["spread"] = 0.0
        node["lowest"], node["highest"] = np.inf, -np.inf
        if parent != NONE:
            node["sibling"], self.nodes[parent]["child"] = self.nodes[parent]["child"], index
        return index

    # Down.

    def gather(self, count: int) -> None:
        """Start `count` simulations, filling `leaves` and `leaf_states`."""
        for slot in range(count):
            index, depth = 0, 0
            while True:
                node = self.nodes[index]
                node["waiting"] += 1
                if node["mover"] == CHANCE:
                    child = self.draw(index)
                else:
                    child = NONE if node["child"] == NONE else self.select(index)
                    depth += child != NONE
                if child == NONE:
                    break
                index = child
            self.leaves[slot] = index
            self.leaf_states.put(slot, self.states.get(index))
            self.header[0]["depth"] = max(self.header[0]["depth"], depth)

    def list_live_leaves(self, count: int) -> int:
        live = 0
        for slot in range(count):
            if self.nodes[self.leaves[slot]]["mover"] >= 0:
                self.live_states.put(live, self.leaf_states.get(slot))
                self.live_slots[slot] = live
                live += 1
        return live

    def draw(self, index: int) -> int:
        """The child for an outcome of chance, or NONE if it is new and the tree is full."""
        node, state = self.nodes[index], self.states.get(index)
        is_first = node["child"] == NONE
        uniform = self.streams.uniform(0) if is_first else (float(node["draw"]) + _GOLDEN_STEP) % 1
        node["draw"] = uniform
        outcome, child = self.game.sample(state, uniform), int(node["child"])
        while child != NONE and self.states.get(child) != outcome:
            child = int(self.nodes[child]["sibling"])
        if child != NONE or self.header[0]["size"] == len(self.nodes):
            return child
        points = self.game.chance_points(state, outcome)
        gain = sign_for(self.game, 0, self.header[0]["player"]) * self.units.gain(points)
        return self.add(index, outcome, gain if points else 0.0)

    def select(self, index: int) -> int:
        """The child that the player to move tries next."""
        node = self.nodes[index]
        sign = sign_for(self.game, node["mover"], self.header[0]["player"])
        tries = float(node["visits"] + node["waiting"])
        # Exploring in proportion to the spread of this node's returns makes the search blind
        # to the game's scale and offset, so one constant serves every game.
        deviation = math.sqrt(node["spread"] / max(node["visits"], 1))
        # Once one action has most of the visits that spread fades, and the rest would starve.
        deviation = max(deviation, (node["highest"] - node["lowest"]) / 4)
        reach = self.exploration * max(deviation, 1e-9 * abs(node["mean"]), 1e-12)
        reach *= math.sqrt(tries if self.selection == PUCT else math.log(tries + 1))
        best, best_score, child = NONE, -np.inf, int(node["child"])
        while child != NONE:
            score = self.score(child, sign, reach, node["mean"] - node["gain"])
            if score > best_score or best == NONE:
                best, best_score = child, score
            child = int(self.nodes[child]["sibling"])
        return best

    @inline
    def score(self, index: int, sign: float, reach: float, fallback: float) -> float:
        node = self.nodes[index]
        has_guess = not math.isnan(node["guess"])
        tries = float(node["visits"] + node["waiting"])
        if self.selection == RANDOM:
            return self.streams.uniform(0)
        worth = sign * (self.worth(index) if has_guess or node["visits"] else fallback)
        if self.selection == PUCT:
            return worth + reach * float(node["prior"]) / (1 + tries)
        if tries == 0 and not has_guess:  # Untried actions come first, in random order.
            return 1e300 * (1 + self.streams.uniform(0))
        return worth + (reach / math.sqrt(tries + has_guess) if self.selection == UCB else 0.0)

    @inline
    def worth(self, index: int) -> float:
        """A move's mean return, in which the evaluator's guess counts as one visit."""
        node = self.nodes[index]
        if math.isnan(node["guess"]):
            return float(node["mean"])
        return float(node["mean"] + (node["guess"] - node["mean"]) / (node["visits"] + 1))

    # Up.

    def back_up(self, count: int, returns: Array) -> None:
        """Finish the simulations that `gather` started, given their leaves' returns."""
        for slot in range(count):
            index, future = self.leaves[slot], returns[slot]
            if self.nodes[index]["mover"] >= 0 and self.nodes[index]["child"] == NONE:
                self.expand(index, slot)
            while index != NONE:
                node = self.nodes[index]
                index = node["parent"]
                is_move = index != NONE and self.nodes[index]["mover"] != CHANCE
                future = node["gain"] + (self.units.discount if is_move else 1.0) * future
                node["waiting"] -= 1
                node["visits"] += 1
                surprise = future - node["mean"]
                node["mean"] += surprise / node["visits"]
                node["spread"] += surprise * (future - node["mean"])
                node["lowest"] = min(node["lowest"], future)
                node["highest"] = max(node["highest"], future)

    def expand(self, index: int, slot: int) -> None:
        game, state, header = self.game, self.states.get(index), self.header[0]
        if header["size"] + game.num_actions > len(self.nodes):
            return  # A full tree goes on refining the nodes that it has.
        sign = sign_for(game, self.nodes[index]["mover"], header["player"])
        first, total, priors = header["size"], 1e-30, self.leaf_priors[self.live_slots[slot]]
        for action in range(game.num_actions - 1, -1, -1):  # The last added is the first child.
            legal, afterstate, points = game.attempt(state, action)
            if legal:
                child = self.nodes[self.add(index, afterstate, sign * self.units.gain(points))]
                child["action"], child["guess"] = action, self.leaf_guesses[slot, action]
                total += priors[action]
        for added in range(first, header["size"]):
            child = self.nodes[added]
            child["prior"] = priors[child["action"]] / total

    def best_guesses(self, count: int, out: Array) -> None:
        """With no rollout, a leaf where a player moves is worth its best guess."""
        for slot in range(count):
            node = self.nodes[self.leaves[slot]]
            sign, best = sign_for(self.game, node["mover"], self.header[0]["player"]), -np.inf
            for action in range(self.game.num_actions):
                if sign * self.leaf_guesses[slot, action] > best:
                    best = sign * self.leaf_guesses[slot, action]
            if node["mover"] >= 0:
                out[slot] = sign * best

    # Between moves.

    def replant(self, state: Any) -> bool:
        """Keep only the subtree of the most visited node with this state, if there is one."""
        header, root = self.header[0], NONE
        if header["player"] != self.game.to_move(state):  # Its values are the other side's.
            return False
        for index in range(header["size"]):
            node = self.nodes[index]
            matches = self.states.get(index) == state
            if matches and (root == NONE or node["visits"] > self.nodes[root]["visits"]):
                root = index
        if root == NONE:
            return False
        kept = 0
        for index in range(root, header["size"]):
            parent = self.nodes[index]["parent"]
            is_kept = index == root or (parent >= root and self.new_index[parent] != NONE)
            self.new_index[index] = kept if is_kept else NONE
            kept += is_kept
        self.nodes[root]["parent"] = self.nodes[root]["sibling"] = NONE
        for index in range(root, header["size"]):
            if self.new_index[index] != NONE:
                self.relocate(index, self.new_index[index])
        header["size"], header["depth"] = kept, 0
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

    def summarize(self, worths: Array, visits: Array) -> None:
        """Each root action's worth and visits. An illegal one keeps what the arrays held."""
        child = self.nodes[0]["child"]
        while child != NONE:
            node = self.nodes[child]
            is_known = node["visits"] > 0 or not math.isnan(node["guess"])
            worths[node["action"]] = self.worth(child) if is_known else node["gain"]
            visits[node["action"]] = node["visits"]
            child = node["sibling"]
