"""One policy's games of an env, side by side."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.seeding import np_random

from plyground.core.episodes import NO_LIMIT, RUNNING, TERMINATED
from plyground.core.game import Array
from plyground.core.states import States, make_states
from plyground.core.streams import derive_seed, start_streams
from plyground.envs.env import GameEnv, stream_seed
from plyground.envs.unwrap import step_limit
from plyground.evaluate.player import EnvGame, Player
from plyground.evaluate.rounds import Round, choose
from plyground.evaluate.side_by_side import Outcomes
from plyground.evaluate.trails import Trail, TrailedGame
from plyground.policies.positions import Positions
from plyground.runs.records.comparison import GameRecord
from plyground.util.errors import PlygroundError

Tasks = list[tuple[str, int]]


class NativeLanes:
    """For one of our envs with no wrappers of a user's: a row of the stepper for each game."""

    def __init__(self, player: Player, env: GameEnv, count: int) -> None:
        self.player, self.episodes = player, env.episodes.twin(count)
        self._raises_on_illegal = env._raises_on_illegal
        self._most_moves = min(player.max_moves, step_limit(player.env) or NO_LIMIT)
        self._gathered = make_states(player.policy.game, count)
        self._is_live = np.zeros(count, np.bool_)
        self._seeds, self._seconds = np.zeros(count, np.int64), np.zeros(count)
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
        actions, found, seconds = choose(player.policy, positions, bool(player.watch))
        self._streams[rows] = streams
        self._seconds[rows] += seconds
        if self._trails:
            self._extend_trails(rows.tolist(), actions.tolist())
        episodes.step_rows(rows, actions)
        rewards, status = episodes.rewards[rows], episodes.status[rows]
        is_refused = self._raises_on_illegal and episodes.illegal_runs[rows].any()
        if is_refused or not np.isfinite(rewards).all():
            raise PlygroundError("An action was illegal, or a reward was no number.")
        is_cut = (status > TERMINATED) | (moves + 1 >= self._most_moves)
        if player.watch and found:
            ends, after = ((status & TERMINATED) > 0, is_cut), self._states_in(rows)
            seeds, movers = self._seeds[rows], positions.states.movers(len(rows))
            player.watch(Round(seeds, moves, positions, found, rewards, *ends, after, movers))
        self._elapsed[rows] += (time.perf_counter() - started) / len(rows)
        row = rows[moves.argmax()]
        player.patience.check(player.label, self._seeds[row], moves.max() + 1, self._elapsed[row])
        over = rows[is_cut | (status != RUNNING)].tolist()
        return ended + [self._finish(row, bool(episodes.status[row] & TERMINATED)) for row in over]

    def _begin(self, tasks: Tasks) -> Outcomes:
        """Returns the games that are over before the policy's first move."""
        player, episodes = self.player, self.episodes
        rows, seeds = np.flatnonzero(~self._is_live)[: len(tasks)], [seed for _, seed in tasks]
        self._tasks.update(zip(rows.tolist(), tasks, strict=True))
        self._is_live[rows], self._seeds[rows] = True, seeds
        self._seconds[rows] = self._elapsed[rows] = 0.0
        self._streams[rows] = start_streams([derive_seed(seed, "policy") for seed in seeds])
        episodes.streams.counters[rows] = [stream_seed(np_random(seed)[0]) for seed in seeds]
        episodes.restart_rows(rows)
        if player.keeps_trails:
            for row, seed in zip(rows.tolist(), seeds, strict=True):
                self._trails[row] = Trail(player.game, player.label, seed)
        is_over = self._states_in(rows).movers(len(rows)) < 0
        return [self._finish(row, True) for row in rows[is_over].tolist()]

    def _states_in(self, rows: Array) -> States:
        """A watcher may keep them. Otherwise they are good until the next call."""
        is_kept = self.player.watch is not None
        states = make_states(self.player.policy.game, len(rows)) if is_kept else self._gathered
        self.episodes.states.write_rows(rows, states)
        return states

    def _extend_trails(self, rows: list[int], actions: list[int]) -> None:
        for row, action in zip(rows, actions, strict=True):
            if (trail := self._trails[row]).has_frames:
                trail.add(action, self.episodes.states.get(row), self.episodes.scores[row])
            else:
                trail.add(action)

    def _finish(self, row: int, terminated: bool) -> tuple[tuple[str, int], TrailedGame]:
        episodes, task, trail = self.episodes, self._tasks.pop(row), self._trails.pop(row, None)
        state, score = episodes.states.get(row), float(episodes.scores[row])
        moves, seconds = int(episodes.steps[row]), float(self._seconds[row])
        record = GameRecord(self.player.label, task[1], score, moves, seconds, not terminated)
        record.side_by_side, self._is_live[row] = True, False
        self.player.settle(record, state, episodes, row)
        return task, TrailedGame(record, trail and trail.finish(state, score, terminated))


class CopiedLanes:
    """For wrappers and plain Gymnasium envs: an env for each game, from `env_for(lane)`."""

    def __init__(
        self, player: Player, env_for: Callable[[int], gym.Env[Any, Any]], count: int
    ) -> None:
        self.player, self._env_for = player, env_for
        self._free = list(range(count))[::-1]
        self._games: dict[int, tuple[tuple[str, int], EnvGame]] = {}
        self._streams = start_streams(np.zeros(count))

    def advance(self, new: Tasks) -> Outcomes:
        for task in new:
            lane = self._free.pop()
            game = EnvGame(self.player, self._env_for(lane), task[1])
            game.reset()
            self._games[lane] = task, game
            self._streams[lane] = start_streams(derive_seed(game.seed, "policy"))
        if live := {lane: game for lane, (_, game) in self._games.items() if not game.is_over}:
            streams = self._streams[list(live)]
            self.player.move_in(list(live.values()), streams)
            self._streams[list(live)] = streams
        over = [lane for lane, (_, game) in self._games.items() if game.is_over]
        self._free += over
        return [(task, game.finish(side_by_side=True)) for task, game in map(self._games.pop, over)]
