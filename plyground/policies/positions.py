"""Many positions for a policy to choose in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from plyground.core.game import AnyGame, Array
from plyground.core.states import States, states_of


@dataclass
class Positions:
    """The first `count` of `states`. A player is to move in each.

    Whoever plays many games side by side gives each game's `streams`, from `start_streams`. A
    batched policy then draws from them and moves them on, and so plays each game as it would
    alone after `reseed`.
    """

    states: States
    count: int
    streams: Array | None = None
    #: The steps taken in each episode, if the env that the policy was made for does not say.
    steps: Array | None = None
    #: Each one's row in the caller's batch of observations.
    rows: Array | None = None

    @classmethod
    def of(cls, game: AnyGame, states: Sequence[Any], rows: Array | None = None) -> Self:
        return cls(states_of(game, states), len(states), rows=rows)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        return self.states.first(self.count)

    def masks(self) -> Array:
        return self.states.masks(self.count)
