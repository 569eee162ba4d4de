"""Temporal-difference learning of an n-tuple network's afterstate values, in compiled code.

One `SelfPlay` runs on each thread. They update shared weights without locks: the updates are
so sparse that collisions are rare and harmless.
"""

import numpy as np

from plyground.envs.game import CHANCE, Array
from plyground.envs.game2048.rules import Board
from plyground.envs.states import make_states
from plyground.envs.streams import Streams
from plyground.jit import Compiled, inline, python_only
from plyground.jit.bits import bit_length
from plyground.jit.memory import prefetch
from plyground.models.ntuple_values import NTupleValues

#: Games played side by side, so that one's weights load while another's are added up.
LANES = 2
#: Late positions kept for each restart tile.
_POOL = 1_000

_LANE = np.dtype([("score", "f8"), ("length", "i8"), ("level", "i8"), ("restarted", "i8")])


class SelfPlay(Compiled):
    """Plays greedily, and every `window` moves learns from them, last to first."""

    def __init__(
        self,
        network: NTupleValues,
        coherence: Array,
        trace_decay: float,
        window: int,
        restart_tiles: list[int],
    ) -> None:
        self.network = network
        self.game = game = network.game
        self.features = network.features
        self.coherence = coherence
        self.trace_decay = trace_decay
        self.window = window
        self.streams = Streams()
        self.lanes = np.zeros(LANES, _LANE)
        self.boards = make_states(game, LANES)
        # Each lane's four moves: afterstates, points (-1 if illegal) and weight indices.
        self.options = make_states(game, 4 * LANES)
        self.option_points = np.zeros((LANES, 4))
        self.option_indices = np.zeros((LANES, 4, network.features), np.uint64)
        # The afterstates that each lane has not yet learned from, and the reward for each.
        self.path = np.zeros((LANES, window + 1, network.features), np.uint64)
        self.path_rewards = np.zeros((LANES, window + 1))
        # Carousel shaping (Jaśkowski, 2016): games start in turn from each tile's pool.
        self.restart_tiles = np.array(restart_tiles, np.int64)
        self.pools = make_states(game, _POOL * len(restart_tiles) + 1)
        self.pool_counts = np.zeros(len(restart_tiles), np.int64)
        self.carousel = np.zeros(1, np.int64)
        # Of games played from the start, by the exponent of their largest tile.
        self.games = np.zeros(64, np.int64)
        self.total_score = np.zeros(1)

    @python_only
    def arrays(self) -> dict[str, Array]:
        """All that must be saved to carry on exactly."""
        names = ("path", "path_rewards", "pool_counts", "carousel", "games", "total_score")
        return {name: getattr(self, name) for name in names} | {
            "lanes": self.lanes.view(np.uint8),
            "boards": self.boards.words,
            "pools": self.pools.words,
            "streams": self.streams.counters,
        }

    def begin(self) -> None:
        for lane in range(LANES):
            self.new_game(lane)

    def play(self, moves: int, rate: float, coherent: bool) -> None:
        """Make at least this many moves, learning at `rate` for a whole board's value."""
        step = rate / self.network.features
        for _ in range(0, moves, LANES):
            for lane in range(LANES):
                self.look(lane)
            for lane in range(LANES):
                self.move(lane, step, coherent)

    @inline
    def look(self, lane: int) -> None:
        board = self.boards.get(lane)
        for action in range(4):
            legal, afterstate, points = self.game.attempt(board, action)
            self.option_points[lane, action] = points if legal else -1.0
            if legal:
                self.options.put(4 * lane + action, afterstate)
                indices = self.option_indices[lane, action]
                self.network.write_indices(afterstate, indices)
                for feature in range(self.features):
                    prefetch(self.network.weights, indices[feature])

    @inline
    def move(self, lane: int, step: float, coherent: bool) -> None:
        network, progress = self.network, self.lanes[lane]
        best, best_total = -1, -np.inf
        for action in range(4):
            if self.option_points[lane, action] >= 0:
                total = network.gain(self.option_points[lane, action])
                total += network.discount * self.value(self.option_indices[lane, action])
                if best < 0 or total > best_total:
                    best, best_total = action, total
        if best < 0 or progress["length"] == self.window:
            self.learn(lane, 0.0 if best < 0 else best_total, step, coherent)
        if best < 0:
            self.end_game(lane)
            return
        chosen, slot = self.option_indices[lane, best], self.path[lane, progress["length"]]
        for feature in range(self.features):
            slot[feature] = chosen[feature]
        if coherent:
            for feature in range(self.features):
                prefetch(self.coherence, 2 * np.int64(chosen[feature]).item())
        self.path_rewards[lane, progress["length"]] = network.gain(self.option_points[lane, best])
        progress["length"] += 1
        progress["score"] += self.option_points[lane, best]
        board = self.game.sample(self.options.get(4 * lane + best), self.streams.uniform(0))
        self.boards.put(lane, board)
        if progress["level"] < len(self.restart_tiles):
            self.remember(lane, board)

    @inline
    def value(self, indices: Array) -> float:
        weights = self.network.weights
        a = b = c = d = np.float32(0)  # Four sums, so that no addition waits for the last.
        for feature in range(self.features >> 2):
            a += weights[indices[np.uint64(4 * feature)]]
            b += weights[indices[np.uint64(4 * feature + 1)]]
            c += weights[indices[np.uint64(4 * feature + 2)]]
            d += weights[indices[np.uint64(4 * feature + 3)]]
        return float((a + b) + (c + d))

    def learn(self, lane: int, target: float, step: float, coherent: bool) -> None:
        """Move each afterstate of the path towards its λ-return. `target` is the last one's."""
        weights = self.network.weights
        for position in range(self.lanes[lane]["length"] - 1, -1, -1):
            indices = self.path[lane, position]
            error = np.float32(target - self.value(indices))
            change = np.float32(step * error)
            if coherent:
                for feature in range(self.features):
                    weights[indices[feature]] += change * self.cohere(indices[feature], error)
            else:
                for feature in range(self.features):
                    weights[indices[feature]] += change
            if position:
                future = self.trace_decay * target + (1 - self.trace_decay) * self.value(indices)
                target = self.path_rewards[lane, position] + self.network.discount * future
        self.lanes[lane]["length"] = 0

    @inline
    def cohere(self, index: int, error: np.float32) -> np.float32:
        """Temporal coherence (Beal and Smith, 1999): a weight whose errors cancel slows down."""
        first = np.uint64(2) * np.uint64(index)
        second = first + np.uint64(1)
        signed, absolute = self.coherence[first], self.coherence[second]
        self.coherence[first], self.coherence[second] = signed + error, absolute + abs(error)
        tiny = np.float32(1e-20)  # An untouched weight learns at the full rate.
        return np.float32((abs(signed) + tiny) / (absolute + tiny))

    def remember(self, lane: int, board: Board) -> None:
        level = self.lanes[lane]["level"]
        if self.game.tiles_present(board) >= self.restart_tiles[level]:
            self.pools.put(level * _POOL + self.pool_counts[level] % _POOL, board)
            self.pool_counts[level] += 1
            self.lanes[lane]["level"] += 1

    def end_game(self, lane: int) -> None:
        if not self.lanes[lane]["restarted"]:
            self.games[bit_length(self.game.statistic(self.boards.get(lane))) - 1] += 1
            self.total_score[0] += self.lanes[lane]["score"]
        self.new_game(lane)

    def new_game(self, lane: int) -> None:
        level = self.carousel[0]
        if level > len(self.restart_tiles) or (level and not self.pool_counts[level - 1]):
            level = 0
        self.carousel[0] = level + 1
        board = self.game.initial_state()
        if level:
            kept = min(self.pool_counts[level - 1], _POOL)
            board = self.pools.get((level - 1) * _POOL + self.streams.word(0) % kept)
        while self.game.to_move(board) == CHANCE:
            board = self.game.sample(board, self.streams.uniform(0))
        self.boards.put(lane, board)
        progress = self.lanes[lane]
        progress["score"], progress["level"], progress["restarted"] = 0.0, level, level > 0
