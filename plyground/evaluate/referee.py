"""The job of `tournament`: seeded games between two policies, under a referee."""

import gc
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.streams import derive_seed
from plyground.envs.unwrap import find_game, wrapped_view
from plyground.evaluate import faults, notes
from plyground.evaluate.player import make_seeded
from plyground.policies.actions import BadAction, checked_action
from plyground.policies.policy import Policy
from plyground.runs import crashes
from plyground.runs.job import Job
from plyground.runs.portable import EnvRecipe
from plyground.runs.records import matches
from plyground.runs.records.failures import Failure
from plyground.runs.records.matches import Fixture, Match, MatchInPlay, RefereedMatch
from plyground.util.errors import PlygroundError
from plyground.util.generators import global_generators_seeded

_OPENING_DRAWS = 1_000


@dataclass(frozen=True)
class MatchRules:
    seconds_per_move: float | None
    #: The part of that time which planners are told to leave unused.
    margin: float | None
    opening_moves: int
    max_moves: int | None


class MatchesJob(Job):
    """A task is a fixture."""

    entry_type = RefereedMatch

    def __init__(
        self, env: EnvRecipe, policies: Mapping[str, Any], rules: MatchRules, first_seed: int = 0
    ) -> None:
        super().__init__()
        self.env = env
        self.policies = dict(policies)
        self.rules = rules
        self.first_seed = first_seed
        self.patience = faults.Patience(bool(rules.max_moves))

    @property
    def game(self) -> AnyGame:
        if None not in self.made:
            if view := wrapped_view(env := self.env.make()):
                raise PlygroundError(
                    f"A tournament plays by the rules alone, without {view.effects.names[0]}. Pass "
                    "the env without it, and give an agent its own view with plyground.adapt."
                )
            self.made[None] = find_game(env)
        game: AnyGame = self.made[None]
        return game

    def player(self, label: str) -> Policy:
        if label not in self.made:
            limit, margin = self.rules.seconds_per_move, self.rules.margin or 0.0
            defaults = {"seconds": limit - margin} if limit else {}
            self.made[label] = make_seeded(label, self.policies[label], self.game, defaults)
        policy: Policy = self.made[label]
        return policy

    def notes(self) -> list[str]:
        """What a reader of the results must know about how they were played."""
        policies = {label: self.player(label) for label in self.policies}
        return notes.budget_notes(self.policies, policies) if self.rules.seconds_per_move else []

    def opening(self, seed: int) -> MatchInPlay:
        """The game after random moves that do not end it."""
        game, moves = self.game, self.rules.opening_moves
        draws = random.Random(derive_seed(seed, "opening"))
        for _ in range(_OPENING_DRAWS):
            match = MatchInPlay(game, seed)
            while match.mover >= 0 and len(match.actions) < moves:
                match.play(int(game.random_action(match.state, draws.random())))
            if match.mover >= 0:
                return match
        raise PlygroundError(
            f"Random games of {game.env_id} end within {moves} moves. Lower opening_moves."
        )

    def warm_up(self, label: str) -> None:
        if (label, "warm") not in self.made:
            self.made[label, "warm"] = state = self.opening(self.first_seed).state
            # A game will meet the same error, and report it in full.
            with suppress(*faults.GAME_ERRORS), global_generators_seeded(0):
                crashes.as_turn(label, self.player(label).warm_up, state)

    def play(self, task: Fixture) -> RefereedMatch | Failure:
        labels, seed, seat = task[:2], task[2], 0
        for label in labels:
            self.warm_up(label)
        referee, policies = Referee(self, task), [self.player(label) for label in labels]
        # Machine code draws from no global generator, so its threads need not take turns.
        is_compiled = all(policy.compiled for policy in policies)
        with nullcontext() if is_compiled else global_generators_seeded(seed):
            try:
                for seat, policy in enumerate(policies):
                    policy.reseed(referee.word(seat))
                while not referee.ending:
                    seat = referee.match.mover
                    referee.ask(policies[seat])
            except faults.GAME_ERRORS as error:
                position, moves = self.game.render_text(referee.match.state), referee.match.actions
                return faults.failure(labels[seat], seed, len(moves), position, error)
        return referee.verdict()


class Referee:
    """Rules on each move of one match."""

    def __init__(self, job: MatchesJob, fixture: Fixture) -> None:
        self.job, self.fixture = job, fixture
        self.match = job.opening(fixture[2])
        #: How it ended, once it has.
        self.ending = self._detail = ""
        self._times: tuple[list[float], list[float]] = [], []
        self._began = time.perf_counter()

    def word(self, seat: int) -> int:
        """What the policy in this seat is reseeded with."""
        return derive_seed(self.fixture[2], f"seat {seat}")

    def ask(self, policy: Policy) -> None:
        """Time this policy's move, and rule on it."""
        label = self.fixture[:2][self.match.mover]
        self.rule_on(*crashes.as_turn(label, _timed_move, policy, self.match.state))

    def rule_on(self, action: int | BadAction, seconds: float) -> None:
        match, rules, seed = self.match, self.job.rules, self.fixture[2]
        self._times[match.mover].append(seconds)
        if isinstance(action, BadAction):
            self.ending, self._detail = matches.ILLEGAL, str(action)
        elif not match.allows(action):
            self.ending, self._detail = matches.ILLEGAL, f"chose {action}"
        elif rules.seconds_per_move and seconds > rules.seconds_per_move:
            self.ending, self._detail = matches.TIMEOUT, f"took {1e3 * seconds:,.1f} ms"
        else:
            match.play(action)
            faults.check_finite(match.score, "score", seed)
            players, elapsed = " against ".join(self.fixture[:2]), time.perf_counter() - self._began
            self.job.patience.check(players, seed, len(match.actions), elapsed)
            if match.mover < 0:
                self.ending = matches.FINISHED
            elif sum(map(len, self._times)) == rules.max_moves:
                self.ending = matches.MAX_MOVES

    def verdict(self) -> RefereedMatch:
        match, (zero, one) = self.match, self._times
        if self._detail:
            result = float(match.mover)
        else:
            is_draw = self.ending == matches.MAX_MOVES or not match.score
            result = 0.5 if is_draw else float(match.score > 0)
        row = Match(*self.fixture, result, self.ending, match.actions, (sum(zero), sum(one)))
        slowest = max(zero, default=0.0), max(one, default=0.0)
        return RefereedMatch(row, (len(zero), len(one)), slowest, self._detail)


def _timed_move(policy: Policy, state: Any) -> tuple[int | BadAction, float]:
    with _collector_paused():
        started = time.perf_counter()
        try:
            action, seconds = policy.act(state), time.perf_counter() - started
            return checked_action(policy.game, action, "The policy"), seconds
        except BadAction as error:
            return error, time.perf_counter() - started


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A full collection can take a tenth of a second, which would be no player's fault."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
