"""TD(λ) for the network, on greedy games that start at any stage.

They do not use the tables. Look-ups would take most of the time, and a network that is made to
follow them in training learns to stay out of them.
"""

from typing import Any

import numpy as np

from plyground.core.actor import Actor
from plyground.core.streams import Streams
from plyground.games.game2048.endgames.network import PLACES, SteeringNetwork
from plyground.games.game2048.endgames.ranks import MOVE, Ranks
from plyground.games.game2048.endgames.words import code_at, empty_cells
from plyground.jit import Compiled, inline
from plyground.jit.bits import bit_length, deposit, popcount
from plyground.jit.memory import prefetch

#: How many large tiles an episode starts with: one of these, at random.
_LARGE_TILES = (0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 5)
_LONGEST_EPISODE = 2_000
_SMALL_TILES = 5


class SteeringSelfPlay(Compiled):
    """One for each thread. They share the weights with no locks, as collisions are harmless."""

    def __init__(self, ranks: Ranks, network: SteeringNetwork, trace_decay: float) -> None:
        self.ranks = ranks
        self.network = network
        self.trace_decay = trace_decay
        self.four_probability = ranks.game.four_probability
        self.streams = Streams()
        self.path = np.zeros(_LONGEST_EPISODE, np.int64)
        self.moves = np.zeros(5, MOVE)
        #: Moves, deaths, and the sum of the squared errors.
        self.tally = np.zeros(3)

    def learn(self, least_moves: int, rate: float) -> int:
        """Play whole episodes, and learn from each backwards. Returns how many moves they had."""
        done = 0
        while done < least_moves:
            length, last_loss = self.play()
            self.look_back(length, last_loss, rate)
            done += length
        self.tally[0] += done
        return done

    def play(self) -> tuple[int, float]:
        """Fill `path` with afterstates. Returns their number, and the loss after the last."""
        (afterstate, present), loss = self.made_up(), 0.0
        for length in range(1, len(self.path) + 1):
            self.path[length - 1] = afterstate
            empty = empty_cells(afterstate)
            cell = deposit(1 << self.streams.word(0) % popcount(empty), empty)
            state = afterstate | cell << (self.streams.uniform(0) < self.four_probability)
            end = self.ranks.write_moves(state, present, self.moves, 0)
            if not end:
                self.tally[1] += 1
                return length, 1.0
            move = self.moves[self.best(end)]
            afterstate, present, loss = move["word"], move["present"], move["loss"]
        return len(self.path), loss

    @inline
    def best(self, end: int) -> int:
        """The row of the best of the listed moves."""
        moves, best = self.moves, 0
        for row in range(end):
            moves[row]["loss"] = self.network.loss(moves[row]["word"])
        for row in range(1, end):
            best = row if moves[row]["loss"] < moves[best]["loss"] else best
        return best

    def look_back(self, length: int, later: float, rate: float) -> None:
        network, tuples = self.network, len(self.network.masks)
        for step in range(length - 1, -1, -1):
            afterstate, coming = self.path[step], self.path[max(step - 3, 0)]
            for which in range(tuples):
                prefetch(network.weights, network.index(coming, which))
            target, loss = network.backed_up(afterstate, later), network.loss(afterstate)
            change = rate * (target - loss)
            for which in range(tuples):
                index = np.uint64(network.index(afterstate, which))
                network.weights[index] += np.float32(change / tuples)
            later = self.trace_decay * target + (1 - self.trace_decay) * (loss + change)
            self.tally[2] += (target - loss) ** 2

    def made_up(self) -> tuple[int, int]:
        """An afterstate with its tiles from 128 up in their places, and a few small ones."""
        game, streams = self.ranks.game, self.streams
        wanted, large = _LARGE_TILES[streams.word(0) % len(_LARGE_TILES)], -1
        while popcount(large) != wanted:
            large = streams.word(0) % 64
        tiles, word = large << 10 | streams.word(0) % 8 << 7, 0
        for _ in range(_SMALL_TILES):
            cell = streams.word(0) % 16
            word |= (code_at(word, cell) == 0) * (1 + streams.word(0) % 3) << 4 * cell
        board = self.ranks.decoded(word, 0)
        for cell in PLACES:
            if tiles:
                board = game.with_exponent(board, cell >> 2, cell & 3, bit_length(tiles) - 1)
                tiles ^= 1 << bit_length(tiles) - 1
        for action in (0, 3):
            board = game.attempt(board, action)[1]
        return self.ranks.coded(board)


class SteeringActor(Actor):
    """Plays by the network alone, for a learning curve."""

    def __init__(self, ranks: Ranks, network: SteeringNetwork) -> None:
        super().__init__(ranks.game)
        self.ranks = ranks
        self.network = network

    def choose(self, state: Any, word: int) -> int:
        best, least = 0, np.inf
        for action in range(4):
            is_legal, afterstate, _ = self.game.attempt(state, action)
            loss = self.network.loss(self.ranks.coded(afterstate)[0])
            if is_legal and not loss >= least:  # A diverged network must move too.
                best, least = action, loss
        return best
