"""What every search algorithm starts from: a value, a clock and random streams."""

import copy
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.clock import Clock
from plyground.core.countdown import Countdown, CountdownActor, CountdownValues, with_countdown
from plyground.core.evaluator import Evaluator, Heuristic, familiar
from plyground.core.game import AnyGame, Array
from plyground.core.streams import (
    NOISE_STREAM,
    STREAMS,
    derive_seed,
    random_words,
    start_streams,
)
from plyground.envs.foreign.plain import PlainGame
from plyground.envs.unwrap import step_limit, steps_taken
from plyground.policies.policy import Policy
from plyground.policies.positions import Positions
from plyground.policies.values import make_evaluator
from plyground.util.errors import PlygroundError


class Planner(Policy):
    """The base class for a search algorithm.

    value: what a position is worth where the search stops looking. It becomes `evaluator`.
    seconds: the time for each move, which `clock` keeps.
    seed: fixes `streams`.

    Search `rules` from `root(state)`. They are the game's, with the env's `max_episode_steps`.
    """

    _steps: int | None = None

    def __init__(
        self,
        env: Any,
        *,
        value: Any = None,
        seconds: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(env)
        self.clock = Clock(seconds)
        self.streams = start_streams(derive_seed(seed, "policy"))
        self.evaluator = self._values = make_evaluator(value, self.game)
        self.rules: AnyGame = self.game
        #: The env whose step limit it plans for, if there is one.
        self.limited_env: Any = None
        if limit := self._limit_in(env):
            self.rules, self.limited_env = with_countdown(self.game, limit), env
            self.evaluator = CountdownValues(self.rules, self.evaluator)

    def for_env(self, env: Any) -> Policy:
        own = self.rules.limit if isinstance(self.rules, Countdown) else None
        if self._limit_in(env) != own:
            raise PlygroundError(
                f"The planner was made for max_episode_steps={own}, and this env has "
                f"{step_limit(env)}. Make it from this env."
            )
        if own is None or env is self.limited_env:
            return self
        twin = copy.copy(self)
        twin.limited_env = env
        return twin

    def _limit_in(self, env: Any) -> int | None:
        # A plain env's copies count their own steps, and a lone player's heuristic ignores rewards.
        is_blind = self.game.players == 1 and isinstance(self._values, Heuristic)
        return None if is_blind or isinstance(self.game, PlainGame) else step_limit(env)

    def root(self, state: Any) -> Any:
        """The state of `rules` from which to search a state of `game`."""
        state = familiar(self._values, state)
        if not isinstance(self.rules, Countdown):
            return state
        steps = steps_taken(self.limited_env) if self._steps is None else [self._steps]
        return self.rules.start(state, steps[0] if len(steps) == 1 else 0)

    def roots(self, positions: Positions) -> list[Any]:
        return [self.root(state) for state in self._each(positions)]

    def _each(self, positions: Positions) -> Iterator[Any]:
        """Each state, while `root` knows the steps taken in its episode."""
        steps = positions.steps
        if steps is None and self.limited_env is not None and positions.rows is not None:
            taken = np.array(steps_taken(self.limited_env))
            steps = taken[positions.rows] if positions.rows.max() < len(taken) else None
        try:
            for row, state in enumerate(positions):
                self._steps = None if steps is None else int(steps[row])
                yield state
        finally:
            self._steps = None

    def streams_for(self, positions: Positions, roots: list[Any]) -> Array:
        """A row of streams for each search, such that it goes as it would alone.

        A position that comes twice is searched afresh, and each search has its own noise.
        """
        if positions.streams is not None or len(roots) == 1:
            return self.streams if positions.streams is None else positions.streams
        streams = self.streams.repeat(len(roots), 0)
        fresh = random_words(self.streams, NOISE_STREAM, STREAMS * len(roots)).reshape(-1, STREAMS)
        seen = Counter[Any]()
        for row, root in enumerate(roots):
            seen[root] += 1
            if seen[root] > 1:
                streams[row] = fresh[row]
        streams[1:, NOISE_STREAM], self.streams[0] = fresh[1:, NOISE_STREAM], fresh[0]
        return streams

    def in_rules(self, actor: Actor) -> Actor:
        """An actor of `game` as one of `rules`."""
        return CountdownActor(self.rules, actor) if isinstance(self.rules, Countdown) else actor

    def reseed(self, word: int) -> None:
        self.streams[:] = start_streams(word)

    def own_evaluator(self) -> Evaluator | None:
        return self._values if self._values.informed else None
