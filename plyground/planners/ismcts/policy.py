"""Information-set MCTS as a policy: its options, and trees of the right size for each call."""

from typing import Any

from plyground.core.game import Array
from plyground.core.seam import sorted_actions
from plyground.core.states import states_of
from plyground.jit import is_compiled
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.ismcts.search import InformationSetSearch, Simulations
from plyground.planners.ismcts.trees import Trees, tree_bytes
from plyground.planners.mcts import options
from plyground.planners.mcts.noise import dirichlet_noise
from plyground.planners.move_limit import horizon_now
from plyground.planners.rollouts import reach_afterstates, rollout_parts
from plyground.policies.analysis import Analyses, Analysis
from plyground.policies.positions import Positions
from plyground.util.errors import PlygroundError, check_choice, check_float, check_int
from plyground.util.limits import MAX_BATCH, MAX_ROLLOUTS, MAX_TREE_NODES

#: The most leaves that wait at once, each of which keeps its way down.
_MOST_LEAVES = 8_192


class ISMCTS(BuiltInPlanner):
    """Information-set MCTS: fair search in a game that hides something and has `resample`.

    simulations: for each move. The default is 100, or as many as fit in `seconds` if that is set.
    seconds: the time for each move.
    rollout: the policy that plays on from a leaf, random by default.
    rollouts: from each leaf.
    horizon: moves in a rollout, or None to play to the end. "auto" is 2 for a rollout policy
        with a value, 0 for a value alone, and to the end with no value.
    value: added at the horizon. By default the rollout policy's own, if it has one.
    selection: "ucb" or "puct". The default is "puct" with a prior, with noise or with a value
        that `alphazero` made, else "ucb".
    prior: a policy whose action probabilities guide "puct". By default the value's.
    exploration: the weight of exploring, in standard deviations of a node's returns.
    noise: the share of Dirichlet noise in the root's prior, such as 0.25.
    temperature: draw the action from the visits, raised to the power 1 / temperature.
    batch: each tree's leaves valued together. The default is 32 with a function or a network
        that is not compiled, and otherwise 1.
    max_nodes: the tree stops growing when it holds this many moves.
    clairvoyant: start every simulation from the true state.
    """

    takes_points_per_player = _resamples = True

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
        batch: int | None = None,
        max_nodes: int | None = None,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        actor, evaluator = rollout_parts(env, rollout, value)
        if not evaluator.game.has_rules:
            raise PlygroundError(f"{evaluator.game.env_id} is a plain env, so use mcts.")
        super().__init__(env, value=evaluator, seconds=seconds, clairvoyant=clairvoyant, seed=seed)
        self.simulations = options.check_simulations(simulations, seconds)
        self.noise = check_float("noise", noise, 0, 1)
        self.temperature = check_float("temperature", temperature, 0, 1e6)
        selection = selection or getattr(evaluator, "default_selection", None)
        selection = selection and check_choice("selection", selection, ("ucb", "puct"))
        self.selection = options.check_selection(selection, prior, self.noise, reuse=False)
        self._exploration = check_float("exploration", exploration, 0, 1e6)
        horizon = options.horizon_for(horizon, rollout, evaluator)
        actor, self._horizon = reach_afterstates(actor, evaluator, horizon)
        self._repeats = check_int("rollouts", rollouts, 1, MAX_ROLLOUTS)
        self._actor = self.in_rules(actor)
        self._prior = options.find_prior(self, env, prior, self.selection)
        has_network = any(part and part.batched for part in (actor, evaluator, self._prior))
        if batch is None:
            batch = options.NETWORK_BATCH if has_network else 1
        self._per_tree = check_int("batch", batch, 1, min(MAX_BATCH, _MOST_LEAVES))
        actions = self.game.num_actions
        if max_nodes is None:
            max_nodes = min(actions * (self.simulations + 1), options.DEFAULT_MAX_NODES)
        edges = check_int("max_nodes", max_nodes, actions, MAX_TREE_NODES)
        self._sizes = min(self.simulations + 1, edges), edges
        self.batched = has_network and not seconds
        fitting = options.FOREST_BYTES // tree_bytes(*self._sizes)
        most = _MOST_LEAVES // self._per_tree if self.batched else options.TREES
        self._most_trees = 1 if seconds else max(1, min(most, fitting))
        self._grow(1)
        self.compiled = is_compiled(self._search)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        found = self._search_from([self.root(state)], self.streams, self.temperature)
        simulations = self._search.simulations
        depth, nodes = simulations.searches[0]["depth"], simulations.trees.used[0]["edges"]
        return found.one(0, sorted_actions(self.game, state), int(depth), int(nodes))

    def sample(self, state: Any) -> int:
        return int(self.sample_many(Positions.of(self.game, [state]))[0])

    def search_many(self, positions: Positions) -> Analyses:
        return self._search_all(positions, self.temperature).finish(positions.masks())

    def act_many(self, positions: Positions) -> Array:
        return self._search_all(positions, self.temperature).actions

    def sample_many(self, positions: Positions) -> Array:
        return self._search_all(positions, self.temperature or 1.0).actions

    def warm_up(self, state: Any) -> None:
        self._plant([self.root(state)], min(2, self.simulations))
        self._search.run(1, 64)
        self._read(1)
        sorted_actions(self.game, state)

    def _search_all(self, positions: Positions, temperature: float) -> Analyses:
        roots, found = self.roots(positions), Analyses.blank(len(positions), self.game.num_actions)
        streams, at_once = self.streams_for(positions, roots), min(len(roots), self._most_trees)
        if at_once > len(self._search.simulations.searches):
            self._grow(min(1 << (at_once - 1).bit_length(), self._most_trees))
        for first in range(0, len(roots), at_once):
            self.clock.start(self.warm_up, positions.states.get(first))
            part = slice(first, first + at_once)
            found[part] = self._search_from(roots[part], streams[part], temperature)
        return found

    def _search_from(self, roots: list[Any], streams: Array, temperature: float) -> Analyses:
        simulations, count = self._search.simulations, len(roots)
        self._plant(roots, self.simulations)
        if self.noise:
            noise = dirichlet_noise(states_of(self.rules, roots).masks(count), streams)
            simulations.noise[noise.places] = noise.values
        counters = simulations.trees.streams.counters[: streams.size]
        counters[:] = streams.ravel()
        for work in self.clock.slices():
            if self._search.run(count, work):
                break
        streams[:] = counters.reshape(streams.shape)
        found = self._read(count)
        if temperature:
            found.actions = options.draw_by_temperature(found.weights, temperature, streams)
        return found

    def _plant(self, roots: list[Any], simulations: int) -> None:
        self._search.is_rolling[0] = False
        self._search.rollouts.most_moves[0] = horizon_now(self._horizon)
        for tree, root in enumerate(roots):
            self._search.simulations.plant(tree, root, simulations)

    def _read(self, count: int) -> Analyses:
        found = Analyses.blank(count, self.game.num_actions)
        trees = self._search.simulations.trees
        trees.read(found.actions, found.weights, found.values, found.visits)
        return found

    def _grow(self, count: int) -> None:
        """Make room for this many trees."""
        trees = Trees(count, *self._sizes, self._exploration, self.selection == "puct")
        parts = self.rules, self.evaluator.units(), trees, self._per_tree, bool(self._prior)
        simulations = Simulations(*parts, not self.clairvoyant, self.noise)
        self._search = InformationSetSearch(
            simulations, self._actor, self.evaluator, self._prior, self._horizon, self._repeats
        )
