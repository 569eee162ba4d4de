"""A player's game in a Gymnasium env, through all its wrappers."""

import copy
import pickle
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from plyground.core.episodes import RUNNING, TERMINATED
from plyground.core.game import TERMINAL
from plyground.core.states import states_of
from plyground.core.streams import derive_seed
from plyground.envs.env import GameEnv
from plyground.envs.interop.unwrap import live_state, steps_taken
from plyground.evaluate import faults
from plyground.evaluate.loop import GameInPlay, Seat
from plyground.evaluate.moves import PlayedMoves
from plyground.evaluate.player import MOVES_IN_A_CALL, AnyEnv, Player, Playout
from plyground.evaluate.scoreboard import Scoreboard
from plyground.evaluate.trails import Trail, TrailedGame
from plyground.policies.analysis import Analyses
from plyground.policies.positions import Positions
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.failures import Failure
from plyground.runs.records.repeats import with_action


class EnvGame(GameInPlay):
    """`options` are for the env's `reset`."""

    def __init__(
        self, player: Player, env: AnyEnv, task: Any, options: Mapping[str, Any] | None = None
    ) -> None:
        self.player, self.env, self.seed = player, env, task[1]
        super().__init__(task, [Seat(player.label, player.policy, derive_seed(task[1], "policy"))])
        self._options: dict[str, Any] = {"options": dict(options)} if options else {}
        self.moves = self._illegal_moves = self._digest = 0
        self.reward = self._rewards = 0.0
        self.terminated = self.truncated = False
        self._inner = inner if isinstance(inner := env.unwrapped, GameEnv) else None
        self._trail: Trail | None = None
        self._shown: Any = None
        self._before: Any = None
        self._began = time.perf_counter()

    @property
    def state(self) -> Any:
        return live_state(self.env, self.player.game)

    def start(self) -> None:
        self.observation = self.env.reset(seed=self.seed, **self._options)[0]
        self.scoreboard, player = Scoreboard(self.env), self.player
        if player.keeps_trails:
            self._trail = Trail(player.game, player.label, self.seed, seat_in(self.env))
        self._digest_observation()
        if self.player.game.to_move(self.state) == TERMINAL:
            self.terminated, self.seat = True, None

    def reseed(self, seat: Seat) -> None:
        seat.policy.seed(self.seed)

    def shown(self) -> Any:
        if self.player.checks and self._inner:
            self.player.checks.before_move(self._inner, self.observation)
        self._shown = live_state(self.env, self.player.policy.game)
        return self._shown

    def steps_taken(self) -> int | None:
        return steps_taken(self.env)[0] if self.player.has_step_limit else None

    def ask(self, seat: Seat) -> None:
        if self.player.playout:
            self._play_out(self.player.playout, seat)
        else:
            super().ask(seat)

    def play(self, action: Any) -> None:
        player, inner, trail = self.player, self._inner, self._trail
        has_frame = bool(trail and trail.has_frames)
        if has_frame or player.stretches:
            self._before = self._shown if player.policy.game is player.game else self.state
            score = game_score(self.env, self._rewards) if has_frame else 0.0
        if inner is None or player.checks:
            seen = player.policy.game
            is_legal = 0 <= action < seen.num_actions and seen.is_legal(self._shown, action)
            self._illegal_moves += not is_legal
        steps = inner.episodes.steps[0] if inner else 0
        self.observation, given, terminated, truncated, _ = self.env.step(action)
        if player.checks and inner:
            steps = inner.episodes.steps[0] - steps
            player.checks.after_move(inner, action, is_legal, int(steps), terminated or truncated)
        if trail and has_frame:
            trail.add(arrived_action(self.env, action), self._before, score, self.scoreboard.totals)
        elif trail:
            trail.add(action)
        self.scoreboard.update()
        faults.check_finite(reward := float(given), "reward", self.seed)
        self.reward, self._rewards, self.moves = reward, self._rewards + reward, self.moves + 1
        self._digest = with_action(self._digest, int(action))
        self.terminated = bool(terminated)
        self.truncated = bool(truncated or self.moves >= player.max_moves)
        if self.terminated or self.truncated:
            self.seat = None
        elapsed = (time.perf_counter() - self._began) / self.company
        player.long_games.check(player.label, self.seed, self.moves, elapsed)

    def outcome(self) -> Any:
        (seat,), state, score = self.seats, self.state, game_score(self.env, self._rewards)
        record = GameRecord(self.player.label, self.seed, score, self.moves, seat.seconds)
        record.truncated, record.illegal_moves = not self.terminated, self._illegal_moves
        self._digest_observation()
        record.side_by_side, record.digest = seat.is_batched, self._digest
        record.seconds_alone = seat.seconds_alone if seat.is_batched else None
        episodes = self._inner.episodes if self._inner else None
        self.player.settle(record, self._before, state, episodes)
        if self.env is not self.player.env:
            self.player.supply.give_back(self.env)
        totals = self.scoreboard.totals
        trail = self._trail and self._trail.finish(state, score, totals, self.terminated)
        return TrailedGame(record, trail)

    def failure(self, error: BaseException) -> Failure:
        position = "unknown"
        with suppress(Exception):  # It may be the reset that failed.
            position = self.player.game.render_text(self.state)
        return faults.failure(self.player.label, self.seed, self.moves, position, error)

    def _play_out(self, playout: Playout, seat: Seat) -> None:
        player, episodes, started = self.player, playout.episodes, time.perf_counter()
        self._trail = None
        while self.seat:
            moves = min(MOVES_IN_A_CALL, player.max_moves - self.moves)
            self._digest = playout.play(moves, self._digest)
            seat.seconds = time.perf_counter() - started
            self.moves, status = int(episodes.steps[0]), episodes.status[0]
            self.terminated = bool(status & TERMINATED)
            if status != RUNNING or self.moves >= player.max_moves:
                self.seat = None
            player.long_games.check(player.label, self.seed, self.moves, seat.seconds)
        self._before = playout.before.get(0)

    def _digest_observation(self) -> None:
        """A plain env does not say whether it has chance, but what it shows may."""
        if self._inner is None:
            self._digest = zlib.crc32(pickle.dumps(self.observation), self._digest)


@contextmanager
def reporting_moves(
    games: Sequence[EnvGame], positions: Positions, found: Analyses
) -> Iterator[None]:
    """Show the moves that are made inside this block to the player's `on_moves`."""
    player = games[0].player
    movers = np.array([player.game.to_move(game.state) for game in games])
    shown = [copy.deepcopy(game.observation) for game in games]  # An env may reuse it.
    yield
    rows = [(g.seed, g.moves - 1, g.reward, g.terminated, g.truncated) for g in games]
    seeds, moves, rewards, terminations, truncations = map(np.array, zip(*rows, strict=True))
    seen = player.policy.game
    after = states_of(seen, [live_state(game.env, seen) for game in games])
    led_to = rewards, terminations, truncations, after
    shown_after = [copy.deepcopy(game.observation) for game in games]
    boards = [game.scoreboard for game in games]
    points = np.array([one.last for one in boards]), np.array([one.totals for one in boards])
    assert player.on_moves
    player.on_moves(
        PlayedMoves(seeds, moves, positions, found, *led_to, movers, *points, shown, shown_after)
    )


def seat_in(env: AnyEnv) -> int:
    return int(inner.episodes.seats[0]) if isinstance(inner := env.unwrapped, GameEnv) else 0


def game_score(env: AnyEnv, rewards: float) -> float:
    """Our games keep their own score, whatever the rewards. A plain env has only their sum."""
    inner = env.unwrapped
    return float(inner.episodes.scores[0]) if isinstance(inner, GameEnv) else rewards


def arrived_action(env: AnyEnv, sent: int) -> int:
    """What the game made of the latest action, which wrappers may have renumbered."""
    inner = env.unwrapped
    return max(inner.last_action, 0) if isinstance(inner, GameEnv) else sent


def take_step(env: AnyEnv, action: int, score: float) -> tuple[float, bool, bool]:
    """Step, and return the game's score so far, `terminated` and `truncated`."""
    _, reward, terminated, truncated, _ = env.step(action)
    return game_score(env, score + float(reward)), terminated, truncated
