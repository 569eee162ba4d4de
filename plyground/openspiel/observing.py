"""What a player is shown of an OpenSpiel state: a tensor or a string, and whose turn it is."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from plyground.core.game import Array
from plyground.openspiel.loading import Source, is_simultaneous, load
from plyground.openspiel.states import OpenSpielState
from plyground.util.errors import PlygroundError, check_choice

#: The best first, where a game hides something.
KINDS = (
    "information_state_tensor",
    "observation_tensor",
    "information_state_string",
    "observation_string",
)
TEXT_BYTES = 4_096
#: Games whose tensors say which player looks.
_NAME_THE_SEAT = ("kuhn_poker", "leduc_poker", "liars_dice", "universal_poker")


class Observer:
    """`kind` is the name of one of OpenSpiel's methods, or None to choose one and add the turn."""

    def __init__(self, source: Source, hides: bool, kind: str | None) -> None:
        game, self.name, self.hides = load(source), source.name, hides
        order = KINDS if hides else (KINDS[1], KINDS[0], KINDS[3], KINDS[2])
        #: Those that the game has, the best first.
        self.kinds = tuple(one for one in order if getattr(game.get_type(), f"provides_{one}"))
        self.kind = self.kinds[0] if kind is None else check_choice("observation", kind, self.kinds)
        self.is_text, self.seats = self.kind.endswith("string"), 0
        self.space: spaces.Box = spaces.Box(0, 255, (TEXT_BYTES,), np.uint8)
        if self.is_text:
            return
        shape = tuple(getattr(game, f"{self.kind}_shape")())
        self.size = math.prod(shape)
        is_named = self.name in _NAME_THE_SEAT or is_simultaneous(self.name)
        if kind is None and game.num_players() > 1 and not is_named:
            self.seats = game.num_players()
            is_planes = len(shape) == 3
            shape = (shape[0] + self.seats, *shape[1:]) if is_planes else (self.size + self.seats,)
        self.space = spaces.Box(-np.inf, np.inf, shape, np.float32)

    def write(self, state: OpenSpielState, player: int, out: Array) -> None:
        shown: Any = getattr(state.native, self.kind)(player)
        if self.is_text:
            return self._write_text(shown.encode(), out)
        out.flat[: self.size] = shown
        if not self.seats:
            return
        if self.hides or state.mover >= 0:
            out[(player if self.hides else state.mover) - self.seats] = 1
        elif state.last_mover >= 0:  # Otherwise a value could not tell whose afterstate it is.
            out[state.last_mover - self.seats] = -1

    def _write_text(self, text: bytes, out: Array) -> None:
        if len(text) > TEXT_BYTES:
            raise PlygroundError(
                f"The {self.kind} of {self.name} has grown to {len(text):,} bytes, and an "
                f"observation holds {TEXT_BYTES:,}."
            )
        out[: len(text)] = np.frombuffer(text, np.uint8)
