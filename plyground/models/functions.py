"""A user's own Python functions as evaluators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plyground.envs.evaluator import Evaluator, Heuristic
from plyground.envs.game import SCORE, AnyGame, Array, sign_for
from plyground.envs.plain import PlainGame, StepRewards
from plyground.envs.states import States, make_states
from plyground.errors import PlygroundError, brief, check_float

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


class FunctionValues(Evaluator):
    """`function(batch_of_afterstate_observations)` gives player 0's future rewards."""

    batched = True
    informed = True

    def __init__(self, game: AnyGame, function: ValueFunction) -> None:
        Evaluator.__init__(self, game)
        self.function = function
        self.one_state = make_states(game, 1)
        self.of_states = isinstance(game, PlainGame)

    def for_afterstates(self) -> Evaluator:
        return StepRewards(self.game).for_afterstates() if self.of_states else self

    def value(self, state: Any, player: int) -> float:
        out = np.empty(1)
        self.one_state.put(0, state)
        self.values(self.one_state, 1, player, out)
        return float(out[0])

    def values(self, states: States, count: int, player: int, out: Array) -> None:
        if count:
            values = checked_values(self.function(self._batch(states, count)), count)
            out[:count] = sign_for(self.game, 0, player) * values

    def _batch(self, states: States, count: int) -> Any:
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
        values = np.asarray(returned, np.float64).reshape(count)
        if np.isfinite(values).all():
            return values
    except (TypeError, ValueError):
        pass
    raise PlygroundError(
        f"A value function must return one finite number for each of the {count} observations "
        f"that it is given, not {brief(returned)}."
    )
