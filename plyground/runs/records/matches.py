"""One game between two policies, which its seed and its actions fix."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plyground.core.chance import Dice, let_chance_move
from plyground.core.game import TERMINAL, AnyGame, sign_for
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
    #: For each seat, whether its times are shares of batches.
    side_by_side: tuple[bool, bool] = (False, False)

    @property
    def task(self) -> Fixture:
        return self.match.first, self.match.second, self.match.seed


class MatchInPlay:
    """A game in progress. Its chance depends on the seed alone, so the actions replay it."""

    def __init__(self, game: AnyGame, seed: int) -> None:
        self.game = game
        self.actions: list[int] = []
        #: Player 0's points, less player 1's.
        self.score = 0.0
        self._chance = Dice(random.Random(derive_seed(seed, "chance")).random)
        self._settle(game.initial_state())

    @property
    def mover(self) -> int:
        return TERMINAL if self.game.is_goal(self.state) else self.game.to_move(self.state)

    def allows(self, action: int) -> bool:
        in_space = 0 <= action < self.game.num_actions
        return self.mover >= 0 and in_space and self.game.is_legal(self.state, action)

    def play(self, action: int) -> None:
        afterstate, points = self.game.apply(self.state, action)
        self.score += sign_for(self.game, self.mover, 0) * points
        self.actions.append(action)
        self._settle(afterstate)

    def _settle(self, state: Any) -> None:
        self.state, _, self.score = let_chance_move(self.game, state, self._chance, 0, self.score)


def replay(game: AnyGame, seed: int, actions: Sequence[int]) -> list[Any]:
    """A match's states: the start, and one after each action."""
    played = MatchInPlay(game, seed)
    states = [played.state]
    for number, action in enumerate(actions, 1):
        if not played.allows(action):
            raise PlygroundError(f"Cannot replay the game: move {number}, {action}, is illegal.")
        played.play(action)
        states.append(played.state)
    return states
