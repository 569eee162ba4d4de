"""The algorithm (Cowling, Powley and Whitehouse, 2012), with a tree for every observer.

A simulation starts from a state that `resample` draws. Each player chooses by the node of what it
has seen and done since the root, so it acts alike in all the deals that it cannot tell apart.
"""

import math
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.batch import Batch
from plyground.core.chance import let_chance_move
from plyground.core.evaluator import Evaluator, Units, for_all_players
from plyground.core.game import CHANCE, TERMINAL, AnyGame, sign_for
from plyground.core.moves import NO_LEGAL_ACTION
from plyground.core.points import Points, points_of
from plyground.core.states import make_states
from plyground.core.streams import CHANCE_STREAM, STREAMS, TREE_STREAM, scramble
from plyground.jit import Compiled, Fixed, inline, over_python_rules
from plyground.planners.ismcts.trees import Trees
from plyground.planners.ismcts.views import make_views
from plyground.planners.lane_rollouts import make_rollouts
from plyground.planners.mcts.forest import NONE
from plyground.planners.rollouts import BAD_RESAMPLE, NOT_A_NUMBER
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_DEPTH

#: A move on the way down, with what its player had earned before it and the discount so far.
_STEP = np.dtype(
    [("node", "i4"), ("edge", "i4"), ("player", "i8"), ("earned", "f8"), ("weight", "f8")]
)
_PATH = np.dtype([("length", "i8"), ("weight", "f8")])
_SEARCH = np.dtype([("left", "i8"), ("player", "i8"), ("view", "i8"), ("depth", "i8")])


class Simulations(Compiled):
    """The two halves are apart so that the leaves of all the trees can be valued in one batch."""

    def __init__(
        self,
        game: AnyGame,
        units: Units,
        trees: Trees,
        per_tree: int,
        priors: bool,
        resamples: bool,
        noise: float,
    ) -> None:
        count, rows = len(trees.used), len(trees.used) * per_tree
        self.game, self.units, self.trees, self.views = game, units, trees, make_views(game)
        self.per_tree, self.resamples, self.noise_share = per_tree, resamples, noise
        self.roots, self.searches = make_states(game, count), np.zeros(count, _SEARCH)
        self.noise = np.zeros((count, game.num_actions))
        #: A leaf's origin is its new node, or NONE. Its row has the way down to it, too.
        self.leaves = Batch(game, rows, priors=priors, streams=trees.streams)
        self.paths, self.steps = np.zeros(rows, _PATH), np.zeros((rows, MAX_DEPTH), _STEP)
        self.earned = np.zeros((rows, game.players))
        #: For each player, a digest of all that it has seen and done in this simulation.
        self.keys = np.zeros(game.players, np.int64)
        self.listed = np.zeros(game.num_actions, np.int64)

    @over_python_rules
    def plant(self, tree: int, state: Any, simulations: int) -> None:
        self.trees.clear(tree)
        self.roots.put(tree, state)
        search = self.searches[tree]
        search["player"] = mover = self.game.to_move(state)
        search["view"] = self.views.key(state, mover)
        search["left"], search["depth"] = simulations + 1, 0  # The first only opens the root.

    @over_python_rules
    def gather(self, count: int) -> int:
        """Start more simulations in the first `count` trees. Returns how many."""
        trees, started = self.trees, 0
        self.leaves.size[0] = 0
        for tree in range(count):
            # A young tree has few distinct leaves, so a full batch would repeat them.
            visits = trees.nodes[trees.root(tree)]["visits"] if trees.used[tree]["nodes"] else 0
            room = min(self.searches[tree]["left"], self.per_tree, max(1, 4 * visits))
            for _ in range(room):
                self.descend(tree)
            self.searches[tree]["left"] -= room
            started += room
        return started

    @inline
    def descend(self, tree: int) -> None:
        game, trees, keys, row = self.game, self.trees, self.keys, self.leaves.size[0]
        state, search = self.roots.get(tree), self.searches[tree]
        if self.resamples:
            seed = trees.streams.word(STREAMS * tree + TREE_STREAM) >> 1
            state = game.resample(state, int(search["player"]), seed)
        for player in range(game.players):
            keys[player], self.earned[row, player] = 0, 0.0
        mover, depth, weight, leaf = game.to_move(state), 0, 1.0, NONE
        while depth == 0 or (mover != TERMINAL and depth < MAX_DEPTH):
            view = self.views.key(state, mover) if mover >= 0 else 0
            if depth == 0 and view != search["view"]:
                raise PlygroundError(BAD_RESAMPLE)
            key = int(keys[mover]) ^ view
            node, slot = trees.find(tree, key)
            if node == NONE:
                actions = game.write_actions(state, self.listed)
                if not actions:
                    raise ValueError(NO_LEGAL_ACTION)
                leaf = trees.add(tree, key, slot, self.listed, actions)
                break
            step, edge = self.steps[row, depth], trees.select(tree, node)
            step["node"], step["edge"], step["player"] = node, edge, mover
            step["earned"], step["weight"] = self.earned[row, mover], weight
            trees.nodes[np.uint64(node)]["waiting"] += 1
            trees.edges[np.uint64(edge)]["waiting"] += 1
            action = int(trees.edges[np.uint64(edge)]["action"])
            keys[mover] = scramble(key ^ action)
            state, points = game.apply(state, action)
            self.earn(row, weight, mover, state, points)
            depth, weight = depth + 1, weight * self.units.discount
            mover = game.to_move(state)
            if mover == CHANCE:
                stream, nothing = STREAMS * tree + CHANCE_STREAM, game.no_points
                state, mover, luck = let_chance_move(game, state, trees.streams, stream, nothing)
                if luck != nothing or self.units.goal_worth:
                    self.earn(row, weight, 0, state, luck)
        self.paths[row]["length"], self.paths[row]["weight"] = depth, weight
        search["depth"] = max(search["depth"], depth)
        if mover == TERMINAL:
            for player in range(game.players):
                self.earned[row, player] += weight * self.units.final(state)
            self.back_up(row)
        else:
            self.leaves.searches[self.leaves.add(state, mover, leaf)] = tree

    @inline
    def earn(self, row: int, weight: float, mover: int, reached: Any, points: Points) -> None:
        for player in range(self.game.players):
            gain = self.units.move_gain(self.game, reached, points_of(self.game, points, player))
            self.earned[row, player] += weight * sign_for(self.game, mover, player) * gain

    @over_python_rules
    def finish(self) -> None:
        """End the simulations whose leaves have now been valued."""
        leaves, trees = self.leaves, self.trees
        for row in range(leaves.size[0]):
            for player in range(self.game.players):
                self.earned[row, player] += self.paths[row]["weight"] * leaves.value_to(row, player)
            if leaves.origins[row] != NONE:
                trees.record(leaves.origins[row], leaves.values[row])
                if len(leaves.priors):
                    trees.guide(leaves.origins[row], leaves.priors[row], 1.0)
                if self.noise_share and not self.paths[row]["length"]:
                    noise = self.noise[leaves.searches[row]]
                    trees.guide(leaves.origins[row], noise, self.noise_share)
            self.back_up(row)

    @inline
    def back_up(self, row: int) -> None:
        for step in self.steps[row, : self.paths[row]["length"]]:
            total = self.earned[row, step["player"]] - step["earned"]
            if step["weight"] != 1:
                total /= max(step["weight"], 1e-300)
            if math.isnan(total):
                raise PlygroundError(NOT_A_NUMBER)
            self.trees.record(step["node"], total)
            edge = self.trees.edges[np.uint64(step["edge"])]
            edge["waiting"] -= 1
            edge["visits"] += 1
            edge["mean"] += (total - edge["mean"]) / edge["visits"]


class InformationSetSearch(Compiled):
    """If `prior` is `evaluator` itself, one call gives a leaf both its priors and its value."""

    def __init__(
        self,
        simulations: Simulations,
        actor: Actor,
        evaluator: Evaluator,
        prior: Evaluator | None,
        horizon: int,
        repeats: int,
    ) -> None:
        self.simulations = simulations
        self.has_prior, self.rolls_out = Fixed(bool(prior)), bool(horizon or prior is not evaluator)
        self.prior = prior or Evaluator(evaluator.game)
        if not self.rolls_out:
            self.prior = for_all_players(evaluator)
        count = len(simulations.searches)
        self.rollouts = make_rollouts(simulations.leaves, actor, evaluator, horizon, repeats, count)
        self.is_rolling = np.zeros(1, np.bool_)

    @over_python_rules
    def run(self, count: int, work: int) -> bool:
        """Do about `work` moves' worth of search. Returns whether all simulations are done."""
        simulations = self.simulations
        while work > 0:
            if not self.is_rolling[0]:
                started = simulations.gather(count)
                if not started:
                    return True
                work -= 4 * started
                if not simulations.leaves.size[0]:
                    continue
                if self.has_prior:
                    self.prior.evaluate_batch(simulations.leaves)
                if self.rolls_out:
                    self.rollouts.begin(self.rollouts.repeats)
                    self.is_rolling[0] = True
            if self.is_rolling[0]:
                played = self.rollouts.run(max(work, 1))
                if played < 0:
                    return False
                self.is_rolling[0], work = False, work - played
            simulations.finish()
        return False
