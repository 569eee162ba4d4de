"""Expectimax: the best action for players, the average over chance, to a fixed depth."""

import math
from typing import Any

import numpy as np

from plyground.core.game import CHANCE, AnyGame
from plyground.core.seam import sorted_actions
from plyground.jit import is_compiled
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.expectimax.search import ExpectimaxSearch
from plyground.planners.expectimax.tape import LeafTape
from plyground.policies.analysis import Analyses, Analysis
from plyground.policies.positions import Positions
from plyground.util.errors import PlygroundError, check_float, check_int
from plyground.util.limits import MAX_DEPTH

#: About how many positions a search of `depth="auto"` may branch into.
_AUTO_POSITIONS = 50_000


class Expectimax(BuiltInPlanner):
    """Averages over chance to a depth, and judges the afterstates there by `value`.

    depth: player moves looked at, the root's included, so 1 is greedy. "auto" goes deeper as
        the board fills and there are fewer outcomes. It is the default unless `seconds` is set.
    seconds: deepen until this time is up. The deepest finished search decides.
    value: a heuristic, a model or a function. By default it is the game's heuristic.
    cutoff: a line of play less likely than this is judged without looking further.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    """

    def __init__(
        self,
        env: Any,
        *,
        depth: int | str | None = None,
        seconds: float | None = None,
        value: Any = None,
        cutoff: float = 0.0001,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, value=value, seconds=seconds, clairvoyant=clairvoyant, seed=seed)
        require_listed_outcomes(self.game, "expectimax")
        self.depth: int | None = None
        if depth is None and seconds is not None:
            self.depth = MAX_DEPTH
        elif depth is not None and str(depth).lower() not in ("auto", "adaptive"):
            self.depth = check_int("depth (or 'auto')", depth, 1, MAX_DEPTH)
        self.evaluator = self.evaluator.for_afterstates()
        self._tape = LeafTape(self.evaluator) if self.evaluator.batched else None
        cutoff = check_float("cutoff", cutoff, 0, 1)
        if hasattr(self.evaluator, "expectimax"):
            self._search: ExpectimaxSearch = self.evaluator.expectimax(cutoff)
        else:
            self._search = ExpectimaxSearch(self._tape or self.evaluator, cutoff)
        self._deadline = self._search.successors.deadline
        self.compiled = is_compiled(self._search) and is_compiled(self.evaluator)
        self.batched = self.evaluator.batched and seconds is None

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        state, search = self.root(state), self._search
        deepest = self.depth or self._auto_depth(state)
        analysis, earlier_work = Analysis(0), self._deadline.work.item()
        for depth in range(1 if self.clock.seconds else deepest, deepest + 1):
            if not self._search_to(state, depth):
                break
            analysis.values = search.found()
            analysis.depth = depth
            if (
                depth == deepest
                or not search.successors.root[0]["hit_depth"]
                or self.clock.expired()
            ):
                break
        analysis.action = max(analysis.values, key=analysis.values.__getitem__)
        analysis.visits = dict.fromkeys(analysis.values, 1)
        analysis.nodes = self._deadline.work.item() - earlier_work
        return analysis

    def search_many(self, positions: Positions) -> Analyses:
        if not (self._tape and self.batched):
            return super().search_many(positions)
        roots, found = self.roots(positions), Analyses.blank(len(positions), self.game.num_actions)
        depths = [self.depth or self._auto_depth(root) for root in roots]

        def walk(row: int) -> bool:
            self._walk(roots[row], depths[row])
            values = self._search.found()
            found.values[row, list(values)] = list(values.values())
            return True

        self._tape.play(walk, len(roots), self.clock, must_finish=True)
        found.actions, found.visits = np.nanargmax(found.values, 1), 1 - np.isnan(found.values)
        return found.finish(positions.masks())

    def warm_up(self, state: Any) -> None:
        if not self.depth:
            self._auto_depth(self.root(state))
        self._search_to(self.root(state), 1)

    def _search_to(self, state: Any, depth: int) -> bool:
        """Returns whether there was time. There always is for depth 1."""
        if self._tape:
            return self._tape.play(lambda _: self._walk(state, depth), 1, self.clock, depth == 1)
        return self._walk(state, depth)

    def _walk(self, state: Any, depth: int) -> bool:
        slices = self.clock.slices(must_finish=depth == 1)
        return self._deadline.run(slices, self._search.run, state, depth)

    def _auto_depth(self, state: Any) -> int:
        actions = sorted_actions(self.rules, state)
        afterstate, _ = self.rules.apply(state, actions[0])
        is_chance = self.rules.to_move(afterstate) == CHANCE
        outcomes = self.rules.outcome_count(afterstate) if is_chance else 1
        # Positions open up again after a forced move, so one is no guide to the branching.
        branching = max(len(actions), 4) * max(outcomes, 4 if is_chance else 1)
        return 1 + max(1, int(math.log(_AUTO_POSITIONS, branching)))


def require_listed_outcomes(game: AnyGame, planner: str) -> None:
    if game.offers("sample") and not game.offers("outcome"):
        raise PlygroundError(
            f"{planner} needs a list of every chance outcome, and {game.env_id} can only "
            "sample them. Use mcts or montecarlo."
        )
