"""Flat Monte Carlo: each action is worth the mean of some rollouts from its afterstate."""

import math
from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.evaluator import Units
from plyground.core.game import Array
from plyground.core.moves import ILLEGAL
from plyground.core.points import points_of
from plyground.core.states import states_of
from plyground.core.streams import STREAMS, TREE_STREAM, Streams
from plyground.jit import Compiled, inline, is_compiled
from plyground.planners.built_in import BuiltInPlanner
from plyground.planners.lane_rollouts import make_rollouts
from plyground.planners.move_limit import horizon_now
from plyground.planners.rollouts import BAD_RESAMPLE, NOT_A_NUMBER, check_horizon, rollout_parts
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
        self.take_streams(search, streams)
        self.add_moves(state, search)

    @inline
    def take_streams(self, search: int, streams: Array) -> None:
        if search == 0:
            self.starts.size[0] = 0
        for purpose in range(STREAMS):
            self.starts.streams.counters[STREAMS * search + purpose] = streams[search, purpose]

    @inline
    def give_streams(self, streams: Array) -> None:
        for search in range(len(streams)):
            for purpose in range(STREAMS):
                streams[search, purpose] = self.starts.streams.counters[STREAMS * search + purpose]

    @inline
    def add_moves(self, state: Any, search: int) -> None:
        starts, game = self.starts, self.starts.game
        mover = game.to_move(state)
        for nth in range(game.list_candidates(state, self.listed)):
            action, afterstate, points = game.try_candidate(state, self.listed, nth)
            if action != ILLEGAL:
                row = starts.add(afterstate, mover, action)
                starts.searches[row] = search
                self.gains[row] = self.units.move_gain(
                    game, afterstate, points_of(game, points, mover)
                )
                self.totals[row] = 0.0

    def tally(self, repeats: int, played: int, streams: Array) -> int:
        """Count a round, which brings the rollouts to `played`. Returns the number of rows."""
        starts = self.starts
        self.give_streams(streams)
        for row in range(starts.size[0]):
            self.totals[row] += repeats * starts.values[row]
            self.worths[row] = self.gains[row] + self.units.discount * (self.totals[row] / played)
            if math.isnan(self.worths[row]):
                raise PlygroundError(NOT_A_NUMBER)
        return int(starts.size[0])


class _Resampled(_Afterstates):
    """The same from states that the mover cannot tell from each position, one for each rollout."""

    def draw(self, state: Any, search: int, streams: Array, count: int) -> None:
        self.take_streams(search, streams)
        game, mover = self.starts.game, self.starts.game.to_move(state)
        for _ in range(count):
            seed = self.starts.streams.word(STREAMS * search + TREE_STREAM) >> 1
            self.add_moves(game.resample(state, mover, seed), search)


class MonteCarlo(BuiltInPlanner):
    """Plays rollouts after each action, and takes the action with the best mean.

    In a game that hides something, each rollout starts from a state that `resample` has drawn.

    rollouts: for each action. The default is 30, or as many as fit in `seconds` if that is set.
    horizon: moves in each rollout, after the action itself. None plays to the end.
    rollout: the policy that plays them, random by default.
    value: added at the horizon. By default the rollout policy's own, if it has one.
    seconds: the time for each move.
    clairvoyant: play a game that hides something all the same, by reading what it hides.
    """

    takes_points_per_player = _resamples = True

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
        self._draws = self.game.offers("resample") and not self.clairvoyant
        if self._draws:  # Each rollout has a row of its own.
            self._round = min(self._round, max(1, NETWORK_ROWS // actions))
        rows, repeats = (actions * self._round, 1) if self._draws else (actions, self._round)
        self._starts = Batch(
            self.rules, self._at_once * rows, streams=Streams(STREAMS * self._at_once)
        )
        kind = _Resampled if self._draws else _Afterstates
        self._afterstates = kind(self._starts, self.evaluator.units())
        actor, horizon = self.in_rules(actor), check_horizon(horizon)
        self._rollouts = make_rollouts(
            self._starts, actor, self.evaluator, horizon, repeats, self._at_once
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
        if isinstance(self._afterstates, _Resampled):
            self._afterstates.draw(self.root(state), 0, streams, 1)
            state = self.game.resample(state, self.game.to_move(state), 0)
        self._afterstates.add(self.root(state), 0, streams)
        self._rollouts.begin(1)
        self._rollouts.run(1)
        self._afterstates.tally(1, 1, streams)

    def _play(self, roots: list[Any], streams: Array) -> tuple[Array, int]:
        """The worth of each row of `_starts` until the next search, and each one's rollouts."""
        afterstates, played, count = self._afterstates, 0, 0
        self._rollouts.most_moves[0] = horizon_now(self._rollouts.horizon)
        if isinstance(afterstates, _Resampled):
            return self._play_resampled(afterstates, roots, streams)
        for search, root in enumerate(roots):
            afterstates.add(root, search, streams)
        while played < self.rollouts and not (played and self.clock.expired()):
            repeats = min(self._round, self.rollouts - played)
            self._rollouts.begin(repeats)
            if not self._finishes_round():
                break
            played += repeats
            count = afterstates.tally(repeats, played, streams)
        if not played:  # The returns so far are the best guide there is.
            count = afterstates.tally(1, 1, streams)
        return afterstates.worths[:count], played

    def _play_resampled(
        self, drawn: _Resampled, roots: list[Any], streams: Array
    ) -> tuple[Array, int]:
        starts, played = self._starts, 0
        legal = states_of(self.rules, roots).masks(len(roots))
        totals = np.zeros(legal.shape)
        while played < self.rollouts and not (played and self.clock.expired()):
            draws = min(self._round, self.rollouts - played)
            for search, root in enumerate(roots):
                drawn.draw(root, search, streams, draws)
            self._rollouts.begin(1)
            if not self._finishes_round() and played:
                break
            count = drawn.tally(1, 1, streams)
            places = starts.searches[:count], starts.origins[:count]
            if count != draws * legal.sum() or not legal[places].all():
                raise PlygroundError(BAD_RESAMPLE)
            np.add.at(totals, places, drawn.worths[:count])
            played += draws
        count = int(legal.sum())
        starts.searches[:count], starts.origins[:count] = legal.nonzero()
        return totals[legal] / played, played

    def _finishes_round(self) -> bool:
        return any(self._rollouts.run(work) >= 0 for work in self.clock.slices())
