"""Ruling on each move of a game between two policies."""

import time
from dataclasses import dataclass
from typing import Any

from plyground.core.streams import derive_seed
from plyground.evaluate import faults
from plyground.policies.actions import BadAction, checked_action
from plyground.policies.policy import Policy
from plyground.runs import crashes
from plyground.runs.records import matches
from plyground.runs.records.matches import Fixture, Match, MatchInPlay, RefereedMatch
from plyground.util.collector import collector_paused


@dataclass(frozen=True)
class MatchRules:
    seconds_per_move: float | None
    #: The part of that time which planners are told to leave unused.
    margin: float | None
    opening_moves: int
    max_moves: int | None


class Referee:
    def __init__(
        self, fixture: Fixture, match: MatchInPlay, rules: MatchRules, patience: faults.Patience
    ) -> None:
        self.fixture, self.match, self._rules, self._patience = fixture, match, rules, patience
        #: How many matches share its time.
        self.company = 1
        #: How it ended, once it has.
        self.ending = self._detail = ""
        self._times: tuple[list[float], list[float]] = [], []
        self._began = time.perf_counter()

    @property
    def mover(self) -> str | None:
        """The label of the policy that is to move, if the match goes on."""
        return None if self.ending else self.fixture[:2][self.match.mover]

    def word(self, seat: int) -> int:
        """What the policy in this seat is reseeded with."""
        return derive_seed(self.fixture[2], f"seat {seat}")

    def ask(self, policy: Policy) -> None:
        """Time this policy's move, and rule on it."""
        self.rule_on(*crashes.as_turn(str(self.mover), _timed_move, policy, self.match.state))

    def rule_on(self, action: int | BadAction, seconds: float) -> None:
        match, rules, seed = self.match, self._rules, self.fixture[2]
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
            self._patience.check(players, seed, len(match.actions), elapsed / self.company)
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
    # A full collection can take a tenth of a second, which would be no player's fault.
    with collector_paused():
        started = time.perf_counter()
        try:
            action, seconds = policy.act(state), time.perf_counter() - started
            return checked_action(policy.game, action, "The policy"), seconds
        except BadAction as error:
            return error, time.perf_counter() - started
