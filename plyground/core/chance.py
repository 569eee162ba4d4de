"""Letting chance move: the one loop behind episodes, matches, rollouts and learners."""

from collections.abc import Callable
from typing import Any, Protocol

from plyground.core.game import CHANCE, AnyGame
from plyground.jit import inline, jit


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
    game: AnyGame, state: Any, source: Uniforms, stream: int, points: float
) -> tuple[Any, int, float]:
    """The state in which chance is done, who moves there, and `points` plus player 0's."""
    mover = game.to_move(state)
    while mover == CHANCE:
        outcome = game.sample(state, source.uniform(stream))
        points += game.chance_points(state, outcome)
        state, mover = outcome, game.to_move(outcome)
    return state, mover, points
