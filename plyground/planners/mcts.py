"""Monte Carlo tree search, with chance nodes, rewards at every step, and batched leaves."""

from typing import Any

import numpy as np

from plyground.envs.actor import Actor
from plyground.envs.evaluator import Evaluator
from plyground.errors import PlygroundError, check_bool, check_choice, check_float, check_int
from plyground.jit import Compiled, Fixed, is_compiled
from plyground.limits import MAX_BATCH, MAX_ROLLOUTS, MAX_SIMULATIONS, MAX_TREE_NODES
from plyground.planners.clock import Clock
from plyground.planners.lookahead import Lookahead
from plyground.planners.policy import Analysis, Policy
from plyground.planners.registry import make_policy
from plyground.planners.rollouts import Rollouts, check_horizon, rollout_parts
from plyground.planners.tree import PUCT, SELECTIONS, Tree

_DEFAULT_SIMULATIONS = 100
_DEFAULT_MAX_NODES = 1_000_000
#: A network's value is a better guide than a long rollout, and far cheaper.
_INFORMED_HORIZON = 2
_NETWORK_BATCH = 32

_PROGRESS = np.dtype([("finished", "i8"), ("under_way", "i8")])


class TreeSearch(Compiled):
    """Gathers a batch of leaves, values them together, and backs them up, over and over."""

    def __init__(self, tree: Tree, rollouts: Rollouts, repeats: int, prior: Actor | None) -> None:
        evaluator = rollouts.evaluator
        self.tree = tree
        self.rollouts = rollouts
        self.repeats = repeats
        self.has_prior = Fixed(prior is not None)
        self.prior = prior or Actor(tree.game)
        # Afterstate values give each new node's actions a first guess, so bad ones go untried.
        self.guesses = Fixed(evaluator.informed and not evaluator.of_states)
        self.lookahead = Lookahead(tree.game, evaluator, len(tree.leaves) if self.guesses else 1)
        self.progress = np.zeros(1, _PROGRESS)

    def run(self, simulations: int, work: int) -> bool:
        """Do about `work` moves' worth of search. Returns whether all simulations are done."""
        tree, progress = self.tree, self.progress[0]
        while progress["finished"] < simulations and work > 0:
            if not progress["under_way"]:
                self.begin_batch(simulations - progress["finished"])
            played = self.rollouts.run(work)
            if played < 0:
                return False
            count = progress["under_way"]
            if self.guesses and self.rollouts.horizon == 0:
                tree.best_guesses(count, self.rollouts.returns)
            tree.back_up(count, self.rollouts.returns)
            progress["finished"] += count
            progress["under_way"] = 0
            work -= played + 4 * count
        return bool(progress["finished"] >= simulations)

    def begin_batch(self, wanted: int) -> None:
        tree, player = self.tree, self.tree.header[0]["player"]
        # A young tree has few distinct leaves, so a full batch would repeat them.
        count = min(wanted, len(tree.leaves), max(1, 4 * tree.nodes[0]["visits"]))
        tree.gather(count)
        if self.guesses:
            self.lookahead.action_values(tree.leaf_states, count, player, tree.leaf_guesses)
        if self.has_prior:
            live = tree.list_live_leaves(count)
            self.prior.probabilities(tree.live_states, live, tree.leaf_priors)
        self.rollouts.begin(tree.leaf_states, count, self.repeats, player)
        self.progress[0]["under_way"] = count


class MCTS(Policy):
    """Grows a search tree by simulations, and takes the root's most visited action.

    simulations: for each move. The default is 100, or as many as fit in `seconds` if that is set.
    rollout: the policy that plays on from a leaf, random by default.
    rollouts: from each leaf.
    horizon: moves in a rollout, or None to play to the end. "auto" is 2 for a rollout policy
        with a value, 0 for a value alone, and to the end with no value.
    value: added at the horizon. By default the rollout policy's own, if it has one.
    selection: "ucb", "puct", "greedy" or "random". The default is "puct" with a prior, else "ucb".
    prior: a policy whose action probabilities guide PUCT.
    exploration: the weight of exploring, in standard deviations of a node's returns.
    reuse: keep the subtree under the move and the outcome that happened.
    batch: leaves valued together. The default is 32 with a network or a function, else 1.
    max_nodes: the tree stops growing here.
    """

    def __init__(
        self,
        env: Any,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        rollout: Any = None,
        rollouts: int = 1,
        horizon: int | str | None = "auto",
        value: Any = None,
        selection: str | None = None,
        prior: Any = None,
        exploration: float = 3.0,
        reuse: bool = False,
        batch: int | None = None,
        max_nodes: int | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(env)
        self.clock = Clock(seconds)
        if simulations is None:
            simulations = MAX_SIMULATIONS if seconds else _DEFAULT_SIMULATIONS
        self.simulations = check_int("simulations", simulations, 1, MAX_SIMULATIONS)
        self.reuse = check_bool("reuse", reuse)
        repeats = check_int("rollouts", rollouts, 1, MAX_ROLLOUTS)
        rule = _check_selection(selection, prior)
        actor, self.evaluator = rollout_parts(env, self.game, rollout, value)
        guide = None if prior is None else make_policy(prior, env).as_actor()
        if str(horizon).lower() == "auto":
            with_value = 0 if rollout is None else _INFORMED_HORIZON
            horizon = with_value if self.evaluator.informed else None
        if batch is None:
            is_batched = any(part and part.batched for part in (actor, self.evaluator, guide))
            batch = _NETWORK_BATCH if is_batched else 1
        batch = check_int("batch", batch, 1, MAX_BATCH)
        self._tree = Tree(
            self.game,
            self.evaluator.units(),
            capacity=self._capacity(max_nodes),
            batch=batch,
            selection=rule,
            exploration=check_float("exploration", exploration, 0, 1e6),
        )
        self._rollouts = Rollouts(actor, self.evaluator, check_horizon(horizon), batch * repeats)
        self._search = TreeSearch(self._tree, self._rollouts, repeats, guide)
        self.compiled = is_compiled(self._search)
        self.seed(seed)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        self._begin(self.evaluator.familiar(state))
        # The first simulation only opens the root.
        wanted = self.simulations + int(self._tree.nodes[0]["visits"] == 0)
        any(self._search.run(wanted, work) for work in self.clock.slices())
        return self._analysis(state)

    def reseed(self, word: int) -> None:
        self._rollouts.seed(word)
        self._tree.streams.seed(0, word ^ 0x2545F491)
        self._search.prior.seed(word ^ 0x4F6CDD1D)
        self._tree.header[0]["size"] = 0

    def warm_up(self, state: Any) -> None:
        self._begin(self.evaluator.familiar(state))
        self._search.run(3, 64)
        self._analysis(state)

    def own_evaluator(self) -> Evaluator | None:
        return self.evaluator if self.evaluator.informed else None

    def _begin(self, state: Any) -> None:
        if not (self.reuse and self._tree.replant(state)):
            self._tree.plant(state)
        self._search.progress[0] = 0, 0

    def _analysis(self, state: Any) -> Analysis:
        worths, counts = np.zeros(self.game.num_actions), np.zeros(self.game.num_actions, np.int64)
        self._tree.summarize(worths, counts)
        actions = self.game.legal_actions(state)
        values = dict(zip(actions, worths[actions].tolist(), strict=True))
        visits = dict(zip(actions, counts[actions].tolist(), strict=True))
        # Visits say nothing when selection ignores the values.
        by_value = SELECTIONS[self._tree.selection] == "random"
        action = max(actions, key=lambda a: (visits[a] > 0 if by_value else visits[a], values[a]))
        nodes, _, depth = self._tree.header.item()
        return Analysis(action, values, visits, depth, nodes)

    def _capacity(self, max_nodes: int | None) -> int:
        least = self.game.num_actions + 2
        if max_nodes is not None:
            return check_int("max_nodes", max_nodes, least, MAX_TREE_NODES)
        needed = least * (self.simulations + 1) * (8 if self.reuse else 1)
        return min(needed, _DEFAULT_MAX_NODES)


def _check_selection(selection: str | None, prior: Any) -> int:
    name = selection or ("ucb" if prior is None else "puct")
    rule = SELECTIONS.index(check_choice("selection", name, SELECTIONS))
    if prior is not None and rule != PUCT:
        raise PlygroundError(f"A prior guides only selection=puct, not selection={name}.")
    return rule
