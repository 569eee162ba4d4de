"""What a solver gives, whether it is the general one or a game's own."""

from collections.abc import Callable
from typing import Any, Protocol

from plyground.core.game import AnyGame
from plyground.util.errors import PlygroundError

#: Takes the fraction done and a note.
Report = Callable[[float, str], None]


class ExactValues(Protocol):
    #: Whether a state can come again, so that the first of equal moves might never end the game.
    has_cycles: bool

    @property
    def states(self) -> int:
        """How many states it has stored."""

    def value(self, state: Any) -> float:
        """Player 0's points to come from the start or an afterstate, or the target's chance."""


def too_large(game: AnyGame, size: str, limit: int) -> PlygroundError:
    arguments = "".join(f" {name}={value}" for name, value in game.arguments.items())
    return PlygroundError(
        f"{game.env_id or type(game).__name__}{arguments} is too large to solve: it has {size}, "
        f"and max_states is {limit:,}. Choose a smaller board, or raise max_states."
    )
