"""Valuing each action by its reward and its afterstate, with all the afterstates in one batch."""

from typing import Any

import numpy as np

from plyground.core.batch import NETWORK_ROWS, Batch
from plyground.core.evaluator import Evaluator, Units
from plyground.core.game import TERMINAL, AnyGame, Array, sign_for
from plyground.core.moves import ILLEGAL
from plyground.core.points import points_of
from plyground.core.states import States
from plyground.jit import Compiled, inline, jit

_MOVE = np.dtype([("index", "i8"), ("action", "i8"), ("sign", "f8")])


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
        self.listed = np.zeros(game.num_actions, np.int64)
        #: Each legal action that `expand` last met, those that end the game too, and its state.
        self.moves = np.zeros(self.afterstates.capacity, _MOVE)
        self.move_count = np.zeros(1, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Moves, (self.game, self.units, self.afterstates.capacity)  # The rest is scratch.

    def expand(self, states: States, first: int, count: int, players: Array, out: Array) -> int:
        """Start `out` with rewards, and list afterstates while they fit. Returns the next state."""
        game, afterstates = self.game, self.afterstates
        afterstates.size[0] = self.move_count[0] = 0
        for index in range(first, count):
            state, player = states.get(index), players[index]
            mover = game.to_move(state)
            candidates = game.list_candidates(state, self.listed) if mover >= 0 else 0
            if self.move_count[0] + candidates > afterstates.capacity:
                return index
            sign = sign_for(game, mover, player)
            for nth in range(candidates):
                action, afterstate, points = game.try_candidate(state, self.listed, nth)
                if action == ILLEGAL:
                    continue
                move = self.moves[self.move_count[0]]
                move["index"], move["action"], move["sign"] = index, action, sign
                self.move_count[0] += 1
                own = points_of(game, points, player)
                out[index, action] = sign * self.units.move_gain(game, afterstate, own)
                if game.to_move(afterstate) == TERMINAL:
                    out[index, action] += self.units.discount * self.units.final(afterstate)
                else:
                    afterstates.add(afterstate, player, index * game.num_actions + action)
        return count

    def add_futures(self, out: Array) -> None:
        afterstates, flat = self.afterstates, out.flat
        for row in range(afterstates.size[0]):
            flat[afterstates.origins[row]] += self.units.discount * afterstates.values[row]

    def pick(self, values: Array, out: Array) -> None:
        """Each mover's best action, for the states that `expand` last took. The first, in a tie."""
        last, best = -1, -np.inf
        for move in self.moves[: self.move_count[0]]:
            worth = move["sign"] * values[move["index"], move["action"]]
            if move["index"] != last or worth > best:
                last, best, out[move["index"]] = move["index"], worth, move["action"]

    def clear(self, count: int, out: Array) -> None:
        for index in range(count):
            for action in range(self.game.num_actions):
                out[index, action] = np.nan


class Lookahead(Compiled):
    def __init__(self, evaluator: Evaluator, rows: int = 0) -> None:
        self.evaluator = evaluator
        rows = rows or (NETWORK_ROWS if evaluator.batched else 256)
        self.moves = _Moves(evaluator.game, evaluator.units(), rows)

    def action_values(self, states: States, count: int, players: Array, out: Array) -> None:
        """A row for each state of its actions' values to its player, NaN where illegal."""
        self.moves.clear(count, out)
        first = 0
        while first < count:
            first = self.value_some(states, first, count, players, out)

    def choose(self, states: States, count: int, players: Array, values: Array, out: Array) -> None:
        """The best action of each state in which a player moves. Only legal ones get `values`."""
        first = 0
        while first < count:
            first = self.value_some(states, first, count, players, values)
            self.moves.pick(values, out)

    @inline
    def value_some(self, states: States, first: int, count: int, players: Array, out: Array) -> int:
        following = self.moves.expand(states, first, count, players, out)
        self.evaluator.evaluate_batch(self.moves.afterstates)
        self.moves.add_futures(out)
        return following
