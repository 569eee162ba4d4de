"""What a user's own policy is given in a game that hides something: never the true state."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from plyground.core.game import AnyGame
from plyground.core.states import states_of
from plyground.core.streams import NOISE_STREAM, derive_seed, random_words, start_streams
from plyground.envs.hidden.gate import refuse_leaks
from plyground.policies.positions import Positions
from plyground.util.errors import PlygroundError


class Veil:
    """Puts in each state's place one that the player to move cannot tell from it."""

    def __init__(self, game: AnyGame, owner: str) -> None:
        refuse_leaks(game)
        self.game, self.owner = game, owner
        self._streams = start_streams(derive_seed(None, "policy"))
        self._is_drawn = False

    def reseed(self, word: int) -> None:
        self._require_resample()
        self._streams = start_streams(word)

    @contextmanager
    def over(self, asked: Any) -> Iterator[Any]:
        """A state or Positions, resampled. The policy's calls of its own methods go unchanged."""
        if self._is_drawn:
            yield asked
            return
        self._require_resample()
        self._is_drawn = True
        try:
            yield self._all(asked) if isinstance(asked, Positions) else self._one(asked)
        finally:
            self._is_drawn = False

    def _one(self, state: Any, word: int | None = None) -> Any:
        word = random_words(self._streams, NOISE_STREAM).item() if word is None else word
        mover = self.game.to_move(state)
        return self.game.resample(state, mover, word >> 1) if mover >= 0 else state

    def _all(self, positions: Positions) -> Positions:
        words: list[Any] = [None] * len(positions)
        if positions.streams is not None:
            words = random_words(positions.streams, NOISE_STREAM).ravel().tolist()
        states = states_of(self.game, list(map(self._one, positions, words)))
        return dataclasses.replace(positions, states=states)

    def _require_resample(self) -> None:
        if not self.game.offers("resample"):
            raise PlygroundError(
                f"{self.game.env_id or type(self.game).__name__} has hidden information and no "
                f"resample, so {self.owner} cannot be given its states. Write the policy as a "
                "function f(observation, mask), or give the game a resample method. To let it "
                "read what is hidden, set its clairvoyant to True."
            )
