"""Expectimax over the network's losses, which looks further only at moves that come close."""

import numpy as np

from plyground.core.clock import Deadline
from plyground.core.streams import scramble
from plyground.games.game2048.endgames.network import SteeringNetwork
from plyground.games.game2048.endgames.ranks import MOVE, Ranks
from plyground.games.game2048.endgames.words import empty_cells
from plyground.jit import Compiled, inline
from plyground.jit.bits import popcount
from plyground.util.limits import MAX_ENDGAME_DEPTH

_SPAWNS = 32
_SEEN = np.dtype(
    [("word", "i8"), ("stamp", "i8"), ("loss", "f8"), ("depth", "i4"), ("reach", "f4")]
)
_SEEN_COUNT = 1 << 14


class EndgameSearch(Compiled):
    def __init__(
        self, ranks: Ranks, network: SteeringNetwork, cutoff: float, margin: float
    ) -> None:
        self.ranks = ranks
        self.network = network
        self.cutoff = cutoff
        self.margin = margin
        self.four_probability = ranks.game.four_probability
        self.deadline = Deadline(ranks.game)
        #: For each depth: the moves after every spawn, and where those of each spawn end.
        self.moves = np.zeros((MAX_ENDGAME_DEPTH, 4 * _SPAWNS + 1), MOVE)
        self.ends = np.zeros((MAX_ENDGAME_DEPTH, _SPAWNS + 1), np.int64)
        self.seen = np.zeros(_SEEN_COUNT, _SEEN)
        self.searches = np.zeros(1, np.int64)

    def forget(self) -> None:
        self.searches[0] += 1

    def loss(self, afterstate: int, present: int, depth: int, reach: float) -> float:
        """The mean, over spawns, of the best move's loss. It looks at `depth` more moves."""
        stamp = self.searches[0] << 32 | present
        seen = self.seen[scramble(afterstate) & _SEEN_COUNT - 1]
        is_same = seen["word"] == afterstate and seen["stamp"] == stamp
        if is_same and seen["depth"] >= depth and 2 * seen["reach"] >= reach:
            return float(seen["loss"])
        moves, ends, total = self.moves[depth], self.ends[depth], 0.0
        spawns = self.list_moves(afterstate, present, moves, ends)
        for spawn in range(spawns):
            chance = (
                2 * (self.four_probability if spawn & 1 else 1 - self.four_probability) / spawns
            )
            least = 1.0 if ends[spawn] == ends[spawn + 1] else np.inf
            for row in range(ends[spawn], ends[spawn + 1]):
                least = min(least, moves[row]["loss"])
            if depth > 1 and reach * chance >= self.cutoff and ends[spawn] < ends[spawn + 1]:
                worst, least = least + self.margin, np.inf
                for row in range(ends[spawn], ends[spawn + 1]):
                    word, further = moves[row]["word"], moves[row]["present"]
                    if moves[row]["loss"] <= worst:
                        least = min(least, self.loss(word, further, depth - 1, reach * chance))
            total += chance * least
        total = self.network.backed_up(afterstate, total)
        seen["word"], seen["stamp"], seen["loss"] = afterstate, stamp, total
        seen["depth"], seen["reach"] = depth, reach
        return float(total)

    @inline
    def list_moves(self, afterstate: int, present: int, moves: np.ndarray, ends: np.ndarray) -> int:
        """Each cell's 2 and then its 4. Returns how many spawns there are."""
        empty, end = empty_cells(afterstate), 0
        spawns = 2 * popcount(empty)
        for spawn in range(spawns):
            cell = empty & -empty
            empty ^= cell * (spawn & 1)
            end = self.ranks.write_moves(afterstate | cell << (spawn & 1), present, moves, end)
            ends[spawn + 1] = end
        # All in one loop, so that their weights load side by side.
        for row in range(end):
            moves[row]["loss"] = self.network.loss(moves[row]["word"])
        self.deadline.spend(end)
        return spawns
