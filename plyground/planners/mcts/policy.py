"""MCTS as a policy: its options, and a forest of the right size for each call."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS
from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import SCORE, Array, refuse_points_per_player
from plyground.core.seam import sorted_actions
from plyground.core.states import states_of
from plyground.jit import is_compiled
from plyground.models.dense.original import weights_at_rest
from plyground.models.dynamics.protocol import Dynamics
from plyground.planners.in_model import ModelPlanner
from plyground.planners.lane_rollouts import can_use_lanes
from plyground.planners.mcts import options
from plyground.planners.mcts.forest import Forest, tree_bytes
from plyground.planners.mcts.gumbel import Gumbel
from plyground.planners.mcts.latent_search import LatentSearch, refuse_options
from plyground.planners.mcts.latent_simulation import LatentForest, LatentSimulations, Slots
from plyground.planners.mcts.noise import Noise, dirichlet_noise, gumbel_noise
from plyground.planners.mcts.per_player import PerPlayerForest, PerPlayerSimulations
from plyground.planners.mcts.proofs import NoProofs, Proofs
from plyground.planners.mcts.search import Roots, TreeSearch
from plyground.planners.mcts.selection import PUCT, UCB, AtRandom, Selection
from plyground.planners.mcts.simulation import Simulations
from plyground.planners.move_limit import horizon_now
from plyground.planners.rollouts import reach_afterstates, rollout_parts
from plyground.policies.analysis import Analyses, Analysis
from plyground.policies.observer import stack
from plyground.policies.positions import Positions
from plyground.util.errors import check_bool, check_float, check_int
from plyground.util.limits import (
    MAX_ACTIONS,
    MAX_BATCH,
    MAX_ROLLOUTS,
    MAX_TREE_NODES,
)

_SELECTIONS: dict[str, Any] = {
    "ucb": UCB,
    "puct": PUCT,
    "gumbel": Gumbel,
    "greedy": Selection,
    "random": AtRandom,
}
_CONSIDERED = 16
#: Gumbel noise of this scale only breaks ties, which would all go to the lowest actions.
_TIE_BREAK = 1e-9
#: Trees grown in step: to feed a network, to fill vectors, and to stay in the cache beside a
#: compiled network's weights.
_NETWORK_TREES, _VECTOR_TREES, _DENSE_TREES = 1_024, 64, 32
#: Tiny trees go in larger groups, which share the cost of a call from Python.
_CACHE_BYTES = 1 << 19
#: Where a game lists its actions, a tree starts with room for this many below each node.
_FIRST_WIDTH = 62


class MCTS(ModelPlanner):
    """Grows a search tree by simulations, and takes the root's most visited action.

    simulations: for each move. The default is 100, or as many as fit in `seconds` if that is set.
    seconds: the time for each move.
    rollout: the policy that plays on from a leaf, random by default.
    rollouts: from each leaf.
    horizon: moves in a rollout, or None to play to the end. "auto" is 2 for a rollout policy
        with a value, 0 for a value alone, and to the end with no value.
    value: added at the horizon. By default the rollout policy's own, if it has one.
    selection: "ucb", "puct", "gumbel", "greedy" or "random". The default is "puct" with a prior,
        with noise or with a value that `alphazero` made, else "ucb".
    prior: a policy whose action probabilities guide "puct" and "gumbel". By default the value's.
    exploration: the weight of exploring, in standard deviations of a node's returns.
    noise: the share of Dirichlet noise in the root's prior, such as 0.25.
    temperature: draw the action from the visits, raised to the power 1 / temperature. "gumbel"
        explores by its own noise instead, which `noise` turns on and `temperature` scales.
    considered: the most root actions that "gumbel" tries, beside stand-ins for proven losses.
        The default is 16 with a prior, and otherwise all.
    least_range: "gumbel" scales a node's values by their range, or by this if it is larger.
    proofs: back up proven results. On by default with two players, or with a `value_bound`, but
        not where each player has its own points.
    reuse: keep the subtree under the move and the outcome that happened.
    batch: each tree's leaves valued together. The default is 32 with a function or a network
        that is not compiled, and otherwise, or with "gumbel", 1.
    max_nodes: the tree stops growing here.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    dynamics: a `Dynamics` to search in place of the rules. It gives the values and the priors,
        so the default selection is "puct", and `batch` is 1.
    """

    takes_points_per_player = True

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
        noise: float = 0.0,
        temperature: float = 0.0,
        considered: int | None = None,
        least_range: float = 1e-8,
        proofs: bool | None = None,
        reuse: bool = False,
        batch: int | None = None,
        max_nodes: int | None = None,
        clairvoyant: bool = False,
        dynamics: Dynamics | None = None,
        seed: int | None = None,
    ) -> None:
        shared = {"seconds": seconds, "clairvoyant": clairvoyant, "seed": seed}
        if dynamics is None:
            actor, evaluator = rollout_parts(env, rollout, value)
            super().__init__(env, dynamics=None, value=evaluator, **shared)
            selection = selection or getattr(evaluator, "default_selection", None)
        else:
            refuse_options(
                rollout=rollout is not None,
                rollouts=rollouts != 1,
                horizon=str(horizon).lower() != "auto",
                value=value is not None,
                prior=prior is not None,
                proofs=bool(proofs),
                reuse=bool(reuse),
                max_nodes=max_nodes is not None,
                clairvoyant=bool(clairvoyant),
            )
            super().__init__(env, dynamics=dynamics, value="zero", **shared)
            refuse_points_per_player(self.game, "Search in a learned model", "Search the rules.")
            selection = selection or "puct"
            if seconds and simulations is None:  # A tree in a model never stops growing.
                simulations = options.DEFAULT_MAX_NODES // self.game.num_actions
        self.simulations = options.check_simulations(simulations, seconds)
        self.noise = check_float("noise", noise, 0, 1)
        self.temperature = check_float("temperature", temperature, 0, 1e6)
        self.reuse = check_bool("reuse", reuse)
        self.selection = options.check_selection(selection, prior, self.noise, self.reuse)
        self._exploration = check_float("exploration", exploration, 0, 1e6)
        self._least_range = check_float("least_range", least_range, 1e-300)
        if dynamics is not None:
            self._plan_in_model(considered, batch)
            return
        is_provable = self.game.players == 2 or math.isfinite(self.game.value_bound)
        is_provable &= not self.game.points_per_player
        self._proves = is_provable if proofs is None else check_bool("proofs", proofs)
        if self._proves:
            refuse_points_per_player(self.game, "proofs=true", "Leave it out.")
        self._horizon = options.horizon_for(horizon, rollout, evaluator)
        if self.game.points_per_player:  # The best guess at a leaf is only its mover's.
            actor, self._horizon = reach_afterstates(actor, evaluator, self._horizon)
        self._repeats = check_int("rollouts", rollouts, 1, MAX_ROLLOUTS)
        self._actor = self.in_rules(actor)
        self._prior = options.find_prior(self, env, prior, self.selection)
        if considered is None:
            considered = _CONSIDERED if self._prior else self.game.num_actions
        self._considered = check_int("considered", considered, 1, MAX_ACTIONS)
        has_network = any(part and part.batched for part in (actor, evaluator, self._prior))
        if batch is None:
            batch = options.NETWORK_BATCH if has_network and self.selection != "gumbel" else 1
        self._per_tree = check_int("batch", batch, 1, MAX_BATCH)
        self._max_nodes = self._capacity = self._check_max_nodes(max_nodes)
        if self.game.lists_actions and not (seconds or self.reuse):
            usual = max((_FIRST_WIDTH + 2) * (self.simulations + 1), self.game.num_actions + 2)
            self._capacity = min(usual, self._max_nodes)
        # A compiled network gains from other trees' leaves too, but not enough to blur one tree.
        sources = [part.source() for part in (self.evaluator, self._prior) if part]
        has_dense = not all(isinstance(source, Evaluator) for source in sources)
        self.batched = (has_network or has_dense) and not (seconds or self.reuse)
        size = tree_bytes(self.rules, self._capacity)
        most = _DENSE_TREES if has_dense else options.TREES
        most = _VECTOR_TREES if can_use_lanes(self._actor, self._horizon) else most
        most = _NETWORK_TREES if has_network else most
        most = min(max(most, _CACHE_BYTES // size), _NETWORK_TREES, options.FOREST_BYTES // size)
        self._most_trees = 1 if seconds or self.reuse else max(1, most)
        self._grow(1)
        self.compiled = is_compiled(self._search)

    def _plan_in_model(self, considered: int | None, batch: int | None) -> None:
        considered = _CONSIDERED if considered is None else considered
        self._considered = check_int("considered", considered, 1, MAX_ACTIONS)
        self._per_tree = check_int("batch", 1 if batch is None else batch, 1, MAX_BATCH)
        # A simulation adds the children of one node at most.
        self._max_nodes = self._capacity = self.game.num_actions * (self.simulations + 1) + 1
        fitting = options.FOREST_BYTES // tree_bytes(Slots(self.game.num_actions), self._capacity)
        self.batched = not self.clock.seconds
        self._most_trees = max(1, min(NETWORK_ROWS, fitting)) if self.batched else 1
        self._grow(1)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        roots, streams, temperature = [self.root(state)], self.streams, self.temperature
        noise = self._root_noise(roots, streams, temperature)
        found = self._search_from(roots, streams, noise, temperature)
        _, nodes, _, depth, _ = self._forest.trees[0].item()
        return found.one(0, sorted_actions(self.game, state), depth, nodes)

    def sample(self, state: Any) -> int:
        return int(self.sample_many(Positions(states_of(self.game, [state]), 1))[0])

    def search_many(self, positions: Positions) -> Analyses:
        # Over the true rules, a root has only legal moves.
        legal = positions.masks() if self._model else None
        return self._search_all(positions, self.temperature).finish(legal)

    def act_many(self, positions: Positions) -> Array:
        return self._search_all(positions, self.temperature).actions

    def sample_many(self, positions: Positions) -> Array:
        return self._search_all(positions, self.temperature or 1.0).actions

    def reseed(self, word: int) -> None:
        super().reseed(word)
        self._forest.trees["end"][0] = 0

    def warm_up(self, state: Any) -> None:
        self._plant([self.root(state)], min(2, self.simulations))
        self._search.run(1, 64)
        self._roots.read(1)
        sorted_actions(self.game, state)

    def _search_all(self, positions: Positions, temperature: float) -> Analyses:
        roots, found = self.roots(positions), Analyses.blank(len(positions), self.game.num_actions)
        streams, at_once = self.streams_for(positions, roots), min(len(roots), self._most_trees)
        if at_once > len(self._forest.trees):
            self._grow(min(1 << (at_once - 1).bit_length(), self._most_trees))
        noise = self._root_noise(roots, streams, temperature)
        example = next(positions.states.first(1))
        with weights_at_rest() if self._is_compiled else nullcontext():
            for first in range(0, len(roots), at_once):
                self.clock.start(self.warm_up, example)
                part = slice(first, first + at_once)
                share = noise and noise.of(part)
                found[part] = self._search_from(roots[part], streams[part], share, temperature)
        return found

    def _search_from(
        self, roots: list[Any], streams: Array, noise: Noise | None, temperature: float
    ) -> Analyses:
        """One tree for each root. The result's arrays are good until the next search."""
        count = len(roots)
        while not self._simulate(roots, streams, noise):
            self._capacity = min(2 * self._capacity, self._max_nodes)
            fitting = options.FOREST_BYTES // tree_bytes(self.rules, self._capacity)
            self._most_trees = max(1, min(self._most_trees, fitting))
            self._grow(count)
        read = self._roots
        read.read(count)
        weights, actions = read.weights[:count], read.actions[:count]
        if temperature and self.selection != "gumbel":
            actions = options.draw_by_temperature(weights, temperature, streams)
        if self.clock.seconds and isinstance(self._rule, Gumbel):  # Plan for as many next time.
            self._rule.budget[0] = min(self.simulations, max(16, read.visits[0].sum()))
        return Analyses(actions, weights, read.values[:count], read.visits[:count], actions)

    def _simulate(self, roots: list[Any], streams: Array, noise: Noise | None) -> bool:
        """Returns False, with `streams` as they were, if the trees need more room."""
        forest, count = self._forest, len(roots)
        self._plant(roots, self.simulations)
        if noise:
            forest.noise[noise.places] = noise.values
        counters = forest.streams.counters[: streams.size]
        counters[:] = streams.ravel()
        may_grow = self._capacity < self._max_nodes
        for work in self.clock.slices():
            is_done = self._search.run(count, work)
            if may_grow and forest.is_cramped[0]:
                return False
            if is_done:
                break
        streams[:] = counters.reshape(streams.shape)
        return True

    def _plant(self, roots: list[Any], simulations: int) -> None:
        if isinstance(self._search, LatentSearch):
            return self._search.plant(*stack(self.game, roots), simulations)
        self._search.is_rolling[0] = False
        self._search.rollouts.most_moves[0] = horizon_now(self._horizon)
        for tree, root in enumerate(roots):
            if not (self.reuse and self._forest.replant(root, simulations)):
                self._forest.plant(tree, root, simulations)

    def _root_noise(self, roots: list[Any], streams: Array, temperature: float) -> Noise | None:
        if self.selection != "gumbel":
            return dirichlet_noise(self._masks(roots), streams) if self.noise else None
        scale, shape = temperature or float(self.noise > 0), (len(roots), self.game.num_actions)
        if self.game.num_actions > min(self._considered, self.simulations):
            scale = max(scale, _TIE_BREAK)
        drawn = self._masks(roots) if self.game.lists_actions else np.ones(shape, np.bool_)
        return gumbel_noise(drawn, streams, scale)

    def _masks(self, roots: list[Any]) -> Array:
        if self._model:
            return stack(self.game, roots)[1]
        return states_of(self.rules, roots).masks(len(roots))

    def _grow(self, trees: int) -> None:
        """Make room for this many trees."""
        is_per_player = self.game.points_per_player
        kind = PerPlayerForest if is_per_player else Forest
        self._forest = forest = (
            LatentForest(self.game.num_actions, trees, self._capacity)
            if self._model
            else kind(self.rules, self.evaluator.units(), trees, self._capacity)
        )
        self._rule: Selection
        self._search: TreeSearch | LatentSearch
        if self.selection == "gumbel":
            self._rule = Gumbel(forest, self._considered, self._least_range)
            self._rule.budget[0] = min(self.simulations, 64 if self.clock.seconds else 1 << 62)
        else:
            self._rule = _SELECTIONS[self.selection](forest, self._exploration, self.noise)
        if model := self._model:
            latent = LatentSimulations(self._rule, self._per_tree, self.simulations, model.outcomes)
            self._roots, self._search = Roots(latent), LatentSearch(latent, model, self.clock)
            return
        proofs = Proofs(forest, *value_limits(self.evaluator)) if self._proves else NoProofs(forest)
        # Afterstate values give each new node's actions a first guess, so bad ones go untried.
        priors, guesses = (
            self._prior is not None,
            self.evaluator.informed and not self.evaluator.of_states,
        )
        make = PerPlayerSimulations if is_per_player else Simulations
        simulations = make(self._rule, proofs, self._per_tree, priors, guesses)
        self._roots = Roots(simulations)
        self._search = TreeSearch(
            simulations, self._actor, self.evaluator, self._prior, self._horizon, self._repeats
        )

    def _check_max_nodes(self, max_nodes: int | None) -> int:
        least = self.game.num_actions + 2
        if max_nodes is not None:
            return check_int("max_nodes", max_nodes, least, MAX_TREE_NODES)
        needed = least * (self.simulations + 1) * (8 if self.reuse else 1)
        return min(needed, options.DEFAULT_MAX_NODES)


def value_limits(evaluator: Evaluator) -> tuple[float, float]:
    """What the game's `value_bound` says of every line of play, in the evaluator's units."""
    game = evaluator.game
    is_positional = game.players == 1 and isinstance(evaluator, Heuristic)
    if is_positional or evaluator.reward_kind != SCORE:
        return -math.inf, math.inf
    most = evaluator.reward_scale * float(game.value_bound)
    return -most if game.players == 2 else -math.inf, most
