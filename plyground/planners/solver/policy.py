"""Perfect play, from the solver's values."""

from collections.abc import Iterator
from typing import Any

from plyground.core.game import sign_for
from plyground.core.streams import random_uniforms
from plyground.jit import is_compiled
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.solver.solving import exact_values
from plyground.policies.analysis import Analysis
from plyground.policies.values import REWARDS_ONLY

_TIE = 1e-10


class Optimal(BuiltInPlanner):
    """Perfect play in a game small enough to solve, which it does when it is made.

    target_tile: play for the best chance of this tile, not for the best expected score.
    max_states: a game with more states is refused.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    """

    def __init__(
        self,
        env: Any,
        *,
        target_tile: int | None = None,
        max_states: int | None = None,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, value=REWARDS_ONLY, clairvoyant=clairvoyant, seed=seed)
        self.counts_points = target_tile is None
        self._exact = exact_values(self.rules, target_tile, max_states)
        #: The value of the whole game, as `solve` gives it.
        self.value = self._exact.value(self.rules.initial_state())
        self.compiled = is_compiled(self.rules)

    def act(self, state: Any) -> int:
        values = {}
        for action, worth in self._action_values(state):
            # Looking further would solve positions that a win makes needless.
            is_win = self.counts_points and worth >= self.rules.value_bound
            if is_win and not self._exact.has_cycles:
                return action
            values[action] = worth
        return self._best(values)

    def search(self, state: Any) -> Analysis:
        values = dict(self._action_values(state))
        return Analysis(self._best(values), values, dict.fromkeys(values, 1), nodes=len(values))

    def _action_values(self, state: Any) -> Iterator[tuple[int, float]]:
        state = self.root(state)
        sign = sign_for(self.rules, self.rules.to_move(state), 0)
        for action in self.rules.legal_actions(state):
            afterstate, points = self.rules.apply(state, action)
            yield action, points * self.counts_points + sign * self._exact.value(afterstate)

    def _best(self, values: dict[int, float]) -> int:
        best = max(values, key=values.__getitem__)
        if not self._exact.has_cycles:
            return best
        # Going round a cycle can tie with making progress, so always the first might never end.
        least = values[best] - _TIE * max(1.0, abs(values[best]))
        ties = [action for action, worth in values.items() if worth >= least]
        return ties[int(random_uniforms(self.streams).item() * len(ties))]
