"""How a planner sees its env's `max_episode_steps`: as one more rule of the game."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.countdown import Countdown, CountdownActor, CountdownValues, with_countdown
from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame
from plyground.envs.interop.unwrap import steps_taken
from plyground.policies.positions import Positions


class StepLimit:
    """With no limit, `rules` is the game, and everything passes through unchanged."""

    def __init__(self, game: AnyGame, steps: int | None, env: Any) -> None:
        self.steps = steps
        self.rules = with_countdown(game, steps) if steps else game
        self.env = env if steps else None
        self._taken: int | None = None

    def evaluator(self, inner: Evaluator) -> Evaluator:
        if not isinstance(self.rules, Countdown):
            return inner
        return (
            Evaluator(self.rules)
            if type(inner) is Evaluator
            else CountdownValues(self.rules, inner)
        )

    def actor(self, inner: Actor) -> Actor:
        if not isinstance(self.rules, Countdown):
            return inner
        return Actor(self.rules) if type(inner) is Actor else CountdownActor(self.rules, inner)

    def root(self, state: Any) -> Any:
        if not isinstance(self.rules, Countdown):
            return state
        taken = steps_taken(self.env) if self._taken is None else [self._taken]
        return self.rules.start(state, taken[0] if len(taken) == 1 else 0)

    def each(self, positions: Positions) -> Iterator[Any]:
        """Each state, while `root` knows the steps taken in its episode."""
        steps = positions.steps
        if steps is None and self.env is not None and positions.rows is not None:
            taken = np.array(steps_taken(self.env))
            steps = taken[positions.rows] if positions.rows.max() < len(taken) else None
        try:
            for row, state in enumerate(positions):
                self._taken = None if steps is None else int(steps[row])
                yield state
        finally:
            self._taken = None
