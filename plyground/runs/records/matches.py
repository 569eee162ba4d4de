"""One game of a tournament, which its seed and its actions fix."""

import math
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pydantic

from plyground.core.game import AnyGame
from plyground.core.play import Playthrough
from plyground.core.streams import derive_seed
from plyground.util.errors import PlygroundError

FINISHED, TIMEOUT, ILLEGAL, MAX_MOVES = "finished", "timeout", "illegal", "max_moves"

#: The label of the policy in each seat, and then the seed.
Fixture = tuple[Any, ...]


@dataclass(slots=True)
class Match:
    """A row of a tournament's games.csv. Each tuple has an item for each seat."""

    policies: tuple[str, ...]
    seed: int
    #: Each seat's share of the win: 1 for a sole winner, and 0.5 each for two who tie.
    results: tuple[float, ...]
    ending: str
    #: The opening's too. All are legal: a forfeited move is left out.
    actions: list[int]
    #: Each seat's time in all.
    seconds: tuple[float, ...]
    #: Empty in results of format 1, which did not keep them.
    points: tuple[float, ...] = ()

    @property
    def first(self) -> str:
        return self.policies[0]

    @property
    def second(self) -> str:
        return self.policies[1]

    @property
    def result(self) -> float:
        """The first seat's."""
        return self.results[0]


class Foul(NamedTuple):
    """A move that was late or illegal, after `move` moves."""

    seat: int
    move: int
    reason: str
    detail: str


@dataclass(slots=True)
class RefereedMatch:
    """A line of the journal: a match, with what only the summaries need."""

    match: Match
    #: Each seat's timed moves, and its slowest.
    moves: tuple[int, ...]
    slowest: tuple[float, ...]
    fouls: list[Foul] = field(default_factory=list)
    #: For each seat, whether its `seconds` are shares of batches.
    side_by_side: tuple[bool, ...] = (False, False)
    #: Each seat's time if every move had been made alone.
    seconds_alone: tuple[float, ...] | None = None

    @property
    def task(self) -> Fixture:
        return *self.match.policies, self.match.seed

    @pydantic.model_validator(mode="before")
    @classmethod
    def _upgraded(cls, line: Any) -> Any:
        """A journal of format 1 has two seats by name, and the first's result."""
        match line:
            case {"match": {"first": a, "second": b, "result": float(won), "actions": [*actions]}}:
                seats = {"policies": (a, b), "results": (won, 1 - won)}
                foul = int(won), len(actions), line["match"].get("ending"), line.get("detail")
                return line | {"match": line["match"] | seats, "fouls": [foul] * bool(foul[-1])}
        return line


def win_shares(points: Sequence[float], out: Collection[int] = ()) -> tuple[float, ...]:
    """Those with the most points share the win. A seat that is `out` has no part in it."""
    seats = [seat for seat in range(len(points)) if seat not in out]
    most = max(points[seat] for seat in seats)
    winners = [seat for seat in seats if math.isclose(points[seat], most, abs_tol=1e-12)]
    return tuple((seat in winners) / len(winners) for seat in range(len(points)))


def start_match(game: AnyGame, seed: int) -> Playthrough:
    """Its chance depends on the seed alone, so the actions replay it."""
    return Playthrough(game, random.Random(derive_seed(seed, "chance")).random)


def replay(game: AnyGame, seed: int, actions: Sequence[int]) -> Iterator[Playthrough]:
    """The match at its start, and again after each action."""
    yield (played := start_match(game, seed))
    for number, action in enumerate(actions, 1):
        if not played.allows(action):
            raise PlygroundError(f"Cannot replay the game: move {number}, {action}, is illegal.")
        played.play(action)
        yield played


def points_in(played: Playthrough) -> tuple[float, ...]:
    return tuple(map(played.score, range(played.game.players)))
