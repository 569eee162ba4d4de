"""A user's own Python functions as evaluators."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from plyground.core.batch import Batch
from plyground.core.evaluator import BatchedEvaluator, Evaluator, Heuristic, for_all_players
from plyground.core.game import SCORE, AnyGame, Array
from plyground.core.shaping import observation_space_of, rewarded, unrewarded, users_observation
from plyground.core.states import States
from plyground.models.averaged import of_afterstates
from plyground.models.outputs import values_needed
from plyground.util.errors import PlygroundError, brief, check_float

ValueFunction = Callable[[Array], Any]


@dataclass(frozen=True)
class MarkedHeuristic:
    function: ValueFunction
    floor: float
    ceiling: float

    def __call__(self, observations: Array) -> Any:
        return self.function(observations)


def heuristic(
    function: ValueFunction, floor: float = -1e9, ceiling: float = 1e9
) -> MarkedHeuristic:
    """Mark a value function as a judgement of the position, so search adds no rewards to it.

    A lost position is worth `floor`, which should be a little below every other value. A lone
    player's goal is worth `ceiling`, which should be a little above.
    """
    floor = check_float("floor", floor)
    return MarkedHeuristic(function, floor, check_float("ceiling", ceiling, floor))


class FunctionValues(BatchedEvaluator):
    """`function(batch_of_afterstate_observations)` gives player 0's future rewards.

    Where each player has its own points, it gives a row of every player's.

    One that turns out to give logits too is a critic of states, and is used as that.
    """

    _critic: Evaluator | None = None

    def __init__(self, game: AnyGame, function: ValueFunction) -> None:
        BatchedEvaluator.__init__(self, rewarded(game))
        self.function = function
        self.of_states = not game.has_afterstates
        self.values_all_players = bool(game.points_per_player)

    def for_afterstates(self) -> Evaluator:
        return of_afterstates(self)

    def evaluate_batch(self, batch: Batch) -> None:
        if self._critic:
            self._critic.evaluate_batch(batch)
        elif count := int(batch.size[0]):
            returned = self.function(self._observations(batch.states, count))
            is_value = not isinstance(self, Heuristic)
            if is_value and _outputs(returned, count, self.game, True) == "policy_value":
                critic = _model(self.function, "policy_value").evaluator(unrewarded(self.game))
                critic = critic if self.of_states else critic.for_afterstates()
                self._critic = for_all_players(critic)
                self.evaluate_batch(batch)
            elif self.values_all_players:
                batch.take_all_values(checked_values(returned, count, self.game.players), False)
            else:
                batch.take_values(checked_values(returned, count), False)

    def _observations(self, states: States, count: int) -> Any:
        if self.game.observation_space.shape is None:  # A plain env's tuples or dicts.
            return [self.game.observation(states.get(index)) for index in range(count)]
        return states.observations(count)


class FunctionHeuristic(FunctionValues, Heuristic):
    def __init__(self, game: AnyGame, marked: MarkedHeuristic) -> None:
        FunctionValues.__init__(self, game, marked.function)
        Heuristic.__init__(self, game, marked.floor, marked.ceiling)
        self.reward_kind = SCORE


def with_any_priors(evaluator: Evaluator) -> Evaluator:
    """For a search that must know at once whether a value function gives logits too."""
    if not isinstance(evaluator, FunctionValues) or isinstance(evaluator, Heuristic):
        return evaluator
    network = as_network(evaluator.function, game := unrewarded(evaluator.game), "policy_value")
    return cast(Evaluator, network.evaluator(game)) if network else evaluator


def as_network(function: ValueFunction, game: AnyGame, *roles: str) -> Any:
    """The function as a FunctionModel, if one observation shows its outputs to be among `roles`."""
    space, outputs = observation_space_of(game), None
    if space.shape is not None:
        with suppress(Exception), np.errstate(all="ignore"):  # A real call will report any error.
            is_blank = not game.has_afterstates or users_observation(game)
            shown = np.zeros(space.shape) if is_blank else game.observation(game.initial_state())
            returned = function(np.array([shown], space.dtype))
            outputs = _outputs(returned, 1, game, as_value="policy" not in roles)
    return _model(function, outputs) if outputs in roles else None


def _outputs(returned: Any, count: int, game: AnyGame, as_value: bool) -> str | None:
    """What a function gave for `count` observations, as `FunctionModel` calls it, if not values."""
    is_pair = isinstance(returned, tuple | list) and len(returned) == 2
    try:
        shapes = [np.shape(part) for part in (returned if is_pair else [returned])]
    except (TypeError, ValueError):
        return None
    actions, values = game.num_actions, values_needed(game)
    if as_value and shapes == [(count, values)]:
        return None
    has_scores = actions > 1 and shapes[0] == (count, actions)
    if (is_pair and has_scores) or shapes in ([(count, actions + 1)], [(count, actions + values)]):
        return "policy_value"
    return "policy" if has_scores else None


def _model(function: ValueFunction, outputs: Any) -> Any:
    from plyground.models.function_model import FunctionModel  # It loads pydantic.

    return FunctionModel(function, outputs=outputs)


def checked_values(returned: Any, count: int, players: int = 0) -> Array:
    """One value for each observation, or with `players`, a row of that many."""
    try:
        values = np.array(returned, np.float64).reshape((count, players) if players else count)
        if np.isfinite(values).all():
            return values
    except (TypeError, ValueError):
        pass
    needed = f"a row of {players} players' finite values" if players else "one finite number"
    raise PlygroundError(
        f"A value function must return {needed} for each of the {count} observations "
        f"that it is given, not {brief(returned)}."
    )
