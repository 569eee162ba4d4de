"""Flat Monte Carlo: each action is worth the mean of some rollouts from its afterstate."""

import math
from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.evaluator import Units
from plyground.core.game import Array
from plyground.core.moves import ILLEGAL
from plyground.core.streams import STREAMS, Streams
from plyground.jit import Compiled, is_compiled
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.lane_rollouts import make_rollouts
from plyground.planners.move_limit import horizon_now
from plyground.planners.rollouts import NOT_A_NUMBER, check_horizon, rollout_parts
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
        self.listed = np.zeros(starts.game.num_actions, np.int64)
        self.gains, self.totals, self.worths = (np.zeros(starts.capacity) for _ in range(3))

    def add(self, state: Any, search: int, streams: Array) -> None:
        """Search 0 starts the list afresh. `streams` has a row for each search."""
        starts, game = self.starts, self.starts.game
        if search == 0:
            starts.size[0] = 0
        for purpose in range(STREAMS):
            starts.streams.counters[STREAMS * search + purpose] = streams[search, purpose]
        for nth in range(game.list_candidates(state, self.listed)):
            action, afterstate, points = game.try_candidate(state, self.listed, nth)
            if action != ILLEGAL:
                row = starts.add(afterstate, game.to_move(state), action)
                starts.searches[row] = search
                self.gains[row] = self.units.move_gain(game, afterstate, points)
                self.totals[row] = 0.0

    def tally(self, repeats: int, played: int, streams: Array) -> int:
        """Count a round, which brings the rollouts to `played`. Returns the number of rows."""
        starts = self.starts
        for search in range(len(streams)):
            for purpose in range(STREAMS):
                streams[search, purpose] = starts.streams.counters[STREAMS * search + purpose]
        for row in range(starts.size[0]):
            self.totals[row] += repeats * starts.values[row]
            self.worths[row] = self.gains[row] + self.units.discount * (self.totals[row] / played)
            if math.isnan(self.worths[row]):
                raise PlygroundError(NOT_A_NUMBER)
        return int(starts.size[0])


class MonteCarlo(BuiltInPlanner):
    """Plays rollouts after each action, and takes the action with the best mean.

    rollouts: for each action. The default is 30, or as many as fit in `seconds` if that is set.
    horizon: moves in each rollout, after the action itself. None plays to the end.
    rollout: the policy that plays them, random by default.
    value: added at the horizon. By default the rollout policy's own, if it has one.
    seconds: the time for each move.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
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
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        actor, evaluator = rollout_parts(env, rollout, value)
        super().__init__(env, value=evaluator, seconds=seconds, clairvoyant=clairvoyant, seed=seed)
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
        actor, horizon = self.in_rules(actor), check_horizon(horizon)
        self._rollouts = make_rollouts(
            self._starts, actor, self.evaluator, horizon, self._round, self._at_once
        )
        self.compiled = is_compiled(self._rollouts)

    def search(self, state: Any) -> Analysis:
        self.clock.start(self.warm_up, state)
        worths, played = self._play([self.root(state)], self.streams)
        actions, values = self._starts.origins[: len(worths)].tolist(), worths.tolist()
        return Analysis(
            actions[values.index(max(values))],
            values=dict(zip(actions, values, strict=True)),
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
        streams = self.streams.copy()
        self._afterstates.add(self.root(state), 0, streams)
        self._rollouts.begin(1)
        self._rollouts.run(1)
        self._afterstates.tally(1, 1, streams)

    def _play(self, roots: list[Any], streams: Array) -> tuple[Array, int]:
        """The worth of each row of `_starts` until the next search, and each one's rollouts."""
        afterstates, played, count = self._afterstates, 0, 0
        self._rollouts.most_moves[0] = horizon_now(self._rollouts.horizon)
        for search, root in enumerate(roots):
            afterstates.add(root, search, streams)
        while played < self.rollouts and not (played and self.clock.expired()):
            repeats = min(self._round, self.rollouts - played)
            self._rollouts.begin(repeats)
            for work in self.clock.slices():
                if self._rollouts.run(work) >= 0:
                    break
            else:
                break
            played += repeats
            count = afterstates.tally(repeats, played, streams)
        if not played:  # The returns so far are the best guide there is.
            count = afterstates.tally(1, 1, streams)
        return afterstates.worths[:count], played
