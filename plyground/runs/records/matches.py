"""One game between two policies, which its seed and its actions fix."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.play import Playthrough
from plyground.core.streams import derive_seed
from plyground.util.errors import PlygroundError

FINISHED, TIMEOUT, ILLEGAL, MAX_MOVES = "finished", "timeout", "illegal", "max_moves"

#: The labels of the policies in seats 0 and 1, and the seed.
Fixture = tuple[str, str, int]


@dataclass(slots=True)
class Match:
    """A row of a tournament's games.csv."""

    first: str
    second: str
    seed: int
    #: For the first seat: 1 a win, 0.5 a draw, 0 a loss.
    result: float
    ending: str
    #: The opening's too. All are legal: a forfeited move is left out.
    actions: list[int]
    #: Each seat's time in all.
    seconds: tuple[float, float]


@dataclass(slots=True)
class RefereedMatch:
    """A line of the journal: a match, with what only the summaries need."""

    match: Match
    #: Each seat's timed moves, and its slowest.
    moves: tuple[int, int]
    slowest: tuple[float, float]
    #: What was wrong with a forfeited move.
    detail: str = ""
    #: For each seat, whether its `seconds` are shares of batches.
    side_by_side: tuple[bool, bool] = (False, False)
    #: Each seat's time if every move had been made alone.
    seconds_alone: tuple[float, float] | None = None

    @property
    def task(self) -> Fixture:
        return self.match.first, self.match.second, self.match.seed


def start_match(game: AnyGame, seed: int) -> Playthrough:
    """Its chance depends on the seed alone, so the actions replay it."""
    return Playthrough(game, random.Random(derive_seed(seed, "chance")).random)


def replay(game: AnyGame, seed: int, actions: Sequence[int]) -> list[Any]:
    """A match's states: the start, and one after each action."""
    played = start_match(game, seed)
    states = [played.state]
    for number, action in enumerate(actions, 1):
        if not played.allows(action):
            raise PlygroundError(f"Cannot replay the game: move {number}, {action}, is illegal.")
        played.play(action)
        states.append(played.state)
    return states
