"""One policy's games side by side on the stepper, which spares the loop's Python for each."""

import time
from typing import Any

import numpy as np
from gymnasium.utils.seeding import np_random

from plyground.core.episodes import NO_LIMIT, RUNNING, TERMINATED
from plyground.core.game import Array
from plyground.core.states import States, make_states
from plyground.core.streams import derive_seed, start_streams
from plyground.envs.env import GameEnv, stream_seed
from plyground.envs.interop.unwrap import step_limit
from plyground.evaluate.loop import Outcomes
from plyground.evaluate.moves import Latency, PlayedMoves, choose
from plyground.evaluate.player import Player
from plyground.evaluate.trails import Trail, TrailedGame
from plyground.policies.positions import Positions
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.repeats import with_action
from plyground.util.errors import PlygroundError

Tasks = list[tuple[str, int]]


class StepperGames:
    """For one of our envs with no wrappers of a user's: a row of the stepper for each game."""

    def __init__(self, player: Player, env: GameEnv, count: int) -> None:
        self.player, self.episodes = player, env.episodes.resized(count)
        self._raises_on_illegal = env._raises_on_illegal
        self._most_moves = min(player.max_moves, step_limit(player.env) or NO_LIMIT)
        self._gathered = make_states(player.policy.game, count)
        self._is_live = np.zeros(count, np.bool_)
        self._seeds, self._seconds = np.zeros(count, np.int64), np.zeros(count)
        self._latency, self._seconds_alone = Latency(), np.zeros(count)
        self._digests = np.zeros(count, np.int64)
        self._totals = np.zeros_like(self.episodes.points)
        self._streams = start_streams(self._seeds)
        self._tasks: dict[int, tuple[str, int]] = {}
        self._trails: dict[int, Trail] = {}
        #: Each game's share of all the time, which tells a long game from one of a slow batch.
        self._elapsed = np.zeros(count)

    def advance(self, new: Tasks) -> Outcomes:
        ended = self._begin(new) if new else []
        if not len(rows := np.flatnonzero(self._is_live)):
            return ended
        player, episodes, started = self.player, self.episodes, time.perf_counter()
        streams, moves = self._streams[rows], episodes.steps[rows]
        positions = Positions(self._states_in(rows), len(rows), streams, moves)
        actions, found, seconds = choose(player.policy, positions, bool(player.on_moves))
        self._streams[rows] = streams
        self._seconds[rows] += seconds
        if not player.on_moves:
            self._seconds_alone[rows] += self._latency.of(player.policy, positions)
        self._digests[rows] = with_action(self._digests[rows], actions)  # type: ignore[arg-type]
        if self._trails:
            self._extend_trails(rows.tolist(), actions.tolist())
        episodes.step_rows(rows, actions)
        if player.game.points_per_player:
            self._totals[rows] += episodes.points[rows]
        rewards, status = episodes.rewards[rows], episodes.status[rows]
        is_refused = self._raises_on_illegal and episodes.illegal_runs[rows].any()
        if is_refused or not np.isfinite(rewards).all():
            raise PlygroundError("An action was illegal, or a reward was no number.")
        is_cut = (status > TERMINATED) | (moves + 1 >= self._most_moves)
        if player.on_moves and found:
            ends, after = ((status & TERMINATED) > 0, is_cut), self._states_in(rows)
            seeds, movers = self._seeds[rows], positions.states.movers(len(rows))
            led_to = rewards, *ends, after, movers, episodes.points[rows], self._totals[rows]
            viewers = self._viewers(rows, after, ends[0] | is_cut)
            player.on_moves(PlayedMoves(seeds, moves, positions, found, *led_to, viewers=viewers))
        self._elapsed[rows] += (time.perf_counter() - started) / len(rows)
        row = rows[moves.argmax()]
        player.long_games.check(player.label, self._seeds[row], moves.max() + 1, self._elapsed[row])
        for place in np.flatnonzero(is_cut | (status != RUNNING)).tolist():
            before = positions.states.get(place) if player.stretches else None
            ended.append(self._finish(int(rows[place]), bool(status[place] & TERMINATED), before))
        return ended

    def _begin(self, tasks: Tasks) -> Outcomes:
        """Returns the games that are over before the policy's first move."""
        player, episodes = self.player, self.episodes
        rows, seeds = np.flatnonzero(~self._is_live)[: len(tasks)], [seed for _, seed in tasks]
        self._tasks.update(zip(rows.tolist(), tasks, strict=True))
        self._is_live[rows], self._seeds[rows] = True, seeds
        self._seconds_alone[rows] = 0
        self._seconds[rows] = self._elapsed[rows] = self._digests[rows] = 0
        self._streams[rows] = start_streams([derive_seed(seed, "policy") for seed in seeds])
        episodes.streams.counters[rows] = [stream_seed(np_random(seed)[0]) for seed in seeds]
        episodes.seed_seats(rows, seeds)
        episodes.restart_rows(rows)
        self._totals[rows] = episodes.points[rows]
        if player.keeps_trails:
            for row, seed in zip(rows.tolist(), seeds, strict=True):
                self._trails[row] = Trail(player.game, player.label, seed, int(episodes.seats[row]))
        is_over = self._states_in(rows).movers(len(rows)) < 0
        return [self._finish(row, True, None) for row in rows[is_over].tolist()]

    def _states_in(self, rows: Array) -> States:
        """`on_moves` may keep them. Otherwise they are good until the next call."""
        is_kept = self.player.on_moves is not None
        states = make_states(self.player.policy.game, len(rows)) if is_kept else self._gathered
        self.episodes.states.write_rows(rows, states)
        return states

    def _viewers(self, rows: Array, after: States, has_ended: Array) -> Array | None:
        if not self.player.game.offers("observe_as"):
            return None
        viewers = after.movers(len(rows)).astype(np.int64)
        for place in np.flatnonzero(has_ended).tolist():
            viewers[place] = self.episodes.viewer(int(rows[place]), int(viewers[place]))
        return viewers

    def _extend_trails(self, rows: list[int], actions: list[int]) -> None:
        for row, action in zip(rows, actions, strict=True):
            if (trail := self._trails[row]).has_frames:
                state, score = self.episodes.states.get(row), self.episodes.scores[row]
                trail.add(action, state, score, self._totals[row])
            else:
                trail.add(action)

    def _finish(self, row: int, terminated: bool, before: Any) -> tuple[Any, TrailedGame]:
        episodes, task, trail = self.episodes, self._tasks.pop(row), self._trails.pop(row, None)
        state, score = episodes.states.get(row), float(episodes.scores[row])
        moves, seconds = int(episodes.steps[row]), float(self._seconds[row])
        record = GameRecord(self.player.label, task[1], score, moves, seconds, not terminated)
        record.side_by_side, self._is_live[row] = True, False
        record.digest = int(self._digests[row])
        record.seconds_alone = float(self._seconds_alone[row])
        self.player.settle(record, before, state, episodes, row)
        shown = trail and trail.finish(state, score, self._totals[row], terminated)
        return task, TrailedGame(record, shown)
