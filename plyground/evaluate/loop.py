"""The loop that plays a policy's games, a tournament's matches and the moves that are graded.

A game that is played alone is the only one in the loop. Among others it has random streams of its
own, and so is the same game.
"""

import copy
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from plyground.core.game import Array
from plyground.core.streams import start_streams
from plyground.evaluate import faults
from plyground.evaluate.moves import Latency, choose
from plyground.policies.analysis import Analyses
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.runs import crashes
from plyground.runs.crashes import Task
from plyground.runs.records.failures import Failure
from plyground.util.global_generators import global_generators_seeded, torch_generators

Outcomes = list[tuple[Task, Any]]


@dataclass
class Seat:
    """A policy in one game, and the time that it has taken there."""

    label: str
    policy: Policy
    #: Where its random streams start.
    word: int
    #: Set if the policy is asked about many games at once: this game's row of streams.
    streams: Array | None = None
    moves: int = 0
    #: A move in a batch takes a share of the batch's time, and would take longer alone.
    seconds: float = 0.0
    seconds_alone: float = 0.0
    slowest: float = 0.0

    @property
    def is_batched(self) -> bool:
        return self.streams is not None

    def charge(self, seconds: float, alone: float) -> None:
        self.moves += 1
        self.seconds += seconds
        self.seconds_alone += alone
        self.slowest = max(self.slowest, alone)


class GameInPlay:
    """What the loop needs of a game. Making one runs none of a user's policy or env."""

    def __init__(self, task: Task, seats: Sequence[Seat]) -> None:
        self.task, self.seats = task, seats
        #: The seat that is to move, or None once the game is over.
        self.seat: Seat | None = seats[0]
        #: How many games share its time.
        self.company = 1

    def start(self) -> None:
        """Set up the first position."""

    def reseed(self, seat: Seat) -> None:
        seat.policy.reseed(seat.word)

    def shown(self) -> Any:
        """All that the policy to move is told of the game. Nothing else hands it a state."""
        raise NotImplementedError

    def steps_taken(self) -> int | None:
        """Towards the env's limit, if it has one."""
        return None

    def ask(self, seat: Seat) -> None:
        """Have this seat's policy move, with no other game."""
        state, started = self.shown(), time.perf_counter()
        action, seconds = seat.policy.act(state), time.perf_counter() - started
        seat.charge(seconds, seconds)
        self.play(action)

    def play(self, action: Any) -> None:
        raise NotImplementedError

    def outcome(self) -> Any:
        raise NotImplementedError

    def failure(self, error: BaseException) -> Failure:
        raise NotImplementedError


#: Surrounds the moves that one call of a policy has chosen.
Observer = Callable[[Sequence[Any], Positions, Analyses], AbstractContextManager[None]]


class Games(Protocol):
    """Games in progress. After an exception it is not used again."""

    def advance(self, new: list[Any]) -> Outcomes:
        """Begin these tasks too, and move in every game. Returns those that have ended."""


@dataclass
class Loop:
    """Games side by side. A policy that takes no batches is copied for each of them."""

    begin: Callable[[Any], GameInPlay]
    #: The labels of the policies that are asked about all their games at once.
    batched: Collection[str] = ()
    observer: Observer | None = None
    _games: list[GameInPlay] = field(default_factory=list)
    _spare: dict[str, list[Policy]] = field(default_factory=dict)
    _latencies: dict[str, Latency] = field(default_factory=dict)

    def advance(self, new: list[Any]) -> Outcomes:
        self._games += map(self._seated, new)
        for game in self._games:
            game.company = len(self._games)
        for label in sorted({seat.label for game in self._games[:1] for seat in game.seats}):
            if due := [game for game in self._games if game.seat and game.seat.label == label]:
                crashes.as_turn(label, self.move, due)
        ended = [game for game in self._games if not game.seat]
        self._games = [game for game in self._games if game.seat]
        for seat in (seat for game in ended for seat in game.seats if not seat.is_batched):
            self._spare[seat.label].append(seat.policy)
        return [(game.task, game.outcome()) for game in ended]

    def play_alone(self, task: Task, seed: int, is_compiled: bool) -> Any:
        """Its outcome or its Failure. `seed` is for the global generators."""
        generators = len(torch_generators())
        # Machine code draws from no global generator, so its threads need not take turns.
        with nullcontext() if is_compiled else global_generators_seeded(seed):
            outcome = self._attempt(self.begin(task))
        if len(torch_generators()) > generators:  # It loaded torch or a GPU, and found it unseeded.
            return self.play_alone(task, seed, is_compiled)
        return outcome

    def move(self, games: Sequence[GameInPlay]) -> None:
        """One move in each of these games, in all of which the same policy is to move."""
        seats: list[Any] = [game.seat for game in games]
        if not (seats[0].is_batched or self.observer):
            for game, seat in zip(games, seats, strict=True):
                game.ask(seat)
            return
        policy, label = seats[0].policy, seats[0].label
        positions = Positions.of(policy.game, [game.shown() for game in games])
        if games[0].steps_taken() is not None:
            positions.steps = np.array([game.steps_taken() for game in games])
        if seats[0].is_batched:
            positions.streams = np.array([seat.streams for seat in seats])
        actions, found, seconds = choose(policy, positions, bool(self.observer))
        latency = self._latencies.setdefault(label, Latency())
        alone = seconds if self.observer else latency.of(policy, positions)
        with self.observer(games, positions, found) if self.observer and found else nullcontext():
            for row, action in enumerate(actions.tolist()):
                if positions.streams is not None:
                    seats[row].streams = positions.streams[row]
                seats[row].charge(seconds, alone)
                games[row].play(action)

    def _attempt(self, game: GameInPlay) -> Any:
        try:
            game.start()
            first = game.seat
            for seat in game.seats:
                game.seat = seat  # An error is blamed on it.
                game.reseed(seat)
            game.seat, games = first, [game]
            while game.seat:
                self.move(games)
            return game.outcome()
        except faults.Refused:
            raise
        except faults.GAME_ERRORS as error:
            return game.failure(error)

    def _seated(self, task: Task) -> GameInPlay:
        (game := self.begin(task)).start()
        for seat in game.seats:
            if seat.label in self.batched:
                seat.streams = start_streams(seat.word)[0]
                continue
            if not (spare := self._spare.setdefault(seat.label, [])):
                spare.append(copy.deepcopy(seat.policy))
                if game.seat:
                    spare[-1].warm_up(game.shown())
            seat.policy = spare.pop()
            game.reseed(seat)
        return game
