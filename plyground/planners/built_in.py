"""The base of our own planners, which use the rules and the evaluator with no checks between."""

from typing import Any

from plyground.core.actor import Actor
from plyground.core.game import Array
from plyground.core.streams import (
    NOISE_STREAM,
    STREAMS,
    derive_seed,
    random_words,
    start_streams,
)
from plyground.jit.memory import state_key
from plyground.planners.base import Search
from plyground.policies.positions import Positions


class BuiltInPlanner(Search):
    """Search `rules` from `root(state)`, draw from `streams`, and start `clock` for each move."""

    def __init__(
        self,
        env: Any,
        *,
        value: Any,
        seconds: float | None = None,
        clairvoyant: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(env, value, seconds, clairvoyant)
        self.rules = self._step_limit.rules
        self.evaluator = self._step_limit.evaluator(self._game_values)
        self.streams = start_streams(derive_seed(seed, "policy"))

    def root(self, state: Any) -> Any:
        """The state of `rules` from which to search a state of `game`."""
        return self._root_of(state)

    def roots(self, positions: Positions) -> list[Any]:
        if self._step_limit.steps is None and not hasattr(self._game_values, "familiar"):
            return list(positions)
        return [self._root_of(state) for state in self._each(positions)]

    def streams_for(self, positions: Positions, roots: list[Any]) -> Array:
        """A row of streams for each search, such that it goes as it would alone.

        A position that comes twice is searched afresh, and each search has its own noise.
        """
        if positions.streams is not None or len(roots) == 1:
            return self.streams if positions.streams is None else positions.streams
        streams = self.streams.repeat(len(roots), 0)
        fresh = random_words(self.streams, NOISE_STREAM, STREAMS * len(roots)).reshape(-1, STREAMS)
        firsts: dict[Any, int] = {}
        again = [
            row
            for row, key in enumerate(map(state_key, roots))
            if firsts.setdefault(key, row) != row
        ]
        streams[again] = fresh[again]
        streams[1:, NOISE_STREAM], self.streams[0] = fresh[1:, NOISE_STREAM], fresh[0]
        return streams

    def in_rules(self, actor: Actor) -> Actor:
        """An actor of `game` as one of `rules`."""
        return self._step_limit.actor(actor)

    def reseed(self, word: int) -> None:
        self.streams[:] = start_streams(word)
