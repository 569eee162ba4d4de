"""Self-play for the network, one stretch at a time, and mostly the hard ones."""

from typing import Any

import numpy as np

from plyground.core.chance import let_chance_move
from plyground.core.game import Array
from plyground.core.states import make_states
from plyground.games.game2048 import Bitboard2048
from plyground.games.game2048.beams.guide import STRETCHES, count_large, key_of
from plyground.games.game2048.beams.layout import is_in_order, put_in_order
from plyground.games.game2048.endgames.ranks import Ranks
from plyground.games.game2048.endgames.words import empty_cells
from plyground.games.game2048.nnue.features import INPUTS, read_inputs
from plyground.games.game2048.nnue.learning import GAMES, Descent, SelfPlay
from plyground.games.game2048.stretches import GRACE
from plyground.jit import inline, python_only
from plyground.jit.bits import popcount

#: Starts kept for each stretch.
_POOL = 256
#: A stretch is practised this many times as often for each large tile that is in the way.
_EMPHASIS = 2.5
#: And this many times as often if it comes before 32768, where a death costs most.
_EARLY_EMPHASIS = 3
#: Stretches with fewer large tiles count as having this many, or the network would forget them.
_LEAST_KIND = 2
#: The share of the starts whose large tiles are put in order.
_TIDIED = 0.75


class Practice(SelfPlay):
    """An episode is one stretch. It starts where a recent one of the stretch before it ended."""

    def __init__(
        self, game: Bitboard2048, descent: Descent, discount: float, trace_decay: float
    ) -> None:
        super().__init__(game, descent, discount, trace_decay, None)
        kinds = np.array([number.bit_count() for number in range(STRETCHES)])
        self.shares = _EMPHASIS ** kinds.clip(_LEAST_KIND)
        self.shares[: STRETCHES // 2] *= _EARLY_EMPHASIS
        self.ranks = Ranks(game)
        self.pools = make_states(game, STRETCHES * _POOL)
        self.pool_counts = np.zeros(STRETCHES, np.int64)
        #: The stretch that each game is in.
        self.numbers = np.zeros(GAMES, np.int64)
        #: By kind, the stretches that ended in death, and those that were passed.
        self.outcomes = np.zeros((kinds.max() + 1, 2), np.int64)

    @python_only
    def arrays(self) -> dict[str, Array]:
        own = {name: getattr(self, name) for name in ("pool_counts", "numbers", "outcomes")}
        return super().arrays() | own | {"pools": self.pools.words}

    play_window = SelfPlay.play

    def play(self, slot: int) -> tuple[int, float]:
        board, number = self.boards.get(slot), self.numbers[slot] + 1
        if self.game.tile_sum(board) >= (number << 10) + GRACE:
            self.outcomes[popcount(number - 1), 1] += 1
            if number < STRETCHES:
                place = number * _POOL + self.pool_counts[number] % _POOL
                self.pools.put(place, self.tidied(slot, board))
                self.pool_counts[number] += 1
            self.new_game(slot)
        return self.play_window(slot)

    @inline
    def discount_of(self, move: int) -> float:
        """Tiles out of order may not kill for thousands of moves, so no such move is discounted."""
        word, present = read_inputs(self.path, move * INPUTS)
        return self.discount if is_in_order(word, present) else 1.0

    def tidied(self, slot: int, board: Any) -> Any:
        """Tables keep far better order than the network does, so most starts are put in order."""
        word, present = self.ranks.coded(board)
        is_settled = count_large(word) == popcount(present) and empty_cells(word) != 0
        if is_settled and self.streams.uniform(slot) < _TIDIED:
            return self.ranks.decoded(put_in_order(key_of(word)), present)
        return board

    def end_game(self, slot: int, board: Any) -> None:
        self.outcomes[popcount(self.numbers[slot]), 0] += 1
        self.new_game(slot)

    def new_game(self, slot: int) -> None:
        number = self.numbers[slot] = self.draw_stretch(slot)
        if number:
            nth = self.streams.word(slot) % min(self.pool_counts[number], _POOL)
            board = self.pools.get(number * _POOL + nth)
        else:
            opening = self.game.initial_state()
            board = let_chance_move(self.game, opening, self.streams, slot, 0.0)[0]
        self.boards.put(slot, board)

    def draw_stretch(self, slot: int) -> int:
        """One of those that have been reached. The furthest comes often, until its pool fills."""
        reached, total = 1, self.shares[0]
        while reached < STRETCHES and self.pool_counts[reached]:
            total += self.shares[reached]
            reached += 1
        if reached < STRETCHES and self.streams.word(slot) & 1:
            return reached - 1
        number, left = 0, self.streams.uniform(slot) * total - self.shares[0]
        while left > 0 and number + 1 < reached:
            number += 1
            left -= self.shares[number]
        return number
