"""An afterstate's value from a critic of states: its mean over every outcome of chance."""

from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.evaluator import BatchedEvaluator, Evaluator, Units, copy_units
from plyground.core.game import CHANCE, TERMINAL, AnyGame, sign_for
from plyground.core.points import points_of
from plyground.envs.interop.plain import StepRewards
from plyground.jit import Compiled
from plyground.util.errors import PlygroundError


class _Outcomes(Compiled):
    """A stack of states where chance may move, and the list of those that it led to."""

    def __init__(self, game: AnyGame, units: Units) -> None:
        self.units = units
        self.listed = Batch(game, NETWORK_ROWS)
        self.weights = np.zeros(NETWORK_ROWS)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Outcomes, (self.listed.game, self.units)  # The rest is scratch.

    def expand(self, batch: Batch, first: int) -> int:
        """List the outcomes of as many states as fit, and return the next state.

        Their values start with the expected rewards of chance, and those of finished games.
        """
        game, listed = self.listed.game, self.listed
        listed.size[0] = 0
        for row in range(first, batch.size[0]):
            # The list grows up from the front, and the stack down from the back.
            begun, top, batch.values[row] = listed.size[0], listed.capacity - 1, 0.0
            listed.states.put(top, batch.states.get(row))
            self.weights[top] = 1.0
            while top < listed.capacity:
                state, weight = listed.states.get(top), self.weights[top]
                top += 1
                mover = game.to_move(state)
                outcomes = game.outcome_count(state) if mover == CHANCE else 0
                if listed.size[0] + outcomes + 2 > top:
                    listed.size[0] = begun
                    return row
                if mover == TERMINAL:
                    batch.values[row] += weight * self.units.final(state)
                elif mover != CHANCE:
                    self.weights[listed.add(state, batch.players[row], row)] = weight
                for index in range(outcomes):
                    outcome, probability = game.outcome(state, index)
                    points = points_of(game, game.chance_points(state, outcome), batch.players[row])
                    if points:
                        gain = sign_for(game, 0, batch.players[row]) * self.units.gain(points)
                        batch.values[row] += weight * probability * gain
                    top -= 1
                    listed.states.put(top, outcome)
                    self.weights[top] = weight * probability
        return int(batch.size[0])

    def add_futures(self, batch: Batch) -> None:
        for row in range(self.listed.size[0]):
            batch.values[self.listed.origins[row]] += self.weights[row] * self.listed.values[row]


class AveragedValues(BatchedEvaluator):
    def __init__(self, critic: Evaluator) -> None:
        super().__init__(critic.game)
        copy_units(critic, self)
        self.batched = critic.batched
        self.critic = critic
        self.outcomes = _Outcomes(self.game, critic.units())

    def evaluate_batch(self, batch: Batch) -> None:
        first = 0
        while first < batch.size[0]:
            reached = self.outcomes.expand(batch, first)
            if reached == first:
                raise PlygroundError(_TOO_MANY)
            self.critic.evaluate_batch(self.outcomes.listed)
            self.outcomes.add_futures(batch)
            first = reached


def of_afterstates(evaluator: Evaluator) -> Evaluator:
    """`for_afterstates`, for an evaluator that may value states. A plain env has none."""
    if not evaluator.game.has_afterstates:
        return StepRewards(evaluator.game).for_afterstates()
    return AveragedValues(evaluator) if evaluator.of_states else evaluator


_TOO_MANY = (
    f"A move has over {NETWORK_ROWS - 2:,} outcomes of chance, too many to average a critic over. "
    "Use mcts, which samples them."
)
