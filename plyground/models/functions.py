"""A user's own Python functions as evaluators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plyground.core.batch import Batch
from plyground.core.evaluator import BatchedEvaluator, Evaluator, Heuristic
from plyground.core.game import SCORE, AnyGame, Array
from plyground.core.states import States
from plyground.envs.foreign.plain import PlainGame
from plyground.models.averaged import of_afterstates
from plyground.util.errors import PlygroundError, brief, check_float

ValueFunction = Callable[[Array], Any]


@dataclass(frozen=True)
class MarkedHeuristic:
    function: ValueFunction
    floor: float

    def __call__(self, observations: Array) -> Any:
        return self.function(observations)


def heuristic(function: ValueFunction, floor: float = -1e9) -> MarkedHeuristic:
    """Mark a value function as a judgement of the position, so search adds no rewards to it.

    A lost position is worth `floor`, which should be a little below every other value.
    """
    return MarkedHeuristic(function, check_float("floor", floor))


class FunctionValues(BatchedEvaluator):
    """`function(batch_of_afterstate_observations)` gives player 0's future rewards."""

    def __init__(self, game: AnyGame, function: ValueFunction) -> None:
        BatchedEvaluator.__init__(self, game)
        self.function = function
        self.of_states = isinstance(game, PlainGame)

    def for_afterstates(self) -> Evaluator:
        return of_afterstates(self)

    def evaluate_batch(self, batch: Batch) -> None:
        if count := int(batch.size[0]):
            values = checked_values(self.function(self._observations(batch.states, count)), count)
            batch.take_values(values, False)

    def _observations(self, states: States, count: int) -> Any:
        if self.game.observation_space.shape is None:  # A plain env's tuples or dicts.
            return [self.game.observation(states.get(index)) for index in range(count)]
        return states.observations(count)


class FunctionHeuristic(FunctionValues, Heuristic):
    def __init__(self, game: AnyGame, marked: MarkedHeuristic) -> None:
        FunctionValues.__init__(self, game, marked.function)
        Heuristic.__init__(self, game, marked.floor)
        self.reward_kind = SCORE


def checked_values(returned: Any, count: int) -> Array:
    try:
        values = np.array(returned, np.float64).reshape(count)
        if np.isfinite(values).all():
            return values
    except (TypeError, ValueError):
        pass
    raise PlygroundError(
        f"A value function must return one finite number for each of the {count} observations "
        f"that it is given, not {brief(returned)}."
    )
