"""Temporal-difference learning of an n-tuple network's afterstate values, in compiled code.

One `SelfPlay` runs on each thread. They update shared weights without locks: the updates are
so sparse that collisions are rare and harmless.
"""

import numpy as np

from plyground.core.chance import let_chance_move
from plyground.core.game import Array
from plyground.core.states import Moves, make_states
from plyground.core.streams import Streams
from plyground.envs.game2048.rules import Board
from plyground.jit import Compiled, inline, python_only
from plyground.jit.bits import bit_length
from plyground.jit.memory import prefetch
from plyground.models.ntuple.values import NTupleValues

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
        # Four rows for each lane, of which its legal moves fill those before its `ends`.
        self.options = Moves(game, 4 * LANES)
        self.ends = np.zeros(LANES, np.int64)
        self.places = np.zeros((4 * LANES, network.features + 1), np.int64)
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
        """List the lane's moves, and start to load their weights."""
        self.ends[lane] = self.game.write_moves(self.boards.get(lane), self.options, 4 * lane)
        for option in range(4 * lane, self.ends[lane]):
            place = self.places[np.uint64(option)]
            self.network.locate(self.options.afterstates.get(option), place)

    @inline
    def move(self, lane: int, step: float, coherent: bool) -> None:
        network, progress = self.network, self.lanes[lane]
        best, best_total, is_over = 4 * lane, -np.inf, self.ends[lane] == 4 * lane
        for option in range(4 * lane, self.ends[lane]):
            total = network.gain(self.options.points[np.uint64(option)])
            total += network.discount * network.value_at(self.places[np.uint64(option)])
            if total > best_total:
                best, best_total = option, total
        if is_over or progress["length"] == self.window:
            self.learn(lane, 0.0 if is_over else best_total, step, coherent)
        if is_over:
            self.end_game(lane)
            return
        chosen, points = self.path[lane, progress["length"]], self.options.points[best]
        network.write_indices(self.places[best], chosen)
        if coherent:
            for feature in range(self.features):
                prefetch(self.coherence, 2 * np.int64(chosen[feature]).item())
        self.path_rewards[lane, progress["length"]] = network.gain(points)
        progress["length"] += 1
        progress["score"] += points
        board = self.game.sample(self.options.afterstates.get(best), self.streams.uniform(0))
        self.boards.put(lane, board)
        if progress["level"] < len(self.restart_tiles):
            self.remember(lane, board)

    def learn(self, lane: int, target: float, step: float, coherent: bool) -> None:
        """Move each afterstate of the path towards its λ-return. `target` is the last one's."""
        network, weights = self.network, self.network.weights
        for position in range(self.lanes[lane]["length"] - 1, -1, -1):
            indices = self.path[lane, position]
            error = np.float32(target - network.sum_at(indices))
            change = np.float32(step * error)
            if coherent:
                for feature in range(self.features):
                    weights[indices[feature]] += change * self.cohere(indices[feature], error)
            else:
                for feature in range(self.features):
                    weights[indices[feature]] += change
            if position:
                value = network.sum_at(indices)
                future = self.trace_decay * target + (1 - self.trace_decay) * value
                target = self.path_rewards[lane, position] + network.discount * future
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
        self.boards.put(lane, let_chance_move(self.game, board, self.streams, 0, 0.0)[0])
        progress = self.lanes[lane]
        progress["score"], progress["level"], progress["restarted"] = 0.0, level, level > 0
