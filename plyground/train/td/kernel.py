"""Temporal-difference learning of an n-tuple network's afterstate values, from its own games.

One `SelfPlay` runs on each thread. They update shared weights without locks: the updates are
so sparse that collisions are rare and harmless. Values and rewards are player 0's.
"""

from typing import Any, NamedTuple

import numpy as np

from plyground.core.chance import let_chance_move
from plyground.core.game import TERMINAL, Array, sign_for
from plyground.core.states import Moves, make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled, Fixed, inline, is_compiled, python_only
from plyground.jit.bits import bit_length
from plyground.models.ntuple.values import NTupleValues
from plyground.train.td.paths import Paths

#: Games played side by side, so that one's weights load while another's are added up.
LANES = 2
NEVER = 2**62
#: Late positions kept for each restart tile.
_POOL = 1_000

_LANE = np.dtype([("score", "f8"), ("length", "i8"), ("level", "i8"), ("restarted", "i8")])


class Variety(NamedTuple):
    """What keeps a greedy player from playing the same games, or one game for ever."""

    #: A game opens with up to this many random moves, which are not learned from.
    opening_moves: int
    #: The chance of a random move, in each of a game's first `exploring_moves`.
    exploration: float
    exploring_moves: int
    #: A game is left after this many moves.
    longest: int


class SelfPlay(Compiled):
    """Plays greedily, and learns from the moves once they fill a path, last to first."""

    def __init__(
        self, network: NTupleValues, paths: Paths, variety: Variety, restart_tiles: list[int]
    ) -> None:
        self.network = network
        self.reader = network.reader
        self.game = game = network.game
        self.paths = paths
        self.window = paths.rewards.shape[1] - 1
        self.opening_moves, self.exploration, self.exploring_moves, self.longest = variety
        self.strays = Fixed(variety.exploration > 0 or variety.longest < NEVER)
        self.chance_scores = Fixed(game.offers("chance_points"))
        self.streams = Streams()
        self.lanes = np.zeros(LANES, _LANE)
        self.boards = make_states(game, LANES)
        #: Each lane's moves so far, and the reward from chance since its last one.
        self.ages, self.windfalls = np.zeros(LANES, np.int64), np.zeros(LANES)
        # A row for each lane and action, of which its legal moves fill those before its `ends`.
        self.options = Moves(game, game.num_actions * LANES)
        self.places = self.reader.new_places(game.num_actions * LANES)
        self.movers, self.ends = np.zeros((2, LANES), np.int64)
        # Carousel shaping (Jaśkowski, 2016): games start in turn from each tile's pool.
        self.restart_tiles = np.array(restart_tiles, np.int64)
        self.pools = make_states(game, _POOL * len(restart_tiles) + 1)
        self.pool_counts = np.zeros(len(restart_tiles), np.int64)
        self.carousel = np.zeros(1, np.int64)
        # Of games played from the start, by the binary exponent of their statistic.
        self.games = np.zeros(64, np.int64)
        self.total_score = np.zeros(1)

    @python_only
    def arrays(self) -> dict[str, Array]:
        """All that must be saved to carry on exactly. A Python game's states cannot be."""
        arrays: dict[str, Array] = {"games": self.games, "total_score": self.total_score}
        arrays |= {"streams": self.streams.counters, "tally": self.paths.tally.view(np.uint8)}
        if is_compiled(self.game):
            names = ("ages", "windfalls", "pool_counts", "carousel")
            arrays |= {name: getattr(self, name) for name in names}
            arrays |= {"path": self.paths.indices, "path_rewards": self.paths.rewards}
            arrays |= {"boards": self.boards.words, "pools": self.pools.words}
            arrays |= {"lanes": self.lanes.view(np.uint8)}
        return arrays

    def begin(self) -> None:
        for lane in range(LANES):
            self.new_game(lane)

    def play(self, moves: int, rate: float, coherent: bool) -> None:
        """Make at least this many moves, learning at `rate` for a whole board's value."""
        for _ in range(0, moves, LANES):
            for lane in range(LANES):
                self.look(lane)
            for lane in range(LANES):
                self.move(lane, rate, coherent)

    @inline
    def look(self, lane: int) -> None:
        """List the lane's moves, and start to load their weights."""
        board, first = self.boards.get(lane), self.game.num_actions * lane
        self.movers[lane] = mover = self.game.to_move(board)
        end = first if mover == TERMINAL else self.game.write_moves(board, self.options, first)
        if end == first and mover != TERMINAL:
            raise ValueError("A player is to move but has no legal action. Run check_game.")
        self.ends[lane] = end
        for option in range(first, end):
            self.reader.locate(self.options.afterstates.get(option), self.places[np.uint64(option)])

    @inline
    def move(self, lane: int, rate: float, coherent: bool) -> None:
        progress, first, end = self.lanes[lane], self.game.num_actions * lane, self.ends[lane]
        sign = sign_for(self.game, self.movers[lane], 0)
        best, best_worth = first, -np.inf
        for option in range(first, end):
            worth = self.worth(option, sign)
            if worth > best_worth:
                best, best_worth = option, worth
        choice, is_over = best, end == first
        if self.strays and not is_over:
            is_over = self.ages[lane] >= self.longest
            if (
                self.ages[lane] < self.exploring_moves
                and self.streams.uniform(0) < self.exploration
            ):
                choice = first + self.streams.word(0) % (end - first)
            self.ages[lane] += 1
        # A path ends before a random move, so that the values are those of the best play.
        is_last = is_over or choice != best or self.reader.is_final(self.places[np.uint64(best)])
        if is_last or progress["length"] == self.window:
            target = self.windfall(lane) + (0.0 if end == first else sign * best_worth)
            self.paths.learn(lane, progress["length"], target, rate, coherent)
            progress["length"] = 0
        if is_over:
            self.end_game(lane)
        else:
            self.take(lane, choice, sign, coherent)

    @inline
    def worth(self, option: int, sign: float) -> float:
        """A move's reward and the value after it, to the player who makes it."""
        network, place = self.network, self.places[np.uint64(option)]
        reward = network.gain(self.options.points[np.uint64(option)])
        if self.reader.is_final(place):
            return reward
        return reward + sign * network.discount * network.sums.value(self.reader.total_at(place))

    @inline
    def windfall(self, lane: int) -> float:
        return float(self.windfalls[lane]) if self.chance_scores else 0.0

    @inline
    def take(self, lane: int, option: int, sign: float, coherent: bool) -> None:
        progress, points, place = self.lanes[lane], self.options.points[option], self.places[option]
        if not self.reader.is_final(place):
            chosen = self.paths.indices[lane, progress["length"]]
            self.reader.write_indices(place, chosen)
            if coherent:
                self.paths.prepare(chosen)
            reward = self.windfall(lane) + sign * self.network.gain(points)
            self.paths.rewards[lane, progress["length"]] = reward
            progress["length"] += 1
        board = self.options.afterstates.get(option)
        board, _, luck = let_chance_move(self.game, board, self.streams, 0, 0.0)
        self.boards.put(lane, board)
        progress["score"] += sign * points + luck
        if self.chance_scores:
            self.windfalls[lane] = self.network.gain(luck) if luck else 0.0
        if progress["level"] < len(self.restart_tiles):
            self.remember(lane, board)

    def remember(self, lane: int, board: Any) -> None:
        level = self.lanes[lane]["level"]
        if self.reader.milestone(board) >= self.restart_tiles[level]:
            self.pools.put(level * _POOL + self.pool_counts[level] % _POOL, board)
            self.pool_counts[level] += 1
            self.lanes[lane]["level"] += 1

    def end_game(self, lane: int) -> None:
        if not self.lanes[lane]["restarted"]:
            self.games[bit_length(max(self.game.statistic(self.boards.get(lane)), 1)) - 1] += 1
            self.total_score[0] += self.lanes[lane]["score"]
        self.new_game(lane)

    def new_game(self, lane: int) -> None:
        game, level = self.game, self.carousel[0]
        if level > len(self.restart_tiles) or (level and not self.pool_counts[level - 1]):
            level = 0
        self.carousel[0] = level + 1
        board, random_moves = game.initial_state(), 0
        if level:
            kept = min(self.pool_counts[level - 1], _POOL)
            board = self.pools.get((level - 1) * _POOL + self.streams.word(0) % kept)
        elif self.opening_moves:
            random_moves = self.streams.word(0) % (self.opening_moves + 1)
        board, mover, score = let_chance_move(game, board, self.streams, 0, 0.0)
        while random_moves and mover != TERMINAL:
            after, points = game.apply(board, game.random_action(board, self.streams.uniform(0)))
            score += sign_for(game, mover, 0) * points
            board, mover, score = let_chance_move(game, after, self.streams, 0, score)
            random_moves -= 1
        self.boards.put(lane, board)
        progress, self.ages[lane] = self.lanes[lane], 0
        progress["score"], progress["level"], progress["restarted"] = score, level, level > 0
