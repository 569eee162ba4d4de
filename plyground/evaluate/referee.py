"""Ruling on each move of a tournament's game."""

import random
import time
from collections.abc import Callable, Sequence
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
from plyground.runs.records.matches import Fixture, Foul, Match, RefereedMatch
from plyground.util.collector import collector_paused


@dataclass(frozen=True)
class MatchRules:
    seconds_per_move: float | None
    #: The part of that time which planners are told to leave unused.
    margin: float | None
    opening_moves: int
    max_moves: int | None


class RefereedGame(GameInPlay):
    """`match` has been played as far as the end of its opening.

    A foul ends a zero-sum game for two. In any other, the rest have their own points to play for,
    so the game goes on with random moves in that seat. `forfeit_score()` is the most that it gets.
    """

    def __init__(
        self,
        fixture: Fixture,
        policies: Sequence[Policy],
        match: Playthrough,
        rules: MatchRules,
        long_games: LongGameNotice,
        forfeit_score: Callable[[], float],
    ) -> None:
        words = (derive_seed(fixture[-1], f"seat {seat}") for seat in range(len(policies)))
        super().__init__(fixture, list(map(Seat, fixture[:-1], policies, words)))
        self._match, self._rules, self._long_games = match, rules, long_games
        self._forfeit_score, self._opening = forfeit_score, len(match.actions)
        self.seat = self.seats[match.mover] if match.mover >= 0 else None
        self._fouls: dict[int, Foul] = {}
        self._is_cut = False
        self._name = " against ".join(dict.fromkeys(fixture[:-1]))
        self._began = time.perf_counter()

    def shown(self) -> Any:
        return self._match.state

    def ask(self, seat: Seat) -> None:
        action, seconds = crashes.as_turn(seat.label, _timed_move, seat.policy, self.shown())
        seat.charge(seconds, seconds)
        limit = self._rules.seconds_per_move
        if isinstance(action, BadAction):
            self._foul(matches.ILLEGAL, str(action))
        elif limit and seconds > limit and self._match.allows(action):
            self._foul(matches.TIMEOUT, f"took {1e3 * seconds:,.1f} ms")
        else:
            self.play(action)

    def play(self, action: Any) -> None:
        if not self._match.allows(action):
            return self._foul(matches.ILLEGAL, f"chose {action}")
        self._move(action)
        self._pass_turn()

    def outcome(self) -> RefereedMatch:
        match, seats, fouls = self._match, self.seats, self._fouls
        points = list(matches.points_in(match))
        for own in points:
            faults.check_finite(own, "score", self.task[-1])
        for seat in fouls:
            points[seat] = min(points[seat], self._forfeit_score())
            if not match.game.points_per_player:
                points[1 - seat] = -points[seat]
        ranked = [0.0] * len(seats) if self._is_cut else points
        results = matches.win_shares(ranked, fouls if len(fouls) < len(seats) else ())
        ending = next((foul.reason for foul in fouls.values()), matches.FINISHED)
        played = results, matches.MAX_MOVES if self._is_cut else ending, match.actions
        seconds = tuple(seat.seconds for seat in seats)
        return RefereedMatch(
            Match(self.task[:-1], self.task[-1], *played, seconds, tuple(points)),
            tuple(seat.moves for seat in seats),
            tuple(seat.slowest for seat in seats),
            list(fouls.values()),
            tuple(seat.is_batched for seat in seats),
            tuple(seat.seconds_alone for seat in seats),
        )

    def failure(self, error: BaseException) -> Failure:
        match, label = self._match, (self.seat or self.seats[0]).label
        position = match.game.render_text(match.state)
        return faults.failure(label, self.task[-1], len(match.actions), position, error)

    def _move(self, action: int) -> None:
        match, seed = self._match, self.task[-1]
        match.play(action)
        faults.check_finite(match.score(0), "score", seed)
        elapsed = time.perf_counter() - self._began
        self._long_games.check(self._name, seed, len(match.actions), elapsed / self.company)
        is_last = len(match.actions) - self._opening == self._rules.max_moves
        self._is_cut = is_last and match.mover >= 0

    def _foul(self, reason: str, detail: str) -> None:
        match = self._match
        self._fouls[match.mover] = Foul(match.mover, len(match.actions), reason, detail)
        if match.game.points_per_player:
            self._pass_turn()
        else:
            self.seat = None

    def _pass_turn(self) -> None:
        match = self._match
        while match.mover in self._fouls and not self._is_cut:
            draws = random.Random(derive_seed(self.task[-1], f"move {len(match.actions)}"))
            self._move(int(match.game.random_action(match.state, draws.random())))
        self.seat = None if match.mover < 0 or self._is_cut else self.seats[match.mover]


def _timed_move(policy: Policy, state: Any) -> tuple[int | BadAction, float]:
    # A full collection can take a tenth of a second, which would be no player's fault.
    with collector_paused():
        started = time.perf_counter()
        try:
            action, seconds = policy.act(state), time.perf_counter() - started
            return checked_action(policy.game, action, "The policy"), seconds
        except BadAction as error:
            return error, time.perf_counter() - started
