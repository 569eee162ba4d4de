"""Temporal-difference learning of an n-tuple network's afterstate values, from its own games.

One `SelfPlay` runs on each thread. They update shared weights without locks: the updates are
so sparse that collisions are rare and harmless. Values and rewards are player 0's.
"""

from typing import Any, NamedTuple

import numpy as np

from plyground.core.chance import let_chance_move
from plyground.core.game import TERMINAL, Array, sign_for
from plyground.core.moves import NO_LEGAL_ACTION
from plyground.core.shaping import UsersReward, make_reward, unrewarded
from plyground.core.starts import POOL, Curriculum, make_starts
from plyground.core.states import Moves, make_states
from plyground.core.streams import Streams
from plyground.jit import Compiled, Fixed, inline, is_compiled, python_only
from plyground.jit.bits import bit_length
from plyground.models.ntuple.values import NTupleValues
from plyground.train.td.paths import Paths

#: Games played side by side, one to a slot, so one's weights load while another's are added up.
SLOTS = 2
NEVER = 2**62

_SLOT = np.dtype([("score", "f8"), ("length", "i8"), ("level", "i8"), ("restarted", "i8")])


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
        self,
        network: NTupleValues,
        paths: Paths,
        variety: Variety,
        restart_tiles: list[int],
        starts: Curriculum | None = None,
    ) -> None:
        self.network = network
        self.reader = network.reader
        self.game = game = unrewarded(network.game)
        self.reward = make_reward(game)
        self.is_shaped = Fixed(isinstance(self.reward, UsersReward))
        self.paths = paths
        self.window = paths.rewards.shape[1] - 1
        self.opening_moves, self.exploration, self.exploring_moves, self.longest = variety
        self.strays = Fixed(variety.exploration > 0 or variety.longest < NEVER)
        self.chance_scores = Fixed(network.game.offers("chance_points"))
        self.streams = Streams()
        self.slots = np.zeros(SLOTS, _SLOT)
        self.boards = make_states(game, SLOTS)
        #: Each slot's moves so far, and the reward from chance since its last one.
        self.ages, self.chance_rewards = np.zeros(SLOTS, np.int64), np.zeros(SLOTS)
        # A row for each slot and action, of which its legal moves fill those before its `ends`.
        self.options = Moves(game, game.num_actions * SLOTS)
        #: What the network's `gain` is taken of: their points, or a user's rewards.
        self.earned = self.options.points.copy() if self.is_shaped else self.options.points
        self.places = self.reader.new_places(game.num_actions * SLOTS)
        self.movers, self.ends = np.zeros((2, SLOTS), np.int64)
        # Carousel shaping (Jaśkowski, 2016): games start in turn from each tile's pool.
        self.restart_tiles = np.array(restart_tiles, np.int64)
        self.pools = make_states(game, POOL * len(restart_tiles) + 1)
        self.pool_counts = np.zeros(len(restart_tiles), np.int64)
        self.carousel = np.zeros(1, np.int64)
        self.starts = make_starts(game, 1, starts)
        # Of games played from the start, by the binary exponent of their statistic.
        self.games = np.zeros(64, np.int64)
        self.total_score = np.zeros(1)

    @python_only
    def arrays(self) -> dict[str, Array]:
        """All that must be saved to carry on exactly. A Python game's states cannot be."""
        arrays: dict[str, Array] = {"games": self.games, "total_score": self.total_score}
        arrays |= {"streams": self.streams.counters, "tally": self.paths.tally.view(np.uint8)}
        if is_compiled(self.game):
            names = ("ages", "pool_counts", "carousel")
            arrays |= {name: getattr(self, name) for name in names}
            arrays |= {"path": self.paths.indices, "path_rewards": self.paths.rewards}
            arrays |= {"boards": self.boards.words, "pools": self.pools.words}
            # Checkpoints have these two under other names.
            arrays |= {"lanes": self.slots.view(np.uint8), "windfalls": self.chance_rewards}
        return arrays

    def begin(self) -> None:
        for slot in range(SLOTS):
            self.new_game(slot)

    def play(self, moves: int, rate: float, coherent: bool) -> None:
        """Make at least this many moves, learning at `rate` for a whole board's value."""
        for _ in range(0, moves, SLOTS):
            for slot in range(SLOTS):
                self.look(slot)
            for slot in range(SLOTS):
                self.move(slot, rate, coherent)

    @inline
    def look(self, slot: int) -> None:
        """List the slot's moves, and start to load their weights."""
        board, first = self.boards.get(slot), self.game.num_actions * slot
        self.movers[slot] = mover = self.game.to_move(board)
        end = first if mover == TERMINAL else self.game.write_moves(board, self.options, first)
        if end == first and mover != TERMINAL:
            raise ValueError(NO_LEGAL_ACTION)
        self.ends[slot] = end
        for option in range(first, end):
            self.reader.locate(self.options.afterstates.get(option), self.places[np.uint64(option)])
        for option in range(first, end if self.is_shaped else first):
            row, options = np.uint64(option), self.options
            after = options.afterstates.get(option)
            reward = self.reward.of_move(board, options.actions[row], after, options.points[row])
            self.earned[row] = reward + self.on_arrival(after)

    @inline
    def on_arrival(self, state: Any) -> float:
        """A user's `final`, if the game is over."""
        is_paid = self.is_shaped and self.reward.final != 0
        return self.reward.final if is_paid and self.game.to_move(state) == TERMINAL else 0.0

    @inline
    def move(self, slot: int, rate: float, coherent: bool) -> None:
        progress, first, end = self.slots[slot], self.game.num_actions * slot, self.ends[slot]
        sign = sign_for(self.game, self.movers[slot], 0)
        best, best_worth = first, -np.inf
        for option in range(first, end):
            worth = self.worth(option, sign)
            if worth > best_worth:
                best, best_worth = option, worth
        choice, is_over = best, end == first
        if self.strays and not is_over:
            is_over = self.ages[slot] >= self.longest
            if (
                self.ages[slot] < self.exploring_moves
                and self.streams.uniform(0) < self.exploration
            ):
                choice = first + self.streams.word(0) % (end - first)
            self.ages[slot] += 1
        # A path ends before a random move, so that the values are those of the best play.
        is_last = is_over or choice != best or self.reader.is_final(self.places[np.uint64(best)])
        if is_last or progress["length"] == self.window:
            target = self.chance_reward(slot) + (0.0 if end == first else sign * best_worth)
            self.paths.learn(slot, progress["length"], target, rate, coherent)
            progress["length"] = 0
        if is_over:
            self.end_game(slot)
        else:
            self.take(slot, choice, sign, coherent)

    @inline
    def worth(self, option: int, sign: float) -> float:
        """A move's reward and the value after it, to the player who makes it."""
        network, place = self.network, self.places[np.uint64(option)]
        reward = network.gain(self.earned[np.uint64(option)])
        if self.reader.is_final(place):
            return reward
        return reward + sign * network.discount * network.sums.value(self.reader.total_at(place))

    @inline
    def chance_reward(self, slot: int) -> float:
        return float(self.chance_rewards[slot]) if self.chance_scores else 0.0

    @inline
    def take(self, slot: int, option: int, sign: float, coherent: bool) -> None:
        progress, points, place = self.slots[slot], self.options.points[option], self.places[option]
        if not self.reader.is_final(place):
            chosen = self.paths.indices[slot, progress["length"]]
            self.reader.write_indices(place, chosen)
            if coherent:
                self.paths.prepare(chosen)
            reward = self.chance_reward(slot) + sign * self.network.gain(self.earned[option])
            self.paths.rewards[slot, progress["length"]] = reward
            progress["length"] += 1
        after = self.options.afterstates.get(option)
        board, _, luck = let_chance_move(self.game, after, self.streams, 0, 0.0)
        self.boards.put(slot, board)
        progress["score"] += sign * points + luck
        if self.chance_scores:
            luck += self.on_arrival(board) - self.on_arrival(after)
            self.chance_rewards[slot] = self.network.gain(luck) if luck else 0.0
        if progress["level"] < len(self.restart_tiles):
            self.remember(slot, board)

    def remember(self, slot: int, board: Any) -> None:
        level = self.slots[slot]["level"]
        if self.reader.milestone(board) >= self.restart_tiles[level]:
            self.pools.put(level * POOL + self.pool_counts[level] % POOL, board)
            self.pool_counts[level] += 1
            self.slots[slot]["level"] += 1

    def end_game(self, slot: int) -> None:
        if not self.slots[slot]["restarted"]:
            self.games[bit_length(max(self.game.statistic(self.boards.get(slot)), 1)) - 1] += 1
            self.total_score[0] += self.slots[slot]["score"]
        self.new_game(slot)

    def new_game(self, slot: int) -> None:
        game, level = self.game, self.carousel[0]
        if level > len(self.restart_tiles) or (level and not self.pool_counts[level - 1]):
            level = 0
        self.carousel[0] = level + 1
        random_moves, is_whole = 0, False
        if level:
            kept = min(self.pool_counts[level - 1], POOL)
            board = self.pools.get((level - 1) * POOL + self.streams.word(0) % kept)
        else:
            board = self.starts.pick(0, self.streams)
            is_whole = self.starts.is_whole[0]
        if is_whole and self.opening_moves:
            random_moves = self.streams.word(0) % (self.opening_moves + 1)
        board, mover, score = let_chance_move(game, board, self.streams, 0, 0.0)
        while random_moves and mover != TERMINAL:
            after, points = game.apply(board, game.random_action(board, self.streams.uniform(0)))
            score += sign_for(game, mover, 0) * points
            board, mover, score = let_chance_move(game, after, self.streams, 0, score)
            random_moves -= 1
        self.boards.put(slot, board)
        progress, self.ages[slot] = self.slots[slot], 0
        progress["score"], progress["level"], progress["restarted"] = score, level, not is_whole
