"""Playing one seeded game with one policy."""

import random
import time
import traceback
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
from plyground.envs.unwrap import live_state
from plyground.evaluate.portable import EnvRecipe
from plyground.jit import Compiled, is_compiled
from plyground.planners.policy import Policy
from plyground.planners.registry import make_policy

_MOVES_IN_A_CALL = 10_000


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
        self._moves = 0
        try:
            _, info = self.env.reset(seed=seed)
            self.policy.seed(seed)
            if self.policy.game.to_move(live_state(self.env, self.policy.game)) == TERMINAL:
                return self._record(seed, info.get("score", 0.0), 0.0, False)
            if self._playout:
                return self._play_compiled(self._playout, seed)
            with _global_generators_seeded(seed):
                return self._play_stepwise(seed)
        except Exception as error:  # One game's failure must not cost the others.
            position = self.policy.game.render_text(live_state(self.env, self.policy.game))
            message = f"{type(error).__name__}: {error}"
            return Failure(self.label, seed, self._moves, position, message, traceback.format_exc())

    def _play_compiled(self, playout: _Playout, seed: int) -> GameRecord:
        episodes, started = playout.episodes, time.perf_counter()
        while episodes.status[0] == RUNNING and self._moves < self.max_moves:
            playout.play(min(_MOVES_IN_A_CALL, self.max_moves - self._moves))
            self._moves = int(episodes.progress[0]["steps"])
        seconds, score = time.perf_counter() - started, episodes.progress[0]["score"]
        return self._record(seed, score, seconds, not episodes.status[0] & TERMINATED)

    def _play_stepwise(self, seed: int) -> GameRecord:
        env, policy, total, seconds = self.env, self.policy, 0.0, 0.0
        is_ours = isinstance(env.unwrapped, GameEnv)
        terminated = truncated = False
        while not (terminated or truncated or self._moves >= self.max_moves):
            state = live_state(env, policy.game)
            started = time.perf_counter()
            action = policy.act(state)
            seconds += time.perf_counter() - started
            _, reward, terminated, truncated, info = env.step(action)
            total = info["score"] if is_ours else total + float(reward)
            self._moves += 1
        return self._record(seed, total, seconds, not terminated)

    def _record(self, seed: int, score: float, seconds: float, truncated: bool) -> GameRecord:
        game = self.policy.game
        name, state = game.statistic_name, live_state(self.env, game)
        statistics = {name: game.statistic(state)} if name else {}
        score = int(score) if float(score).is_integer() else float(score)
        return GameRecord(self.label, seed, score, self._moves, seconds, truncated, {**statistics})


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

    def run(self, task: tuple[str, int]) -> GameRecord | Failure:
        label, seed = task
        return self.player(label).play(seed)


@contextmanager
def _global_generators_seeded(seed: int) -> Iterator[None]:
    """Make a user's `random` and `np.random` calls repeatable, and then put both back."""
    saved, saved_numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(random.getrandbits(32))  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(saved)
        np.random.set_state(saved_numpy)  # noqa: NPY002
