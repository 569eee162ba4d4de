"""One policy playing seeded games of an env, one at a time."""

import copy
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from plyground.core.actor import Actor
from plyground.core.episodes import NO_LIMIT, RUNNING, TERMINATED, Episodes
from plyground.core.game import TERMINAL, Array
from plyground.core.states import states_of
from plyground.core.stretches import stretches_of
from plyground.envs.env import GameEnv
from plyground.envs.foreign.relabelled import WrappedView
from plyground.envs.unwrap import live_state, step_limit, steps_taken
from plyground.evaluate import faults
from plyground.evaluate.rounds import Round, Watch, choose
from plyground.evaluate.trails import Trail, TrailedGame
from plyground.jit import Compiled, is_compiled
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.registry import make_policy
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.failures import Failure
from plyground.util.errors import PlygroundError
from plyground.util.global_generators import global_generators_seeded

MOVES_IN_A_CALL = 10_000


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
        self,
        label: str,
        policy: Policy,
        env: gym.Env[Any, Any],
        max_moves: int | None = None,
        keeps_trails: bool = False,
    ) -> None:
        self.label = label
        self.policy = policy
        self.env = env
        self.max_moves = max_moves or NO_LIMIT
        view = policy.game if isinstance(policy.game, WrappedView) else None
        #: The rules, of which the policy may know only what wrappers show.
        self.game = view.rules if view else policy.game
        self.stretches = stretches_of(self.game)
        #: The game's own action for each of the policy's.
        self.order = view.effects.order if view else None
        is_hidden = view and view.effects.changes_actions and not self.order
        self.keeps_trails = keeps_trails and not is_hidden
        self.playout = None
        if isinstance(env, GameEnv) and policy.actor:
            playout = _Playout(env.episodes, policy.actor)
            self.playout = playout if is_compiled(playout) else None
        self._is_compiled = (
            policy.compiled and isinstance(env, GameEnv) and is_compiled(env.episodes)
        )
        self._has_step_limit = bool(step_limit(env))
        self.patience = faults.Patience(bool(max_moves) or self._has_step_limit)
        #: Is shown every move, if it is set.
        self.watch: Watch | None = None
        self._forfeit_score: float | None = None
        self._is_warm = False

    def warm_up(self) -> None:
        """Compile, so that no game's time includes it."""
        if self._is_warm:
            return
        self._is_warm = True
        # A game will meet the same error, and report it in full.
        with suppress(*faults.GAME_ERRORS), self.seeded(0):
            self.env.reset(seed=0)
            state = live_state(self.env, self.policy.game)
            if self.playout:
                self.playout.play(0)
            elif self.policy.game.to_move(state) != TERMINAL:
                self.policy.warm_up(state)
                self.env.step(self.policy.game.legal_actions(state)[0])

    def play(
        self, seed: int, begin: Callable[[], "EnvGame"] | None = None
    ) -> TrailedGame | Failure:
        """`begin` makes the game, if it is not a whole one from the start."""
        self.warm_up()
        had_torch = "torch" in sys.modules
        with self.seeded(seed):
            outcome = self._attempt(begin() if begin else EnvGame(self, self.env, seed))
        # A game that loaded torch itself found it unseeded.
        return outcome if had_torch or "torch" not in sys.modules else self.play(seed, begin)

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        """Machine code draws from no global generator, so its threads need not take turns."""
        return nullcontext() if self._is_compiled else global_generators_seeded(seed)

    def _attempt(self, game: "EnvGame") -> TrailedGame | Failure:
        policy = self.policy
        try:
            game.reset()
            policy.seed(game.seed)
            while self.watch and not game.is_over:
                self.move_in([game])
            if self.playout and not game.is_over:
                game.play_out(self.playout)
            while not game.is_over:
                state = live_state(game.env, policy.game)
                started = time.perf_counter()
                action = policy.act(state)
                game.step(state, action, time.perf_counter() - started)
            return game.finish()
        except faults.GAME_ERRORS as error:
            position = "unknown"
            with suppress(Exception):  # It may be the reset that failed.
                position = self.game.render_text(game.state)
            return faults.failure(self.label, game.seed, game.moves, position, error)

    def move_in(self, games: Sequence["EnvGame"], streams: Array | None = None) -> None:
        """Make one move in each game, with one call to the policy."""
        seen = self.policy.game
        states = [live_state(game.env, seen) for game in games]
        positions = replace(Positions.of(seen, states), streams=streams)
        if self._has_step_limit:
            positions.steps = np.array([steps_taken(game.env)[0] for game in games])
        actions, found, seconds = choose(self.policy, positions, bool(self.watch))
        rewards, watched = [], games if self.watch else []
        movers = np.array([self.game.to_move(game.state) for game in watched])
        shown = [copy.deepcopy(game.observation) for game in watched]  # An env may reuse it.
        for game, state, action in zip(games, states, actions.tolist(), strict=True):
            game.company = len(games)
            rewards.append(game.step(state, action, seconds))
        if self.watch and found:
            rows = [(game.seed, game.moves - 1, game.terminated, game.truncated) for game in games]
            seeds, moves, terminations, truncations = map(np.array, zip(*rows, strict=True))
            after = states_of(seen, [live_state(game.env, seen) for game in games])
            led_to = np.array(rewards), terminations, truncations, after
            shown_after = [copy.deepcopy(game.observation) for game in games]
            self.watch(Round(seeds, moves, positions, found, *led_to, movers, shown, shown_after))

    def settle(
        self, record: GameRecord, state: Any, episodes: Episodes | None, row: int = 0
    ) -> None:
        """Complete a record from the game's last state and, in our envs, its row of `episodes`."""
        faults.check_finite(score := record.score, "score", record.seed)
        if episodes:
            record.illegal_moves = int(episodes.illegal_steps[row])
            record.forfeited = self.game.players == 2 and bool(episodes.illegal_runs[row])
        if episodes and record.forfeited:
            self._forfeit_score = self._forfeit_score or faults.forfeit_score(self.game)
            is_own = episodes.movers[row] == episodes.seats[row]  # In self-play, perhaps not.
            score = min(score, self._forfeit_score) if is_own else max(score, -self._forfeit_score)
        record.score = int(score) if float(score).is_integer() else float(score)
        if name := self.game.statistic_name:
            record.statistics[name] = self.game.statistic(state)
        if self.stretches:
            record.stretch = int(self.stretches.number(state))


class EnvGame:
    """A player's game in progress in a Gymnasium env."""

    def __init__(
        self,
        player: Player,
        env: gym.Env[Any, Any],
        seed: int,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.player, self.env, self.seed = player, env, seed
        self._options: dict[str, Any] = {"options": dict(options)} if options else {}
        self.moves = self._illegal_moves = 0
        self._rewards = self._seconds = 0.0
        self._began = time.perf_counter()
        self.terminated = self.truncated = self.is_over = False
        #: How many games share its time.
        self.company = 1
        self._episodes = inner.episodes if isinstance(inner := env.unwrapped, GameEnv) else None
        self._trail = Trail(player.game, player.label, seed) if player.keeps_trails else None

    @property
    def state(self) -> Any:
        return live_state(self.env, self.player.game)

    def reset(self) -> None:
        self.observation = self.env.reset(seed=self.seed, **self._options)[0]
        self.terminated = self.is_over = self.player.game.to_move(self.state) == TERMINAL

    def step(self, state: Any, action: int, seconds: float) -> float:
        """Take the action that the policy chose for `state` in that time. Returns the reward."""
        player, game = self.player, self.player.game
        if self._trail and self._trail.has_frames:
            own = player.order[action] if player.order else action
            self._trail.add(own, self.state, game_score(self.env, self._rewards))
        elif self._trail:
            self._trail.add(action)
        if self._episodes is None and 0 <= action < game.num_actions:
            self._illegal_moves += not game.is_legal(state, action)
        self.observation, given, terminated, truncated, _ = self.env.step(action)
        faults.check_finite(reward := float(given), "reward", self.seed)
        self._rewards += reward
        self._seconds += seconds
        self.moves += 1
        self.terminated = bool(terminated)
        self.truncated = bool(truncated or self.moves >= player.max_moves)
        self.is_over = self.terminated or self.truncated
        elapsed = (time.perf_counter() - self._began) / self.company
        player.patience.check(player.label, self.seed, self.moves, elapsed)
        return reward

    def play_out(self, playout: _Playout) -> None:
        player, episodes, started = self.player, playout.episodes, time.perf_counter()
        self._trail = None
        while not self.is_over:
            playout.play(min(MOVES_IN_A_CALL, player.max_moves - self.moves))
            self.moves, status = int(episodes.steps[0]), episodes.status[0]
            self._seconds = time.perf_counter() - started
            self.terminated = bool(status & TERMINATED)
            self.is_over = status != RUNNING or self.moves >= player.max_moves
            player.patience.check(player.label, self.seed, self.moves, self._seconds)

    def finish(self, side_by_side: bool = False) -> TrailedGame:
        state, score = self.state, game_score(self.env, self._rewards)
        record = GameRecord(self.player.label, self.seed, score, self.moves, self._seconds)
        record.truncated, record.illegal_moves = not self.terminated, self._illegal_moves
        record.side_by_side = side_by_side
        self.player.settle(record, state, self._episodes)
        return TrailedGame(
            record, self._trail and self._trail.finish(state, score, self.terminated)
        )


def game_score(env: gym.Env[Any, Any], rewards: float) -> float:
    """Our games keep their own score, whatever the rewards. A plain env has only their sum."""
    inner = env.unwrapped
    return float(inner.episodes.scores[0]) if isinstance(inner, GameEnv) else rewards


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
