"""Ruling on each move of a game between two policies."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plyground.core.play import Playthrough
from plyground.core.streams import derive_seed
from plyground.evaluate import faults
from plyground.evaluate.loop import GameInPlay, Seat
from plyground.evaluate.notices import LongGameNotice
from plyground.policies.actions import BadAction, checked_action
from plyground.policies.policy import Policy
from plyground.runs import crashes
from plyground.runs.records import matches
from plyground.runs.records.failures import Failure
from plyground.runs.records.matches import Fixture, Match, RefereedMatch
from plyground.util.collector import collector_paused


@dataclass(frozen=True)
class MatchRules:
    seconds_per_move: float | None
    #: The part of that time which planners are told to leave unused.
    margin: float | None
    opening_moves: int
    max_moves: int | None


class RefereedGame(GameInPlay):
    """`match` has been played as far as the end of its opening."""

    def __init__(
        self,
        fixture: Fixture,
        policies: Sequence[Policy],
        match: Playthrough,
        rules: MatchRules,
        long_games: LongGameNotice,
    ) -> None:
        words = (derive_seed(fixture[2], f"seat {seat}") for seat in range(len(policies)))
        super().__init__(fixture, list(map(Seat, fixture[:2], policies, words)))
        self._match, self._rules, self._long_games = match, rules, long_games
        self.seat = self.seats[match.mover]
        self._ending = self._detail = ""
        self._began = time.perf_counter()

    def shown(self) -> Any:
        return self._match.state

    def ask(self, seat: Seat) -> None:
        action, seconds = crashes.as_turn(seat.label, _timed_move, seat.policy, self.shown())
        seat.charge(seconds, seconds)
        limit = self._rules.seconds_per_move
        if isinstance(action, BadAction):
            self._end(matches.ILLEGAL, str(action))
        elif limit and seconds > limit and self._match.allows(action):
            self._end(matches.TIMEOUT, f"took {1e3 * seconds:,.1f} ms")
        else:
            self.play(action)

    def play(self, action: Any) -> None:
        match, seed = self._match, self.task[2]
        if not match.allows(action):
            return self._end(matches.ILLEGAL, f"chose {action}")
        match.play(action)
        faults.check_finite(match.score(0), "score", seed)
        players, elapsed = " against ".join(self.task[:2]), time.perf_counter() - self._began
        self._long_games.check(players, seed, len(match.actions), elapsed / self.company)
        if match.mover < 0:
            self._end(matches.FINISHED)
        elif sum(seat.moves for seat in self.seats) == self._rules.max_moves:
            self._end(matches.MAX_MOVES)
        else:
            self.seat = self.seats[match.mover]

    def outcome(self) -> RefereedMatch:
        match, (zero, one) = self._match, self.seats
        if self._detail:
            result = float(match.mover)
        else:
            is_draw = self._ending == matches.MAX_MOVES or not match.score(0)
            result = 0.5 if is_draw else float(match.score(0) > 0)
        first, second, seed = self.task
        seconds = zero.seconds, one.seconds
        return RefereedMatch(
            Match(first, second, seed, result, self._ending, match.actions, seconds),
            (zero.moves, one.moves),
            (zero.slowest, one.slowest),
            self._detail,
            (zero.is_batched, one.is_batched),
            (zero.seconds_alone, one.seconds_alone),
        )

    def failure(self, error: BaseException) -> Failure:
        match, label = self._match, (self.seat or self.seats[0]).label
        position = match.game.render_text(match.state)
        return faults.failure(label, self.task[2], len(match.actions), position, error)

    def _end(self, ending: str, detail: str = "") -> None:
        self._ending, self._detail, self.seat = ending, detail, None


def _timed_move(policy: Policy, state: Any) -> tuple[int | BadAction, float]:
    # A full collection can take a tenth of a second, which would be no player's fault.
    with collector_paused():
        started = time.perf_counter()
        try:
            action, seconds = policy.act(state), time.perf_counter() - started
            return checked_action(policy.game, action, "The policy"), seconds
        except BadAction as error:
            return error, time.perf_counter() - started
