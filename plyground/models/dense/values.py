"""A dense network as a compiled evaluator, which follows any later training of the original."""

from typing import Any

import numpy as np

from plyground.core.batch import Batch
from plyground.core.evaluator import Evaluator
from plyground.core.game import AnyGame, Array, sign_for
from plyground.jit import Fixed, inline, is_compiled
from plyground.jit.by_address import call_at
from plyground.jit.callback import call_python
from plyground.jit.memory import tail
from plyground.models.averaged import of_afterstates
from plyground.models.dense.layers import (
    NO_BRANCH,
    SCORES_HEAD,
    VALUE_HEAD,
    NotDense,
    Program,
    lay_out,
)
from plyground.models.dense.original import Layered, Original
from plyground.models.dense.passes import DensePass
from plyground.models.dense.products import ROWS
from plyground.models.model import ModelValues
from plyground.models.outputs import DIVERGED, SOFTMAX
from plyground.util.errors import PlygroundError

#: A larger network is better off on torch, with its threads and its larger batches.
MAX_WEIGHTS = 1 << 20


def dense_values(game: AnyGame, observer: AnyGame, model: Layered) -> "DenseValues | None":
    """None if the network must stay on torch, which also says what is wrong with a faulty one."""
    if not is_compiled(game):
        return None
    try:
        branches = model.dense_layers()
        if sum(array.size for array in branches.arrays()) > MAX_WEIGHTS:
            return None
        program = lay_out(branches, observer.observation_space.shape or (), model.in_int16())
    except NotDense:
        return None
    actions, sizes = game.num_actions * model.has_scores, [size for _, size in program.outputs]
    values = model.value_count
    fits = sizes == [actions + values * (model.has_values and not model.scores_are_values)]
    if sizes == [actions, values]:
        fits = branches.is_dueling or not model.scores_are_values
    if not (fits and np.isfinite(program.weights).all()):
        return None
    return DenseValues(game, observer, model, program)


class DenseValues(ModelValues):
    """The same values and priors as `NetworkValues`. `observer` makes the observations."""

    def __init__(self, game: AnyGame, observer: AnyGame, model: Layered, program: Program) -> None:
        super().__init__(game, model.info)
        space = observer.observation_space
        self.observer = observer
        self.dense = DensePass(program.steps, program.weights, program.integers, program.width)
        self.of_states = model.info.values == "states"
        self.has_priors = model.has_scores
        self.scores_are_values = model.scores_are_values
        self.is_dueling = model.scores_are_values and len(program.outputs) == 2
        self.values_the_mover = model.values_the_mover
        self.value_count = Fixed(model.value_count)
        self.values_all_players = Fixed(model.value_count > 1)  # type: ignore[assignment]
        self.scores_at = program.outputs[0][0]
        self.value_at = sum(program.outputs[-1]) - model.value_count
        self.original = Original(model, observer, self.dense, self.scores_at, self.value_at)
        self.route = self.original.route
        self.softmax = SOFTMAX
        self.observations = np.zeros((ROWS, *(space.shape or ())), space.dtype)
        self.legal = np.zeros(game.num_actions, np.bool_)
        self.unwanted_priors = np.zeros(game.num_actions)

    def value(self, state: Any, player: int) -> float:
        self.observe(state, 0)
        self.take_inputs(1)
        self.run(1, self.scores_are_values, True)
        return self.read(state, player, 0, self.scores_are_values, self.unwanted_priors)

    def evaluate_batch(self, batch: Batch) -> None:
        wants_priors = self.has_priors and len(batch.priors) > 0
        with_scores = wants_priors or self.scores_are_values
        for first in range(0, batch.size[0], ROWS):
            count = min(ROWS, batch.size[0] - first)
            for row in range(count):
                self.observe(batch.states.get(first + row), row)
            self.take_inputs(count)
            self.run(count, with_scores, self.informed)
            for row in range(count):
                state, player = batch.states.get(first + row), batch.players[first + row]
                priors = batch.priors[first + row] if wants_priors else self.unwanted_priors
                value = self.read(state, player, row, with_scores, priors)
                if self.informed:
                    batch.values[first + row] = value
                    for other in range(self.value_count * self.values_all_players):
                        own = self.read(state, other, row, False, priors)
                        batch.all_values[first + row, other] = own

    def observe(self, state: Any, row: int) -> None:
        size = self.observations.size // ROWS
        shown = tail(self.observations, row * size)
        for at in range(size):
            shown[at] = 0
        self.observer.observe(state, self.observations[row, ...])

    def take_inputs(self, count: int) -> None:
        """After all are observed, since a vector waits long for items that were just written."""
        size = self.observations.size // ROWS
        for row in range(count):
            shown, inputs = tail(self.observations, row * size), self.dense.row(row, 0)
            for at in range(size):
                inputs[at] = shown[at]

    @inline
    def run(self, count: int, with_scores: bool, with_value: bool) -> None:
        route = self.route[0]
        if route["detour"]:
            route["rows"] = count
            call_python(route["detour"])
        else:
            unwanted = SCORES_HEAD if not with_scores else NO_BRANCH if with_value else VALUE_HEAD
            call_at(route["code"], route["owner"], (count, unwanted))

    @inline
    def read(self, state: Any, player: int, row: int, with_scores: bool, priors: Array) -> float:
        """Write a row's priors if it has scores, and return its value to `player`."""
        game, outputs, mover = self.game, self.dense.row(row, 0), self.game.to_move(state)
        holder = max(mover, 0) if self.values_the_mover else 0
        value: Any = np.float64(outputs[self.value_at + (player - holder) % self.value_count])
        if with_scores:
            for action in range(game.num_actions):
                self.legal[action], priors[action] = False, outputs[self.scores_at + action]
            if mover >= 0:
                game.write_mask(state, self.legal)
            if self.is_dueling and self.informed:
                shift = value - priors.mean()
                for action in range(game.num_actions):
                    priors[action] += shift
            best = self.softmax.row(priors, self.legal, self.scores_are_values, priors)
            value = best if self.scores_are_values else value
        if self.informed and not np.isfinite(value):
            raise PlygroundError(DIVERGED)
        return float(sign_for(game, holder, player) * value)

    def for_afterstates(self) -> Evaluator:
        return of_afterstates(self)

    def source(self) -> object:
        return self.original.model.network
