"""Playing one seeded game with one policy."""

import base64
import random
import time
import traceback
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from plyground.envs.actor import Actor
from plyground.envs.env import GameEnv
from plyground.envs.episodes import NO_LIMIT, RUNNING, TERMINATED, Episodes
from plyground.envs.game import TERMINAL
from plyground.envs.plain import PlainGame
from plyground.envs.unwrap import live_state
from plyground.evaluate.portable import EnvRecipe
from plyground.evaluate.replays import Recorder, Replay
from plyground.jit import Compiled, is_compiled
from plyground.planners.external import FunctionPolicy, PredictorPolicy
from plyground.planners.policy import Policy
from plyground.planners.registry import make_policy
from plyground.planners.simple import ActorPolicy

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
    """A game in which the policy raised an exception."""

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
            episodes.step(0, self.actor.choose(episodes.states.get(0)))


class Player:
    """A policy in an env. A game's result depends on its seed alone."""

    def __init__(
        self, label: str, policy: Policy, env: gym.Env[Any, Any], max_moves: int | None = None
    ) -> None:
        self.label = label
        self.policy = policy
        self.env = env
        self.max_moves = max_moves or NO_LIMIT
        self._playout = None
        if isinstance(env, GameEnv) and policy.actor:
            playout = _Playout(env.episodes, policy.actor)
            self._playout = playout if is_compiled(playout) else None
        self._is_warm = False
        self._moves = 0
        self._actions: list[int] = []
        self._recorder: Recorder | None = None
        #: Whether `play` leaves a `trail`.
        self.keeps_trail = False

    def warm_up(self) -> None:
        """Compile, so that no game's time includes it."""
        if self._is_warm:
            return
        self._is_warm = True
        with suppress(Exception):  # A game will meet the same error, and report it in full.
            self.env.reset(seed=0)
            state = live_state(self.env, self.policy.game)
            if self._playout:
                self._playout.play(0)
            elif self.policy.game.to_move(state) != TERMINAL:
                self.policy.warm_up(state)
                self.env.step(self.policy.game.legal_actions(state)[0])

    def play(self, seed: int) -> GameRecord | Failure:
        self.warm_up()
        self._moves, self._actions, self._recorder = 0, [], None
        try:
            _, info = self.env.reset(seed=seed)
            self.policy.seed(seed)
            if self.policy.game.to_move(live_state(self.env, self.policy.game)) == TERMINAL:
                return self._record(seed, info.get("score", 0.0), 0.0, False)
            if self._playout:
                return self._play_compiled(self._playout, seed)
            with global_generators_seeded(seed):
                return self._play_stepwise(seed)
        except Exception as error:  # One game's failure must not cost the others.
            position = self.policy.game.render_text(live_state(self.env, self.policy.game))
            message = f"{type(error).__name__}: {error}"
            return Failure(self.label, seed, self._moves, position, message, traceback.format_exc())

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
            replay = self._repeat(game, trail)
        except Exception:  # A user's render_text, or a damaged trail, must not cost the results.
            return None
        is_whole = replay.moves == game.moves
        if is_whole and not np.isclose(replay.scores[-1], game.score):
            return None
        replay.moves, replay.finished = game.moves, is_whole and not game.truncated
        return replay

    def _repeat(self, game: GameRecord, trail: str | None) -> Replay:
        env, policy, end = self.env, self.policy, min(game.moves, MAX_TRAIL_MOVES)
        score = env.reset(seed=game.seed)[1].get("score", 0.0)
        policy.seed(game.seed)
        recorder = Recorder(policy.game, self.label, game.seed)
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
                recorder.choose(action)
            score = take_step(env, action, score)[0]
        recorder.show(self._state(), score)
        return recorder.replay

    def _state(self) -> Any:
        return live_state(self.env, self.policy.game)

    def _play_compiled(self, playout: _Playout, seed: int) -> GameRecord:
        episodes, started = playout.episodes, time.perf_counter()
        while episodes.status[0] == RUNNING and self._moves < self.max_moves:
            playout.play(min(_MOVES_IN_A_CALL, self.max_moves - self._moves))
            self._moves = int(episodes.progress[0]["steps"])
        seconds, score = time.perf_counter() - started, episodes.progress[0]["score"]
        return self._record(seed, score, seconds, not episodes.status[0] & TERMINATED)

    def _play_stepwise(self, seed: int) -> GameRecord:
        env, policy, total, seconds = self.env, self.policy, 0.0, 0.0
        # The agent's actions do not fix a game in which an opponent may be on a clock.
        if self.keeps_trail and policy.game.players == 2:
            self._recorder = Recorder(policy.game, self.label, seed)
        recorder, kept = self._recorder, MAX_TRAIL_MOVES * self.keeps_trail
        terminated = truncated = False
        while not (terminated or truncated or self._moves >= self.max_moves):
            state = live_state(env, policy.game)
            started = time.perf_counter()
            action = policy.act(state)
            seconds += time.perf_counter() - started
            if recorder:
                recorder.show(state, total)
                recorder.choose(action)
            elif self._moves < kept:
                self._actions.append(action)
            total, terminated, truncated = take_step(env, action, total)
            self._moves += 1
        if recorder:
            recorder.show(self._state(), total)
            recorder.replay.finished = terminated
        return self._record(seed, total, seconds, not terminated)

    def _record(self, seed: int, score: float, seconds: float, truncated: bool) -> GameRecord:
        game = self.policy.game
        name, state = game.statistic_name, live_state(self.env, game)
        statistics = {name: game.statistic(state)} if name else {}
        score = int(score) if float(score).is_integer() else float(score)
        return GameRecord(self.label, seed, score, self._moves, seconds, truncated, {**statistics})


def take_step(env: gym.Env[Any, Any], action: int, score: float) -> tuple[float, bool, bool]:
    """Step, and return the game's score so far, `terminated` and `truncated`."""
    _, reward, terminated, truncated, info = env.step(action)
    is_ours = isinstance(env.unwrapped, GameEnv)
    return info["score"] if is_ours else score + float(reward), terminated, truncated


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
            env = self.env.make()
            policy = make_policy(self.policies[label], env, defaults=self.defaults)
            self._players[label] = Player(label, policy, env, self.max_moves)
        return self._players[label]

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        return [
            f"{label} looks ahead in copies of the env, so it sees any hidden state, such as "
            "face-down cards, that the observation leaves out."
            for label in self.policies
            if isinstance((policy := self.player(label).policy).game, PlainGame)
            and not isinstance(policy, ActorPolicy | FunctionPolicy | PredictorPolicy)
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


@contextmanager
def global_generators_seeded(seed: int) -> Iterator[None]:
    """Make a user's `random` and `np.random` calls repeatable, and then put both back."""
    saved, saved_numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(random.getrandbits(32))  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(saved)
        np.random.set_state(saved_numpy)  # noqa: NPY002
