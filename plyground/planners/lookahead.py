"""Valuing each action by its reward and its afterstate, one state at a time or in batches."""

from typing import Any

import numpy as np

from plyground.envs.evaluator import Evaluator, Units
from plyground.envs.game import TERMINAL, AnyGame, Array, sign_for
from plyground.envs.states import States, make_states, state_bytes
from plyground.jit import Compiled, inline, jit
from plyground.limits import check_memory


@jit
@inline
def leaf_value(game: AnyGame, evaluator: Evaluator, state: Any, player: int) -> float:
    if game.to_move(state) == TERMINAL:
        return evaluator.final(state)
    return evaluator.value(state, player)


class _Moves(Compiled):
    """The part of a batched look-ahead that needs no evaluator, and so can always compile."""

    def __init__(self, game: AnyGame, units: Units, capacity: int) -> None:
        moves = capacity * game.num_actions
        check_memory(f"A batch of {capacity:,} positions", moves * (state_bytes(game) + 24))
        self.game = game
        self.units = units
        self.afterstates = make_states(game, moves)
        self.futures = np.zeros(moves)
        self.origins = np.zeros((moves, 2), np.int64)

    def expand(self, states: States, count: int, player: int, out: Array) -> int:
        """Start `out` with each action's reward, and list the afterstates still to value."""
        game, listed = self.game, 0
        for index in range(count):
            state = states.get(index)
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
                    self.afterstates.put(listed, afterstate)
                    self.origins[listed, 0], self.origins[listed, 1] = index, action
                    listed += 1
        return listed

    def add_futures(self, listed: int, out: Array) -> None:
        for move in range(listed):
            index, action = self.origins[move, 0], self.origins[move, 1]
            out[index, action] += self.units.discount * self.futures[move]

    def best_actions(self, states: States, count: int, values: Array, out: Array) -> None:
        """Each mover's best action, given the actions' values to player 0."""
        for index in range(count):
            sign, best = sign_for(self.game, self.game.to_move(states.get(index)), 0), -np.inf
            for action in range(self.game.num_actions):
                if sign * values[index, action] > best:
                    out[index], best = action, sign * values[index, action]


class Lookahead(Compiled):
    def __init__(self, game: AnyGame, evaluator: Evaluator, capacity: int) -> None:
        self.evaluator = evaluator
        self.capacity = capacity
        self.moves = _Moves(game, evaluator.units(), capacity)

    def action_values(self, states: States, count: int, player: int, out: Array) -> None:
        """A row for each state of its actions' values to `player`, NaN where illegal."""
        listed = self.moves.expand(states, count, player, out)
        self.evaluator.values(self.moves.afterstates, listed, player, self.moves.futures)
        self.moves.add_futures(listed, out)
