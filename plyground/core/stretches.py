"""A long game as a row of stretches, each of which a player passes or dies in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from plyground.core.game import AnyGame


class Stretches:
    """Cuts a one-player game into stretches, and sorts those into kinds by how hard they are.

    Give a subclass to `register_game` as `stretches=`. A comparison's report then shows how often
    each policy passed each kind, and `pass_rates` measures that without playing whole games.
    """

    #: What a kind counts, as in "4 large tiles".
    unit = "obstacles"
    #: The kinds that `pass_rates` tries unless it is told others.
    usual_kinds: Sequence[int] = ()

    def __init__(self, game: Any) -> None:
        self.game = game

    def number(self, state: Any) -> int:
        """The stretch that a state lies in. It is 0 at the start, and never falls."""
        raise NotImplementedError

    def kind(self, number: int) -> int:
        """The kind of that stretch."""
        raise NotImplementedError

    def made_up(self, kind: int, generator: np.random.Generator) -> Any:
        """A state at the start of a stretch of this kind, or None if there is none."""
        return None

    def options(self, state: Any) -> Mapping[str, Any]:
        """The options with which an env's `reset` starts from this state."""
        raise NotImplementedError


def stretches_of(game: AnyGame) -> Stretches | None:
    make = game.env_extras.get("stretches")
    return make(game) if make and game.players == 1 else None
