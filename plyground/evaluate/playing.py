"""Playing one seeded game with one policy."""

import base64
import sys
import time
import traceback
import zlib
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from plyground.core.actor import Actor
from plyground.core.episodes import NO_LIMIT, RUNNING, TERMINATED, Episodes
from plyground.core.game import TERMINAL
from plyground.envs.env import GameEnv
from plyground.envs.foreign.relabelled import WrappedView
from plyground.envs.unwrap import live_state, step_limit, wrapped_view
from plyground.evaluate import notes
from plyground.jit import Compiled, is_compiled
from plyground.policies.policy import Policy
from plyground.policies.registry import make_policy
from plyground.runs import faults
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.replays import Recorder, Replay
from plyground.util.errors import PlygroundError
from plyground.util.generators import global_generators_seeded

_MOVES_IN_A_CALL = 10_000
#: A replay shows the end of a game, or of its first this many moves...
MAX_TRAIL_MOVES = 1_000_000
#: ...for as many moves as fit in this many characters of frames: 50,000 of a 4×4 board.
_REPLAY_CHARACTERS = 800_000


@dataclass(slots=True)
class GameRecord:
    """A row of games.csv."""

    policy: str
    seed: int
    score: float
    moves: int
    seconds: float
    #: Cut short by a limit on moves or by a run of illegal ones.
    truncated: bool = False
    #: The game's own columns, such as `max_tile`.
    statistics: dict[str, float] = field(default_factory=dict)
    #: How many of its moves were illegal, and whether that lost it a two-player game.
    illegal_moves: int = 0
    forfeited: bool = False


@dataclass(slots=True)
class Failure:
    """A game that ended in an exception, in `sys.exit`, or in a reward that is no number."""

    policy: str
    seed: int
    move: int
    position: str
    error: str
    traceback: str


class _Playout(Compiled):
    """A whole game in compiled code, for policies so quick that Python would be the cost."""

    def __init__(self, episodes: Episodes, actor: Actor) -> None:
        self.episodes = episodes
        self.actor = actor

    def play(self, moves: int) -> None:
        episodes = self.episodes
        for _ in range(moves):
            if episodes.status[0] != RUNNING:
                return
            episodes.step(0, self.actor.act(episodes.states.get(0)))


class Player:
    """A policy in an env. A game's result depends on its seed alone."""

    def __init__(
        self, label: str, policy: Policy, env: gym.Env[Any, Any], max_moves: int | None = None
    ) -> None:
        self.label = label
        self.policy = policy
        self.env = env
        self.max_moves = max_moves or NO_LIMIT
        self._view = policy.game if isinstance(policy.game, WrappedView) else None
        #: The rules, of which the policy may know only what wrappers show.
        self.game = self._view.rules if self._view else policy.game
        self._episodes = inner.episodes if isinstance(inner := env.unwrapped, GameEnv) else None
        self._playout = None
        if isinstance(env, GameEnv) and policy.actor:
            playout = _Playout(env.episodes, policy.actor)
            self._playout = playout if is_compiled(playout) else None
        self._is_compiled = (
            policy.compiled and isinstance(env, GameEnv) and is_compiled(env.episodes)
        )
        self._patience = faults.Patience(bool(max_moves or step_limit(env)))
        self._forfeit_score: float | None = None
        self._is_warm = False
        self._moves = self._illegal_moves = 0
        self._actions: list[int] = []
        self._recorder: Recorder | None = None
        #: Whether `play` leaves a `trail`.
        self.keeps_trail = False

    def warm_up(self) -> None:
        """Compile, so that no game's time includes it."""
        if self._is_warm:
            return
        self._is_warm = True
        # A game will meet the same error, and report it in full.
        with suppress(*faults.GAME_ERRORS), self._seeded(0):
            self.env.reset(seed=0)
            state = live_state(self.env, self.policy.game)
            if self._playout:
                self._playout.play(0)
            elif self.policy.game.to_move(state) != TERMINAL:
                self.policy.warm_up(state)
                self.env.step(self.policy.game.legal_actions(state)[0])

    def play(self, seed: int) -> GameRecord | Failure:
        self.warm_up()
        had_torch = "torch" in sys.modules
        with self._seeded(seed):
            outcome = self._attempt(seed)
        # A game that loaded torch itself found it unseeded.
        return outcome if had_torch or "torch" not in sys.modules else self.play(seed)

    def _seeded(self, seed: int) -> AbstractContextManager[None]:
        """Machine code draws from no global generator, so its threads need not take turns."""
        return nullcontext() if self._is_compiled else global_generators_seeded(seed)

    def _attempt(self, seed: int) -> GameRecord | Failure:
        self._moves, self._illegal_moves, self._actions, self._recorder = 0, 0, [], None
        self._patience.begin(self.label, seed)
        try:
            self.env.reset(seed=seed)
            self.policy.seed(seed)
            if self.game.to_move(self._state()) == TERMINAL:
                return self._record(seed, game_score(self.env, 0.0), 0.0, False)
            if self._playout:
                return self._play_compiled(self._playout, seed)
            return self._play_stepwise(seed)
        except faults.GAME_ERRORS as error:
            message, trace, position = faults.describe(error), traceback.format_exc(), "unknown"
            with suppress(Exception):  # It may be the reset that failed.
                position = self.game.render_text(self._state())
            return Failure(self.label, seed, self._moves, position, message, trace)

    def trail(self) -> Any:
        """What `replay` needs to show the game just played, as JSON."""
        if self._recorder:
            return vars(self._recorder.replay)
        if self._actions:
            packed = zlib.compress(np.array(self._actions, "<u2").tobytes())
            return base64.b64encode(packed).decode()
        return None  # A compiled playout depends on the seed alone, and is quick to repeat.

    def replay(self, game: GameRecord, trail: Any) -> Replay | None:
        """A game that this player finished, or None if it cannot be shown as it was played."""
        try:
            if isinstance(trail, dict):
                return Replay(**trail)
            with self._seeded(game.seed):
                replay = self._repeat(game, trail)
        except faults.GAME_ERRORS:  # A user's render_text or a damaged trail costs only this.
            return None
        is_whole = replay.moves == game.moves
        if is_whole and not np.isclose(replay.scores[-1], game.score):
            return None
        replay.moves, replay.finished = game.moves, is_whole and not game.truncated
        return replay

    def _repeat(self, game: GameRecord, trail: str | None) -> Replay:
        env, policy, end = self.env, self.policy, min(game.moves, MAX_TRAIL_MOVES)
        env.reset(seed=game.seed)
        score = game_score(env, 0.0)
        policy.seed(game.seed)
        recorder = Recorder(self.game, self.label, game.seed)
        shown = _REPLAY_CHARACTERS // max(16, len(recorder.scene.frame(self._state())))
        first = recorder.replay.first_move = recorder.replay.moves = max(0, end - shown)
        actions: list[int] = []
        if self._playout:
            for done in range(0, first, _MOVES_IN_A_CALL):
                self._playout.play(min(_MOVES_IN_A_CALL, first - done))
            score = self._playout.episodes.progress[0]["score"]
        elif end:
            actions = np.frombuffer(zlib.decompress(base64.b64decode(trail or "")), "<u2").tolist()
        for move in range(first if self._playout else 0, end):
            state = self._state()
            action = policy.act(state) if self._playout else actions[move]
            if move >= first:
                recorder.show(state, score)
                recorder.choose(self._games_own(action))
            score = take_step(env, action, score)[0]
        recorder.show(self._state(), score)
        return recorder.replay

    def _state(self) -> Any:
        return live_state(self.env, self.game)

    def _games_own(self, action: int) -> int:
        order = self._view.effects.order if self._view else None
        return order[action] if order else action

    def _play_compiled(self, playout: _Playout, seed: int) -> GameRecord:
        episodes, started = playout.episodes, time.perf_counter()
        while episodes.status[0] == RUNNING and self._moves < self.max_moves:
            playout.play(min(_MOVES_IN_A_CALL, self.max_moves - self._moves))
            self._moves = int(episodes.progress[0]["steps"])
            self._patience.check(self._moves)
        seconds, score = time.perf_counter() - started, episodes.progress[0]["score"]
        return self._record(seed, score, seconds, not episodes.status[0] & TERMINATED)

    def _play_stepwise(self, seed: int) -> GameRecord:
        env, policy, total, seconds = self.env, self.policy, 0.0, 0.0
        effects = self._view.effects if self._view else None
        can_be_shown = not (effects and effects.changes_actions and not effects.order)
        keeps_trail = self.keeps_trail and can_be_shown
        # The agent's actions do not fix a game in which an opponent may be on a clock.
        if keeps_trail and self.game.players == 2:
            self._recorder = Recorder(self.game, self.label, seed)
        recorder, kept = self._recorder, MAX_TRAIL_MOVES * keeps_trail
        terminated = truncated = False
        while not (terminated or truncated or self._moves >= self.max_moves):
            state = live_state(env, policy.game)
            started = time.perf_counter()
            action = policy.act(state)
            seconds += time.perf_counter() - started
            if recorder:
                recorder.show(self._state(), total)
                recorder.choose(self._games_own(action))
            elif self._moves < kept:
                self._actions.append(action)
            if self._episodes is None and 0 <= action < self.game.num_actions:
                self._illegal_moves += not self.game.is_legal(state, action)
            _, reward, terminated, truncated, _ = env.step(action)
            faults.check_finite(float(reward), "reward", seed)
            total = game_score(env, total + float(reward)) if recorder else total + float(reward)
            self._moves += 1
            self._patience.check(self._moves)
        if recorder:
            recorder.show(self._state(), total)
            recorder.replay.finished = terminated
        return self._record(seed, game_score(env, total), seconds, not terminated)

    def _record(self, seed: int, score: float, seconds: float, truncated: bool) -> GameRecord:
        faults.check_finite(score, "score", seed)
        game, illegal, forfeited = self.game, self._illegal_moves, False
        if self._episodes is not None:
            progress = self._episodes.progress[0]
            illegal = int(progress["steps"] - progress["moves"])
            forfeited = game.players == 2 and bool(progress["illegal_run"])
        if forfeited:
            self._forfeit_score = self._forfeit_score or faults.forfeit_score(game)
            score = min(score, self._forfeit_score)
        name = game.statistic_name
        statistics: dict[str, float] = {name: game.statistic(self._state())} if name else {}
        score = int(score) if float(score).is_integer() else float(score)
        return GameRecord(
            self.label, seed, score, self._moves, seconds, truncated, statistics, illegal, forfeited
        )


def game_score(env: gym.Env[Any, Any], rewards: float) -> float:
    """Our games keep their own score, whatever the rewards. A plain env has only their sum."""
    inner = env.unwrapped
    return float(inner.episodes.progress[0]["score"]) if isinstance(inner, GameEnv) else rewards


def take_step(env: gym.Env[Any, Any], action: int, score: float) -> tuple[float, bool, bool]:
    """Step, and return the game's score so far, `terminated` and `truncated`."""
    _, reward, terminated, truncated, _ = env.step(action)
    return game_score(env, score + float(reward)), terminated, truncated


def make_seeded(label: str, spec: Any, env: Any, defaults: Mapping[str, Any]) -> Policy:
    """`make_policy` with the same draws from the global generators in every process."""
    try:
        with global_generators_seeded(0):
            return make_policy(spec, env, defaults=defaults)
    except SystemExit as error:
        raise PlygroundError(f"Making {label!r} called sys.exit({error.code!r}).") from error


class GamesJob:
    """For `Workers`: a task is a policy's label and a seed."""

    def __init__(
        self,
        env: EnvRecipe,
        policies: Mapping[str, Any],
        max_moves: int | None = None,
        seconds_per_move: float | None = None,
    ) -> None:
        self.env = env
        self.policies = dict(policies)
        self.max_moves = max_moves
        self.defaults = {"seconds": seconds_per_move} if seconds_per_move else {}
        self._players: dict[str, Player] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_players": {}}

    def player(self, label: str) -> Player:
        if label not in self._players:
            with global_generators_seeded(0):  # An env may draw its map as it is made.
                env = self.env.make()
            policy = make_seeded(label, self.policies[label], env, self.defaults)
            self._players[label] = Player(label, policy, env, self.max_moves)
        return self._players[label]

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label).policy for label in self.policies}
        view = wrapped_view(self.player(next(iter(policies))).env)
        return [
            *(notes.budget_notes(self.policies, policies) if self.defaults else []),
            *notes.hidden_state_notes(policies),
            *(notes.wrapper_notes(view, policies) if view else []),
        ]

    def run(self, task: tuple[str, int]) -> GameRecord | Failure:
        label, seed = task
        return self.player(label).play(seed)


class TrailedJob:
    """A GamesJob whose results come with their trails, if `keep` is set."""

    def __init__(self, job: GamesJob, keep: bool) -> None:
        self.job = job
        self.keep = keep

    def run(self, task: tuple[str, int]) -> tuple[GameRecord | Failure, Any]:
        player = self.job.player(task[0])
        player.keeps_trail = self.keep
        return self.job.run(task), player.trail()
