"""Flat Monte Carlo: each action is worth the mean of some rollouts from its afterstate."""

from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.evaluator import Units
from plyground.core.game import Array
from plyground.core.streams import STREAMS, Streams
from plyground.jit import Compiled, is_compiled
from plyground.planners.planner import Planner
from plyground.planners.rollouts import NOT_A_NUMBER, Rollouts, check_horizon, rollout_parts
from plyground.policies.analysis import Analyses, Analysis
from plyground.policies.positions import Positions
from plyground.util.errors import PlygroundError, check_int
from plyground.util.limits import MAX_ROLLOUTS

#: Each action's rollouts between looks at the clock, with a time budget and without.
_TIMED_ROUND, _ROUND = 16, 256


class _Afterstates(Compiled):
    """Each legal action of some positions, as a row of `starts`."""

    def __init__(self, starts: Batch, units: Units) -> None:
        self.starts = starts
        self.units = units
        self.gains = np.zeros(starts.capacity)

    def add(self, state: Any, search: int) -> None:
        game = self.starts.game
        for action in range(game.num_actions):
            legal, afterstate, points = game.attempt(state, action)
            if legal:
                row = self.starts.add(afterstate, game.to_move(state), action)
                self.starts.searches[row], self.gains[row] = search, self.units.gain(points)


class MonteCarlo(Planner):
    """Plays rollouts after each action, and takes the action with the best mean.

    rollouts: for each action. The default is 30, or as many as fit in `seconds` if that is set.
    horizon: moves in each rollout, after the action itself. None plays to the end.
    rollout: the policy that plays them, random by default.
    value: added at the horizon. By default the rollout policy's own, if it has one.
    """

    def __init__(
        self,
        env: Any,
        *,
        rollouts: int | None = None,
        horizon: int | None = 20,
        rollout: Any = None,
        value: Any = None,
        seconds: float | None = None,
        seed: int | None = None,
    ) -> None:
        actor, evaluator = rollout_parts(env, rollout, value)
        super().__init__(env, value=evaluator, seconds=seconds, seed=seed)
        if rollouts is None:
            rollouts = MAX_ROLLOUTS if seconds else 30
        self.rollouts = check_int("rollouts", rollouts, 1, MAX_ROLLOUTS)
        self._round = min(self.rollouts, _TIMED_ROUND if seconds else _ROUND)
        self.batched = (actor.batched or evaluator.batched) and not seconds
        actions = self.game.num_actions
        self._at_once = max(1, NETWORK_ROWS // (actions * self._round)) if self.batched else 1
        self._starts = Batch(
            self.rules, self._at_once * actions, streams=Streams(STREAMS * self._at_once)
        )
        self._afterstates = _Afterstates(self._starts, self.evaluator.units())
        self._rollouts = Rollouts(
            self._starts, self.in_rules(actor), self.evaluator, check_horizon(horizon), self._round
        )
        self.compiled = is_compiled(self._rollouts)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        worths, played = self._play([self.root(state)], self.streams)
        actions = self._starts.origins[: len(worths)].tolist()
        return Analysis(
            actions[int(worths.argmax())],
            values=dict(zip(actions, worths.tolist(), strict=True)),
            visits=dict.fromkeys(actions, played),
            depth=1,
            nodes=played * len(actions),
        )

    def search_many(self, positions: Positions) -> Analyses:
        roots, found = self.roots(positions), Analyses.blank(len(positions), self.game.num_actions)
        streams, starts = self.streams_for(positions, roots), self._starts
        for first in range(0, len(roots), self._at_once):
            self.clock.start(self.warm_up, positions.states.get(first))
            part = slice(first, first + self._at_once)
            worths, played = self._play(roots[part], streams[part])
            places = first + starts.searches[: len(worths)], starts.origins[: len(worths)]
            found.values[places], found.visits[places] = worths, played
        found.actions = np.nanargmax(found.values, 1)
        return found.finish(positions.masks())

    def act_many(self, positions: Positions) -> Array:
        return self.search_many(positions).actions

    def warm_up(self, state: Any) -> None:
        self._begin([self.root(state)])
        self._rollouts.begin(1)
        self._rollouts.run(1)

    def _begin(self, roots: list[Any]) -> int:
        self._starts.size[0] = 0
        for search, root in enumerate(roots):
            self._afterstates.add(root, search)
        return int(self._starts.size[0])

    def _play(self, roots: list[Any], streams: Array) -> tuple[Array, int]:
        """The worth of each row of `_starts`, and how many rollouts each had."""
        count, counters = self._begin(roots), self._starts.streams.counters[: streams.size]
        counters[:] = streams.ravel()
        returns, totals, played = self._starts.values[:count], np.zeros(count), 0
        while played < self.rollouts and not (played and self.clock.expired()):
            repeats = min(self._round, self.rollouts - played)
            self._rollouts.begin(repeats)
            if not any(self._rollouts.run(work) >= 0 for work in self.clock.slices()):
                break
            totals, played = totals + repeats * returns, played + repeats
        streams[:] = counters.reshape(streams.shape)
        # If not one round fitted in the time, the returns so far are the best guide there is.
        futures = totals / played if played else returns
        worths = self._afterstates.gains[:count] + self.evaluator.discount * futures
        if np.isnan(worths.sum()):
            raise PlygroundError(NOT_A_NUMBER)
        return worths, played
