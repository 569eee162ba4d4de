"""The loop around the simulations: value their leaves, and read the results off the roots."""

import numpy as np

from plyground.core.actor import Actor
from plyground.core.evaluator import Evaluator, for_all_players
from plyground.core.game import CHANCE, Array
from plyground.jit import Compiled, Fixed, over_python_rules
from plyground.planners.lane_rollouts import make_rollouts
from plyground.planners.mcts.forest import NONE
from plyground.planners.mcts.latent_simulation import LatentSimulations
from plyground.planners.mcts.simulation import Simulations
from plyground.policies.lookahead import Lookahead


class TreeSearch(Compiled):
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
        self.leaves = _Leaves(simulations)
        self.has_prior = Fixed(prior is not None)
        self.prior = prior or Evaluator(evaluator.game)
        if prior is evaluator:
            self.prior = for_all_players(evaluator)
        self.guesses = Fixed(len(simulations.guesses) > 0)
        self.lookahead = Lookahead(evaluator, 0 if self.guesses else 1)
        self.rolls_out = bool(horizon or not (self.guesses or prior is evaluator))
        trees = len(simulations.forest.trees)
        self.rollouts = make_rollouts(simulations.leaves, actor, evaluator, horizon, repeats, trees)
        self.is_rolling = np.zeros(1, np.bool_)

    @over_python_rules
    def run(self, trees: int, work: int) -> bool:
        """Do about `work` moves' worth of search. Returns whether all simulations are done."""
        simulations = self.simulations
        while work > 0:
            if not self.is_rolling[0]:
                started = simulations.gather(trees)
                if not started:
                    return True
                work -= 4 * started
                self.consult()
            if self.is_rolling[0]:
                played = self.rollouts.run(max(work, 1))
                if played < 0:
                    return False
                self.is_rolling[0], work = False, work - played
            if self.guesses and self.rollouts.horizon == 0:
                self.leaves.use_best_guesses()
            simulations.finish()
        return False

    def consult(self) -> None:
        """Ask for the leaves' priors and guesses, and start their rollouts if they need any."""
        simulations, leaves = self.simulations, self.simulations.leaves
        if self.has_prior:
            self.prior.evaluate_batch(leaves)
        if self.guesses:
            count, guesses = leaves.size[0], simulations.guesses
            self.lookahead.choose(leaves.states, count, leaves.players, guesses, self.leaves.best)
        if self.rolls_out or self.leaves.has_chance_leaves():
            self.rollouts.begin(self.rollouts.repeats)
            self.is_rolling[0] = True


class _Leaves(Compiled):
    """Loops over the leaves. They need no evaluator, and so compile even beside a torch network."""

    def __init__(self, simulations: Simulations) -> None:
        self.simulations = simulations
        #: Each one's action with the best guess.
        self.best = np.zeros(simulations.leaves.capacity, np.int64)

    def use_best_guesses(self) -> None:
        """With no rollout, a leaf where a player moves is worth its best guess."""
        forest, leaves = self.simulations.forest, self.simulations.leaves
        for row in range(leaves.size[0]):
            if forest.nodes[leaves.origins[row]]["mover"] >= 0:
                leaves.values[row] = self.simulations.guesses[row, self.best[row]]

    def has_chance_leaves(self) -> bool:
        """Only a full tree has leaves where chance moves."""
        forest, leaves = self.simulations.forest, self.simulations.leaves
        for row in range(leaves.size[0]):
            if forest.nodes[leaves.origins[row]]["mover"] == CHANCE:
                return True
        return False


class Roots(Compiled):
    """What the searches found, in the arrays of an `Analyses`."""

    def __init__(self, simulations: Simulations | LatentSimulations) -> None:
        self.simulations = simulations
        count, actions = simulations.forest.noise.shape
        self.actions = np.zeros(count, np.int64)
        self.weights = np.zeros((count, actions))
        self.values = np.full((count, actions), np.nan)
        self.visits = np.zeros((count, actions), np.int64)
        #: The actions that each row last had, so that only those need wiping.
        self.written, self.counts = np.zeros((count, actions), np.int32), np.zeros(count, np.int64)

    @over_python_rules
    def read(self, trees: int) -> None:
        forest, simulations = self.simulations.forest, self.simulations
        for tree in range(trees):
            root, weights = forest.trees[tree]["root"], self.weights[tree]
            if forest.nodes[root]["child"] == NONE:  # The time ran out before it was opened.
                forest.nodes[root]["first"] = 0.0
                simulations.expand(tree, root, 0)
            for action in self.written[tree, : self.counts[tree]]:
                weights[action], self.values[tree, action] = 0.0, np.nan
                self.visits[tree, action] = 0
            child, self.counts[tree] = int(forest.nodes[root]["child"]), 0
            while child != NONE:
                move = forest.nodes[child]
                self.written[tree, self.counts[tree]] = move["action"]
                self.counts[tree] += 1
                if forest.is_known(child):
                    self.values[tree, move["action"]] = forest.worth(child)
                self.visits[tree, move["action"]] = move["visits"]
                child = int(move["sibling"])
            simulations.selection.weigh(tree, weights)
            self.actions[tree] = forest.nodes[self.choose(tree, weights)]["action"]

    def choose(self, tree: int, weights: Array) -> int:
        """The selection rule's favourite among the moves that no proof speaks against."""
        forest, selection = self.simulations.forest, self.simulations.selection
        proofs, root = self.simulations.proofs, forest.trees[tree]["root"]
        best, best_rank, total = NONE, (-np.inf, -np.inf), 0.0
        child, refuted = int(forest.nodes[root]["child"]), proofs.refuted_below(root)
        while child != NONE:
            move = forest.nodes[child]
            if move["at_most"] <= refuted:
                weights[move["action"]] = 0.0
            elif best == NONE or selection.rank(tree, child) > best_rank:
                best, best_rank = child, selection.rank(tree, child)
            total += weights[move["action"]]
            child = int(move["sibling"])
        surer = proofs.surer_than(root, best)
        is_forced = surer != NONE or total == 0
        best = best if surer == NONE else surer
        for action in self.written[tree, : self.counts[tree]]:
            is_best = action == forest.nodes[best]["action"]
            weights[action] = 1.0 * is_best if is_forced else weights[action] / total
        return best
