"""One policy in an env, and what its finished games come to."""

import math
import random
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import Any

import gymnasium as gym

from plyground.core.actor import Actor
from plyground.core.episodes import NO_LIMIT, RUNNING, Episodes
from plyground.core.game import TERMINAL, AnyGame
from plyground.core.play import Playthrough
from plyground.core.states import make_states
from plyground.core.stretches import stretches_of
from plyground.envs.env import GameEnv
from plyground.envs.interop.observed import WrappedGame
from plyground.envs.interop.shared_state import SharedState, depends_on_earlier_episodes
from plyground.envs.interop.unwrap import live_state, step_limit, wrapped_game
from plyground.envs.interop.wrappers import forgets_its_episodes, wrappers_memory
from plyground.evaluate import faults
from plyground.evaluate.moves import MovesCallback
from plyground.evaluate.notices import LongGameNotice
from plyground.evaluate.wrapper_checks import WrapperChecks
from plyground.jit import Compiled, is_compiled, python_only
from plyground.policies.goals import goals_pay_over
from plyground.policies.names import is_clairvoyant
from plyground.policies.policy import Policy
from plyground.policies.registry import make_policy
from plyground.runs.portable import EnvRecipe
from plyground.runs.records.comparison import GameRecord
from plyground.runs.records.repeats import has_chance, with_action
from plyground.util.errors import PlygroundError
from plyground.util.global_generators import global_generators_seeded

MOVES_IN_A_CALL = 10_000
_SAMPLED_GAMES, _SAMPLED_MOVES = 200, 1_000

AnyEnv = gym.Env[Any, Any]


class Playout(Compiled):
    """A whole game in compiled code, for policies so quick that Python would be the cost."""

    def __init__(self, episodes: Episodes, actor: Actor) -> None:
        self.episodes = episodes
        self.actor = actor
        #: The state in which the latest move was chosen.
        self.before = make_states(episodes.game, 1)

    @python_only
    def mean_score(self, games: int) -> float:
        """Of this many new games, for one player."""
        total = 0.0
        for _ in range(games):
            self.episodes.restart(0)
            self.play(NO_LIMIT, 0)
            total += float(self.episodes.scores[0])
        return total / games

    def play(self, moves: int, digest: int) -> int:
        """Returns the digest of the game's actions, with those of these moves."""
        episodes = self.episodes
        for _ in range(moves):
            if episodes.status[0] != RUNNING:
                break
            state = episodes.states.get(0)
            self.before.put(0, state)
            action = self.actor.act(state)
            episodes.step(0, action)
            digest = with_action(digest, action)
        return digest


class EnvSupply:
    """Envs in which a game depends on its seed alone.

    One that may remember its episodes, as running statistics do, serves one game.
    """

    def __init__(self, recipe: EnvRecipe, make: Callable[[], AnyEnv]) -> None:
        self._recipe, self.make = recipe, make
        self._spare: list[AnyEnv] = []
        self._as_made: bytes | None = None

    def take(self) -> AnyEnv:
        if self._spare:
            return self._spare.pop()
        self._as_made = wrappers_memory(env := self.make())
        return env

    def give_back(self, env: AnyEnv) -> None:
        if forgets_its_episodes(env) or (self._as_made and wrappers_memory(env) == self._as_made):
            self._spare.append(env)
        elif not self._recipe.is_copied:  # A copy may share an open file with the user's own.
            env.close()


class Player:
    """A policy, with the env that it was made for."""

    def __init__(
        self,
        label: str,
        policy: Policy,
        env: AnyEnv,
        supply: EnvSupply,
        max_moves: int | None = None,
        keeps_trails: bool = False,
    ) -> None:
        self.label, self.policy, self.env, self.supply = label, policy, env, supply
        self.max_moves = max_moves or NO_LIMIT
        self.keeps_trails = keeps_trails
        #: The rules, of which the policy may know only what wrappers show.
        self.game = policy.game.rules if isinstance(policy.game, WrappedGame) else policy.game
        self.stretches = stretches_of(self.game)
        seen = wrapped_game(env)
        self.checks = WrapperChecks(label, policy, seen.effects) if seen else None
        self.shared_state = None if forgets_its_episodes(env) else SharedState(env)
        self.playout = None
        if isinstance(env, GameEnv) and policy.actor:
            playout = Playout(env.episodes, policy.actor)
            self.playout = playout if is_compiled(playout) else None
        self.is_compiled = (
            policy.compiled and isinstance(env, GameEnv) and is_compiled(env.episodes)
        )
        self.has_step_limit = bool(step_limit(env))
        self.long_games = LongGameNotice(bool(max_moves) or self.has_step_limit)
        #: Is shown every move, if it is set.
        self.on_moves: MovesCallback | None = None
        self._has_chance = has_chance(self.game)
        self._is_warm = self._episodes_are_apart = False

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
                self.playout.play(0, 0)
            elif self.policy.game.to_move(state) != TERMINAL:
                self.policy.warm_up(state)
                self.env.step(self.policy.game.legal_actions(state)[0])
        self.check_shared_state()

    def check_shared_state(self) -> None:
        """Refuse an env that carries something from game to game where no new copy escapes it."""
        if not self.shared_state or self._episodes_are_apart:
            return
        if name := self.shared_state.changed():
            if depends_on_earlier_episodes(self.supply.make):
                raise faults.Refused(
                    f"{self.game.env_id} or a wrapper keeps state in {name}, so a game depends "
                    "on those before it, and not on its seed. Keep that state on self."
                )
            self._episodes_are_apart = True

    def env_for_a_game(self) -> AnyEnv:
        """`env`, which the policy may read, with nothing left in it of an earlier game."""
        if self.shared_state and isinstance(self.env, gym.Wrapper):
            new: Any = self.supply.take()
            self.env.env, new.env = new.env, self.env.env
            self.supply.give_back(new)
        return self.env

    def seeded(self, seed: int) -> AbstractContextManager[None]:
        return nullcontext() if self.is_compiled else global_generators_seeded(seed)

    def settle(
        self, record: GameRecord, before: Any, state: Any, episodes: Episodes | None, row: int = 0
    ) -> None:
        """Complete a record from the last two states and, in our envs, its row of `episodes`."""
        faults.check_finite(score := record.score, "score", record.seed)
        if episodes:
            record.illegal_moves = int(episodes.illegal_steps[row])
            record.forfeited = self.game.players > 1 and bool(episodes.illegal_runs[row])
            record.seat = int(episodes.seats[row])
            if self._has_chance:  # Each seed's game is a sample of its own.
                record.digest = record.seed
            else:
                shown = self.game.observation(state).tobytes()
                record.digest = zlib.crc32(shown, record.digest or 0)
        if episodes and record.forfeited:
            worst = self._forfeit_score
            is_own = episodes.movers[row] == episodes.seats[row]  # In self-play, perhaps not.
            if is_own:
                score = min(score, worst)
            elif not self.game.points_per_player:
                score = max(score, -worst)
        record.score = int(score) if float(score).is_integer() else float(score)
        if name := self.game.statistic_name:
            record.statistics[name] = self.game.statistic(state)
        if episodes and (stretches := self.stretches):
            record.stretch, record.died = int(stretches.number(state)), False
            if run := episodes.illegal_runs[row]:  # Stalling is a way to die, but a limit is not.
                record.died = not record.truncated or bool(run >= episodes.max_illegal_moves)
                return
            is_over = self.game.to_move(state) == TERMINAL
            last_points = episodes.later_points[row] or episodes.move_points[row]
            is_won = self.game.is_goal(state) or (is_over and last_points > self._goals_pay_over)
            last_tried = int(stretches.number(before)) if record.moves else record.stretch
            if is_won and record.moves:
                record.stretch = max(record.stretch, last_tried + 1)
            record.died = is_over and not is_won and last_tried == record.stretch

    @cached_property
    def _goals_pay_over(self) -> float:
        return goals_pay_over(self.game)

    @cached_property
    def _forfeit_score(self) -> float:
        return forfeit_score(self.game)


def forfeit_score(game: AnyGame) -> float:
    """The worst score of a player among others: by `value_bound`, or else in random games."""
    if math.isfinite(game.value_bound) and not game.points_per_player:
        return -game.value_bound
    draw, scores = random.Random(0).random, list[float]()
    for _ in range(_SAMPLED_GAMES):
        (played := Playthrough(game, draw)).play_at_random(draw, _SAMPLED_MOVES)
        scores += map(played.score, range(game.players))
    # Players with points of their own may all gain in every random game, and yet could gain none.
    return min(0.0, *scores) if game.points_per_player else min(scores) or -1.0


def make_seeded(label: str, spec: Any, env: Any, defaults: Mapping[str, Any]) -> Policy:
    """`make_policy` with the same draws from the global generators in every process."""
    try:
        with global_generators_seeded(0):
            policy = make_policy(spec, env, defaults=defaults)
    except SystemExit as error:
        raise PlygroundError(f"Making {label!r} called sys.exit({error.code!r}).") from error
    if policy.clairvoyant and not is_clairvoyant(spec) and "clairvoyant" not in label:
        raise PlygroundError(
            f"{label} is clairvoyant, and its label does not say so. Give its factory a "
            "clairvoyant option, or put the word in its label."
        )
    return policy
