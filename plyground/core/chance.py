"""Letting chance move: the one loop behind episodes, matches, rollouts and learners."""

from collections.abc import Callable
from typing import Any, Protocol

from plyground.core.game import CHANCE, AnyGame
from plyground.core.points import Points, add_points
from plyground.jit import inline, jit
from plyground.util.errors import PlygroundError
from plyground.util.limits import MAX_CHANCE_IN_A_ROW

_ENDLESS = (
    f"Chance has moved {MAX_CHANCE_IN_A_ROW:,} times in a row. "
    "Its outcomes must lead to a player's turn, or to the end."
)


class Uniforms(Protocol):
    """Numbered streams of random numbers in [0, 1), such as `Streams`."""

    def uniform(self, stream: int) -> float: ...


class Dice:
    """Python generators as streams, for games whose chance a stored seed has already fixed."""

    def __init__(self, *draws: Callable[[], float]) -> None:
        self.draws = list(draws)

    def uniform(self, stream: int) -> float:
        return self.draws[stream]()


@jit
@inline
def let_chance_move(
    game: AnyGame, state: Any, source: Uniforms, stream: int, points: Points
) -> tuple[Any, int, Points]:
    """The state in which chance is done, who moves there, and `points` plus those of chance."""
    mover, turns = game.to_move(state), 0
    while mover == CHANCE:
        turns += 1
        if turns > MAX_CHANCE_IN_A_ROW:
            raise PlygroundError(_ENDLESS)
        outcome = game.sample(state, source.uniform(stream))
        points = add_points(game, points, game.chance_points(state, outcome))
        state, mover = outcome, game.to_move(outcome)
    return state, mover, points
