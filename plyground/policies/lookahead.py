"""Valuing each action by its reward and its afterstate, with all the afterstates in one batch."""

from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.evaluator import Evaluator, Units
from plyground.core.game import TERMINAL, AnyGame, Array, sign_for
from plyground.core.states import States
from plyground.jit import Compiled, inline, jit


@jit
@inline
def leaf_value(game: AnyGame, evaluator: Evaluator, state: Any, player: int) -> float:
    if game.to_move(state) == TERMINAL:
        return evaluator.final(state)
    return evaluator.value(state, player)


class _Moves(Compiled):
    """The part of a look-ahead that needs no evaluator, and so can always compile."""

    def __init__(self, game: AnyGame, units: Units, rows: int) -> None:
        self.game = game
        self.units = units
        #: An afterstate's origin is the place of its action in the flattened values.
        self.afterstates = Batch(game, max(rows, game.num_actions))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Moves, (self.game, self.units, self.afterstates.capacity)  # The rest is scratch.

    def expand(self, states: States, first: int, count: int, players: Array, out: Array) -> int:
        """Start `out` with rewards, and list afterstates while they fit. Returns the next state."""
        game, afterstates = self.game, self.afterstates
        afterstates.size[0] = 0
        for index in range(first, count):
            if afterstates.size[0] + game.num_actions > afterstates.capacity:
                return index
            state, player = states.get(index), players[index]
            mover = game.to_move(state)
            for action in range(game.num_actions):
                out[index, action] = np.nan
                if mover < 0:
                    continue
                legal, afterstate, points = game.attempt(state, action)
                if not legal:
                    continue
                out[index, action] = sign_for(game, mover, player) * self.units.gain(points)
                if game.to_move(afterstate) == TERMINAL:
                    out[index, action] += self.units.discount * self.units.final(afterstate)
                else:
                    afterstates.add(afterstate, player, index * game.num_actions + action)
        return count

    def add_futures(self, out: Array) -> None:
        afterstates, flat = self.afterstates, out.flat
        for row in range(afterstates.size[0]):
            flat[afterstates.origins[row]] += self.units.discount * afterstates.values[row]

    def best_actions(
        self, states: States, count: int, players: Array, values: Array, out: Array
    ) -> None:
        """Each mover's best action, given what `action_values` wrote. The first, in a tie."""
        for index in range(count):
            sign = sign_for(self.game, self.game.to_move(states.get(index)), players[index])
            best = -np.inf
            for action in range(self.game.num_actions):
                if sign * values[index, action] > best:
                    out[index], best = action, sign * values[index, action]


class Lookahead(Compiled):
    def __init__(self, evaluator: Evaluator, rows: int = 0) -> None:
        self.evaluator = evaluator
        rows = rows or (NETWORK_ROWS if evaluator.batched else 256)
        self.moves = _Moves(evaluator.game, evaluator.units(), rows)

    def action_values(self, states: States, count: int, players: Array, out: Array) -> None:
        """A row for each state of its actions' values to its player, NaN where illegal."""
        first = 0
        while first < count:
            first = self.moves.expand(states, first, count, players, out)
            self.evaluator.evaluate_batch(self.moves.afterstates)
            self.moves.add_futures(out)
