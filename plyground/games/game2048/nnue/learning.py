"""TD(λ) for the network, on its own greedy games, with the gradients written out by hand.

The rows of the first layer that a board used move at once. The dense layers move by Adam.
"""

import math
from typing import Any

import numpy as np

from plyground.core.chance import let_chance_move
from plyground.core.game import TERMINAL, Array
from plyground.core.starts import Curriculum, make_starts
from plyground.core.states import Moves, make_states
from plyground.core.streams import Streams
from plyground.games.game2048 import Bitboard2048
from plyground.games.game2048.nnue.features import INPUTS
from plyground.games.game2048.nnue.network import LEAK, Network, risk_of
from plyground.jit import Compiled, inline, python_only
from plyground.jit.bits import bit_length
from plyground.jit.literals import add_to, literal
from plyground.jit.memory import prefetch, tail
from plyground.jit.vectors import load, multiply_add, select, splat, store

#: Games that take turns, each for `WINDOW` moves, so that one of Adam's batches has many.
GAMES, WINDOW, BATCH = 64, 16, 512
#: A row's rate starts at 1 + `_LEAST_RATE`, and falls to that with the root of its visits.
_LEAST_RATE, _SETTLING_VISITS = 0.15, 10_000
#: How quickly the running means follow: of Adam's two moments, and of the gradients' size.
_MOMENTUM, _SQUARES, _SIZES = 0.1, 0.001, 0.0001
_EPSILON = 1e-12
_COUNTS = np.dtype([("boards", "i8"), ("batches", "i8"), ("size", "f8"), ("squared_error", "f8")])


class Descent(Compiled):
    """Gradient descent on the cross-entropy between a board's risk and its target."""

    def __init__(self, network: Network, visits: Array) -> None:
        self.network = network
        #: How often each row of the first layer has been trained.
        self.visits = visits
        self.gradient, self.momentum, self.squares = np.zeros((3, len(network.dense)), np.float32)
        #: The dense layer's weights with a row for each of its units, for the backward pass.
        self.transposed = np.zeros(network.width * network.hidden, np.float32)
        self.slopes = np.zeros(network.hidden, np.float32)
        self.counts = np.zeros(1, _COUNTS)
        self.counts["size"] = 0.25

    def fit(self, inputs: Any, at: int, target: float, rate: float) -> None:
        """Move one board's risk about `rate` of the way to the target, by its rows alone."""
        network, counts, visits = self.network, self.counts[0], tail(self.visits, 0)
        width = literal(network, "width")
        hidden = literal(network, "hidden")
        for nth in range(INPUTS):
            prefetch(visits, inputs[at + nth])
        risk = risk_of(network.logit(inputs, at))
        error, gradient, table = risk - target, tail(self.gradient, 0), tail(network.table, 0)

        # The logit's slope by each unit's sum. Times the error, they descend the loss.
        first, second = load(network.first, 0, width), load(network.second, 0, hidden)
        outputs = load(network.dense, network.output_weights, hidden)
        by_second = select(second > 0, outputs, LEAK * outputs)
        store(self.slopes, 0, by_second)
        slopes, transposed = tail(self.slopes, 0), tail(self.transposed, 0)
        a = b = splat(0.0, first, width)
        for unit in range(0, hidden, 2):
            a = multiply_add(slopes[unit], load(transposed, unit * width, width), a)
            b = multiply_add(slopes[unit + 1], load(transposed, (unit + 1) * width, width), b)
        by_first = select(first > 0, a + b, LEAK * (a + b))

        activations, blame = tail(network.first, 0), error * by_second
        for unit in range(width):
            add_to(gradient, unit * hidden, activations[unit], blame, hidden)
        add_to(gradient, network.embedding_bias, error, by_first, width)
        add_to(gradient, network.hidden_bias, error, by_second, hidden)
        add_to(gradient, network.output_weights, error, second, hidden)
        gradient[network.output_bias] += error

        # Dividing by how much a step changes the risk frees the rate from the dense layers' scale.
        size = network.add_up(by_first * by_first, width) * risk * (1 - risk)
        counts["size"] += _SIZES * (size - counts["size"])
        step = np.float32(2 * rate * error / (INPUTS * (counts["size"] + size + _EPSILON)))
        for nth in range(INPUTS):
            row = inputs[at + nth]
            visits[row] += np.float32(1)
            age = np.float32(1) + visits[row] * np.float32(1 / _SETTLING_VISITS)
            share = np.float32(_LEAST_RATE) + np.float32(1) / np.sqrt(age)
            add_to(table, row * width, step * share, by_first, width)
        counts["boards"] += 1
        counts["squared_error"] += error * error

    def step_dense(self, rate: float) -> None:
        """Adam's step, by the gradient of the boards since the last."""
        counts, dense = self.counts[0], self.network.dense
        counts["batches"] += 1
        step = np.float32(rate * math.sqrt(1 - (1 - _SQUARES) ** float(counts["batches"])))
        gradient, momentum, squares = self.gradient, self.momentum, self.squares
        for at in range(len(dense)):
            momentum[at] += np.float32(_MOMENTUM) * (gradient[at] - momentum[at])
            squares[at] += np.float32(_SQUARES) * (gradient[at] * gradient[at] - squares[at])
            dense[at] += step * momentum[at] / np.sqrt(squares[at] + np.float32(_EPSILON))
            gradient[at] = 0
        self.transpose()

    def transpose(self) -> None:
        width, hidden = self.network.width, self.network.hidden
        dense, transposed = tail(self.network.dense, 0), tail(self.transposed, 0)
        for unit in range(hidden):
            for source in range(width):
                transposed[unit * width + source] = dense[source * hidden + unit]


class SelfPlay(Compiled):
    """One for each thread. They share the weights with no locks, as collisions are harmless."""

    def __init__(
        self,
        game: Bitboard2048,
        descent: Descent,
        discount: float,
        trace_decay: float,
        curriculum: Curriculum | None,
    ) -> None:
        self.game = game
        self.descent = descent
        self.network = descent.network
        self.discount, self.trace_decay = discount, trace_decay
        self.streams = Streams(GAMES)
        self.starts = make_starts(game, GAMES, curriculum)
        self.boards, self.scores = make_states(game, GAMES), np.zeros(GAMES)
        self.options = Moves(game, game.num_actions + 1)
        self.option_inputs = np.zeros(game.num_actions * INPUTS, np.int32)
        #: The inputs of each afterstate in a window, and its risk when it was chosen.
        self.path, self.risks = np.zeros(WINDOW * INPUTS, np.int32), np.zeros(WINDOW)
        #: Of games played from the opening: their count by the largest tile's exponent, and score.
        self.games, self.total_score = np.zeros(64, np.int64), np.zeros(1)

    @python_only
    def arrays(self) -> dict[str, Array]:
        """All that must be saved, beside the shared weights and visits, to carry on exactly."""
        descent, starts = self.descent, vars(self.starts)
        arrays = {"streams": self.streams.counters, "boards": self.boards.words}
        arrays |= {name: getattr(self, name) for name in ("scores", "games", "total_score")}
        arrays |= {name: getattr(descent, name) for name in ("gradient", "momentum", "squares")}
        arrays |= {name: one for name, one in starts.items() if isinstance(one, np.ndarray)}
        arrays |= {"pools": starts["pools"].words} if "pools" in starts else {}
        return arrays | {"counts": descent.counts.view(np.uint8)}

    def begin(self) -> None:
        for slot in range(GAMES):
            self.new_game(slot)

    def learn(self, least_moves: int, rate: float, dense_rate: float) -> int:
        """Give every game its turn, until there have been this many moves. Returns how many."""
        descent, counts, done = self.descent, self.descent.counts[0], 0
        descent.transpose()
        while done < least_moves:
            for slot in range(GAMES):
                length, later = self.play(slot)
                for move in range(length - 1, -1, -1):
                    target = self.discount_of(move) * later
                    descent.fit(tail(self.path, 0), move * INPUTS, target, rate)
                    later = self.trace_decay * target + (1 - self.trace_decay) * self.risks[move]
                    if counts["boards"] % BATCH == 0:
                        descent.step_dense(dense_rate)
                done += length
        return done

    def play(self, slot: int) -> tuple[int, float]:
        """Fill `path`. Returns its length, and the risk of the afterstate that would come next."""
        board, path = self.boards.get(slot), tail(self.path, 0)
        inputs, length = tail(self.option_inputs, 0), 0
        while True:
            best, risk = self.choose(board)
            if length == WINDOW:
                self.boards.put(slot, board)
                return length, risk
            for nth in range(INPUTS):
                path[length * INPUTS + nth] = inputs[best * INPUTS + nth]
            self.risks[length] = risk
            length += 1
            after = self.options.afterstates.get(best)
            board, mover, _ = let_chance_move(self.game, after, self.streams, slot, 0.0)
            self.scores[slot] += self.options.points[best]
            if mover == TERMINAL:
                self.end_game(slot, board)
                # No move is to come, so the target is 1.
                return length, 1 / self.discount_of(length - 1)
            self.starts.remember(slot, board)

    @inline
    def discount_of(self, move: int) -> float:
        """That of an afterstate in `path`."""
        return self.discount

    @inline
    def choose(self, board: Any) -> tuple[int, float]:
        """The row in `options` of the safest move, and its risk."""
        network, inputs = self.network, tail(self.option_inputs, 0)
        count = self.game.write_moves(board, self.options, 0)
        for option in range(count):
            network.locate(self.options.afterstates.get(option), inputs, option * INPUTS)
        best, most = 0, -np.inf
        for option in range(count):
            logit = network.logit(inputs, option * INPUTS)
            best, most = option if logit > most else best, max(most, logit)
        return best, risk_of(most)

    def end_game(self, slot: int, board: Any) -> None:
        if self.starts.is_whole[slot]:
            self.games[bit_length(self.game.statistic(board)) - 1] += 1
            self.total_score[0] += self.scores[slot]
        self.new_game(slot)

    def new_game(self, slot: int) -> None:
        mover = TERMINAL
        while mover == TERMINAL:
            start = self.starts.pick(slot, self.streams)
            board, mover, _ = let_chance_move(self.game, start, self.streams, slot, 0.0)
            self.boards.put(slot, board)
        self.scores[slot] = 0.0
