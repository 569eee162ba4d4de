"""Positions that are valued together, with what an evaluator makes of them."""

from typing import Any

import numpy as np

from plyground.core.game import AnyGame, Array, sign_for
from plyground.core.states import make_states, state_bytes
from plyground.core.streams import STREAMS, Streams
from plyground.jit import Compiled, inline
from plyground.util.limits import check_memory

#: The rows of a batch that feeds a network, which bounds the memory of one call.
NETWORK_ROWS = 16_384


class Batch(Compiled):
    """A search adds states, and an evaluator fills in their `values`, and `priors` if wanted."""

    def __init__(
        self, game: AnyGame, capacity: int, *, priors: bool = False, streams: Streams | None = None
    ) -> None:
        width = game.players * game.points_per_player
        row_bytes = state_bytes(game) + 32 + 8 * width + 8 * game.num_actions * priors
        check_memory(f"A batch of {capacity:,} positions", capacity * row_bytes)
        self.game = game
        self.capacity = capacity
        self.size = np.zeros(1, np.int64)
        self.states = make_states(game, capacity)
        #: The player whose value each row holds, and what the row stands for to its search.
        self.players = np.zeros(capacity, np.int64)
        self.origins = np.zeros(capacity, np.int64)
        self.values = np.zeros(capacity)
        #: Where each player has its own points, some evaluators also give every player's value.
        self.all_values = np.zeros((capacity, width))
        self.priors = np.zeros((capacity * priors, game.num_actions))
        #: Each search draws from streams of its own, so it is the same alone as among others.
        self.streams = streams or Streams(STREAMS)
        self.searches = np.zeros(capacity, np.int64)

    @inline
    def add(self, state: Any, player: int, origin: int) -> int:
        row: int = self.size[0]
        if not 0 <= row < self.capacity:
            raise IndexError("The batch is full.")
        self.states.put(row, state)
        self.players[row], self.origins[row], self.size[0] = player, origin, row + 1
        return row

    @inline
    def word(self, row: Any, purpose: int) -> int:
        """63 random bits from one of the streams of this row's search."""
        return self.streams.word(STREAMS * self.searches[row] + purpose)

    def take_values(self, values: Array, of_movers: bool) -> None:
        """Take player 0's values, or each mover's, which are player 0's where chance moves."""
        for row in range(self.size[0]):
            holder = max(self.game.to_move(self.states.get(row)), 0) if of_movers else 0
            self.values[row] = sign_for(self.game, holder, self.players[row]) * values[row]

    def take_all_values(self, values: Array, from_movers: bool) -> None:
        """Take a row of every player's values, which starts at player 0 or at the mover."""
        players = self.game.players
        for row in range(self.size[0]):
            first = max(self.game.to_move(self.states.get(row)), 0) if from_movers else 0
            for nth in range(players):
                self.all_values[row, (first + nth) % players] = values[row, nth]
            self.values[row] = self.all_values[row, self.players[row]]

    @inline
    def value_to(self, row: int, player: int) -> float:
        """A row's value to any player, once an evaluator from `for_all_players` has been."""
        if self.game.points_per_player:
            return float(self.all_values[row, player])
        return float(sign_for(self.game, self.players[row], player) * self.values[row])
