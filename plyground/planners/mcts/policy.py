"""MCTS as a policy: its options, and a forest of the right size for each call."""

import math
from typing import Any

import numpy as np

from plyground.core.evaluator import Evaluator, Heuristic
from plyground.core.game import SCORE, Array
from plyground.core.states import states_of
from plyground.core.streams import random_uniforms
from plyground.jit import is_compiled
from plyground.planners.lane_rollouts import can_use_lanes
from plyground.planners.mcts.forest import Forest, tree_bytes
from plyground.planners.mcts.gumbel import Gumbel
from plyground.planners.mcts.proofs import NoProofs, Proofs
from plyground.planners.mcts.search import Roots, TreeSearch
from plyground.planners.mcts.selection import PUCT, UCB, AtRandom, Selection
from plyground.planners.mcts.simulation import Simulations
from plyground.planners.rollouts import check_horizon, rollout_parts
from plyground.planners.trusted import TrustedPlanner
from plyground.policies.analysis import Analyses, Analysis, draw_actions
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy
from plyground.util.errors import PlygroundError, check_bool, check_choice, check_float, check_int
from plyground.util.limits import (
    MAX_ACTIONS,
    MAX_BATCH,
    MAX_ROLLOUTS,
    MAX_SIMULATIONS,
    MAX_TREE_NODES,
)

_SELECTIONS: dict[str, Any] = {
    "ucb": UCB,
    "puct": PUCT,
    "gumbel": Gumbel,
    "greedy": Selection,
    "random": AtRandom,
}
_DEFAULT_SIMULATIONS = 100
_DEFAULT_MAX_NODES = 1_000_000
#: A network's value is a better guide than a long rollout, and far cheaper.
_INFORMED_HORIZON = 2
_NETWORK_BATCH = 32
#: Trees grown in step. Without a network to feed, a few stay in the processor's cache.
_NETWORK_TREES, _VECTOR_TREES, _TREES, _FOREST_BYTES = 1_024, 64, 16, 1 << 30
#: Tiny trees go in larger groups, which share the cost of a call from Python.
_CACHE_BYTES = 1 << 19
#: The root's Dirichlet concentrations add up to this, as in KataGo (Wu, 2019).
_CONCENTRATION = 10.83


class MCTS(TrustedPlanner):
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
    considered: the most root actions that "gumbel" tries.
    least_range: "gumbel" scales a node's values by their range, or by this if it is larger.
    proofs: back up proven results. On by default with two players, or with a `value_bound`.
    reuse: keep the subtree under the move and the outcome that happened.
    batch: each tree's leaves valued together. The default is 32 with a function or a network
        that is not compiled, and otherwise, or with "gumbel", 1.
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
        noise: float = 0.0,
        temperature: float = 0.0,
        considered: int = 16,
        least_range: float = 1e-8,
        proofs: bool | None = None,
        reuse: bool = False,
        batch: int | None = None,
        max_nodes: int | None = None,
        seed: int | None = None,
    ) -> None:
        actor, evaluator = rollout_parts(env, rollout, value)
        super().__init__(env, value=evaluator, seconds=seconds, seed=seed)
        if simulations is None:
            simulations = MAX_SIMULATIONS if seconds else _DEFAULT_SIMULATIONS
        self.simulations = check_int("simulations", simulations, 1, MAX_SIMULATIONS)
        self.noise = check_float("noise", noise, 0, 1)
        self.temperature = check_float("temperature", temperature, 0, 1e6)
        self.reuse = check_bool("reuse", reuse)
        selection = selection or getattr(evaluator, "default_selection", None)
        self.selection = _check_selection(selection, prior, self.noise, self.reuse)
        self._exploration = check_float("exploration", exploration, 0, 1e6)
        self._considered = check_int("considered", considered, 1, MAX_ACTIONS)
        self._least_range = check_float("least_range", least_range, 1e-300)
        is_provable = self.game.players == 2 or math.isfinite(self.game.value_bound)
        self._proves = is_provable if proofs is None else check_bool("proofs", proofs)
        if str(horizon).lower() == "auto":
            with_value = 0 if rollout is None else _INFORMED_HORIZON
            horizon = with_value if evaluator.informed else None
        self._horizon = check_horizon(horizon)
        self._repeats = check_int("rollouts", rollouts, 1, MAX_ROLLOUTS)
        self._actor, self._prior = self.in_rules(actor), self._find_prior(env, prior)
        has_network = any(part and part.batched for part in (actor, evaluator, self._prior))
        if batch is None:
            batch = _NETWORK_BATCH if has_network and self.selection != "gumbel" else 1
        self._per_tree = check_int("batch", batch, 1, MAX_BATCH)
        self._capacity = self._check_capacity(max_nodes)
        # A compiled network gains from other trees' leaves too, but not enough to blur one tree.
        sources = [part.source() for part in (self.evaluator, self._prior) if part]
        has_dense = not all(isinstance(source, Evaluator) for source in sources)
        self.batched = (has_network or has_dense) and not (seconds or self.reuse)
        size = tree_bytes(self.rules, self._capacity)
        uses_vectors = has_dense or can_use_lanes(self._actor, self._horizon)
        most = _NETWORK_TREES if has_network else _VECTOR_TREES if uses_vectors else _TREES
        most = min(max(most, _CACHE_BYTES // size), _NETWORK_TREES, _FOREST_BYTES // size)
        self._most_trees = 1 if seconds or self.reuse else max(1, most)
        self._grow(1)
        self.compiled = is_compiled(self._search)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        found = self._search_from([self.root(state)], self.streams, self.temperature)
        _, nodes, _, depth, _ = self._forest.trees[0].item()
        return found.one(0, self.game.legal_actions(state), depth, nodes)

    def sample(self, state: Any) -> int:
        return int(self.sample_many(Positions(states_of(self.game, [state]), 1))[0])

    def search_many(self, positions: Positions) -> Analyses:
        return self._search_all(positions, self.temperature).finish(positions.masks())

    def act_many(self, positions: Positions) -> Array:
        return self._search_all(positions, self.temperature).actions

    def sample_many(self, positions: Positions) -> Array:
        return self._search_all(positions, self.temperature or 1.0).actions

    def reseed(self, word: int) -> None:
        super().reseed(word)
        self._forest.trees["end"][0] = 0

    def warm_up(self, state: Any) -> None:
        self._plant([self.root(state)], 2)
        self._search.run(1, 64)
        self._roots.read(1)
        self.game.legal_actions(state)

    def _search_all(self, positions: Positions, temperature: float) -> Analyses:
        roots, found = self.roots(positions), Analyses.blank(len(positions), self.game.num_actions)
        streams, at_once = self.streams_for(positions, roots), min(len(roots), self._most_trees)
        if at_once > len(self._forest.trees):
            self._grow(min(1 << (at_once - 1).bit_length(), self._most_trees))
        for first in range(0, len(roots), at_once):
            self.clock.start(self.warm_up, positions.states.get(first))
            part = slice(first, first + at_once)
            found[part] = self._search_from(roots[part], streams[part], temperature)
        return found

    def _search_from(self, roots: list[Any], streams: Array, temperature: float) -> Analyses:
        """One tree for each root. The result's arrays are good until the next search."""
        count, forest, read = len(roots), self._forest, self._roots
        self._plant(roots, self.simulations)
        if self.noise or self.selection == "gumbel":
            forest.noise[:count] = self._root_noise(roots, streams, temperature)
        counters = forest.streams.counters[: streams.size]
        counters[:] = streams.ravel()
        any(self._search.run(count, work) for work in self.clock.slices())
        streams[:] = counters.reshape(streams.shape)
        read.read(count)
        weights, actions = read.weights[:count], read.actions[:count]
        if temperature and self.selection != "gumbel":
            sharpened = (weights / weights.max(1, keepdims=True)) ** (1 / temperature)
            actions = draw_actions(sharpened, random_uniforms(streams))
        if self.clock.seconds and isinstance(self._rule, Gumbel):  # Plan for as many next time.
            self._rule.budget[0] = min(self.simulations, max(16, read.visits[0].sum()))
        return Analyses(actions, weights, read.values[:count], read.visits[:count], actions)

    def _plant(self, roots: list[Any], simulations: int) -> None:
        self._search.is_rolling[0] = False
        for tree, root in enumerate(roots):
            if not (self.reuse and self._forest.replant(root, simulations)):
                self._forest.plant(tree, root, simulations)

    def _root_noise(self, roots: list[Any], streams: Array, temperature: float) -> Array | float:
        if self.selection == "gumbel":
            scale = temperature or float(self.noise > 0)
            return scale and -scale * np.log(
                -np.log(random_uniforms(streams, self.game.num_actions))
            )
        from scipy.special import gammaincinv  # It takes a while to import.

        legal = states_of(self.rules, roots).masks(len(roots))
        shapes = _CONCENTRATION / legal.sum(1, keepdims=True)
        draws = legal * (gammaincinv(shapes, random_uniforms(streams, legal.shape[1])) + 1e-300)
        shares: Array = draws / draws.sum(1, keepdims=True)
        return shares

    def _grow(self, trees: int) -> None:
        """Make room for this many trees."""
        self._forest = forest = Forest(self.rules, self.evaluator.units(), trees, self._capacity)
        self._rule: Selection
        if self.selection == "gumbel":
            self._rule = Gumbel(forest, self._considered, self._least_range)
            self._rule.budget[0] = min(self.simulations, 64 if self.clock.seconds else 1 << 62)
        else:
            self._rule = _SELECTIONS[self.selection](forest, self._exploration, self.noise)
        proofs = Proofs(forest, *value_limits(self.evaluator)) if self._proves else NoProofs(forest)
        simulations = Simulations(self._rule, proofs, self._per_tree, self._prior is not None)
        self._roots = Roots(simulations)
        self._search = TreeSearch(
            simulations, self._actor, self.evaluator, self._prior, self._horizon, self._repeats
        )

    def _find_prior(self, env: Any, prior: Any) -> Evaluator | None:
        own = self.evaluator if self.evaluator.has_priors else None
        if prior is None:
            return own if self.selection in ("puct", "gumbel") else None
        given = self.in_rules(make_policy(prior, env).as_actor()).as_prior()
        return own if own and own.source() is given.source() else given

    def _check_capacity(self, max_nodes: int | None) -> int:
        least = self.game.num_actions + 2
        if max_nodes is not None:
            return check_int("max_nodes", max_nodes, least, MAX_TREE_NODES)
        needed = least * (self.simulations + 1) * (8 if self.reuse else 1)
        return min(needed, _DEFAULT_MAX_NODES)


def value_limits(evaluator: Evaluator) -> tuple[float, float]:
    """What the game's `value_bound` says of every line of play, in the evaluator's units."""
    game = evaluator.game
    is_positional = game.players == 1 and isinstance(evaluator, Heuristic)
    if is_positional or evaluator.reward_kind != SCORE:
        return -math.inf, math.inf
    most = evaluator.reward_scale * float(game.value_bound)
    return -most if game.players == 2 else -math.inf, most


def _check_selection(selection: str | None, prior: Any, noise: float, reuse: bool) -> str:
    is_guided = prior is not None or noise > 0
    name = check_choice("selection", selection or ("puct" if is_guided else "ucb"), _SELECTIONS)
    if is_guided and name not in ("puct", "gumbel"):
        raise PlygroundError(
            f"A prior and its noise guide only selection=puct and gumbel, not selection={name}."
        )
    if reuse and name == "gumbel":
        raise PlygroundError("selection=gumbel shares out a fresh root's visits: it has no reuse.")
    return name
