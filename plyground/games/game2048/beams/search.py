"""Expectimax from one position, over a table where it knows, and over the network elsewhere."""

import math
from typing import Any

import numpy as np

from plyground.core.clock import Deadline
from plyground.core.streams import scramble
from plyground.games.game2048.beams.guide import (
    MOVE,
    MOVES,
    SPAWNS,
    Guide,
    key_of,
    present_in,
    stretch_of,
)
from plyground.games.game2048.beams.table import UNKNOWN, BeamTable
from plyground.games.game2048.boards import Board
from plyground.jit import Compiled, inline
from plyground.util.limits import MAX_ENDGAME_DEPTH

_SEEN = np.dtype(
    [("word", "i8"), ("stamp", "i8"), ("risk", "f8"), ("depth", "i4"), ("reach", "f4")]
)
_SEEN_COUNT = 1 << 14
#: The `place` of a move whose risk is a table's, which no search would improve on.
_SOLVED = -1
#: The root's moves are fewer, and so get a wider margin.
_ROOT_MARGINS = 2


class BeamSearch(Compiled):
    def __init__(self, guide: Guide, cutoff: float, margin: float) -> None:
        self.guide = guide
        self.cutoff, self.margin = cutoff, margin
        self.deadline = Deadline(guide.ranks.game)
        #: For each depth: the moves after every spawn, and where those of each spawn end.
        self.moves = np.zeros((MAX_ENDGAME_DEPTH, MOVES + 1), MOVE)
        self.ends = np.zeros((MAX_ENDGAME_DEPTH, SPAWNS + 1), np.int64)
        self.unsolved = np.zeros(MOVES, np.int64)
        self.seen = np.zeros(_SEEN_COUNT, _SEEN)
        self.searches = np.zeros(1, np.int64)
        #: By action: the risk or NaN, whether it is a table's, and whether it is in the running.
        self.risks = np.zeros(4)
        self.is_solved, self.is_open = np.zeros((2, 4), np.bool_)
        #: The chosen action.
        self.found = np.zeros(1, np.int64)

    def stretch(self, board: Board) -> int:
        word, present = self.guide.ranks.coded(board)
        return stretch_of(word, present)

    def choose(self, board: Board, table: BeamTable, depth: int, weighs_all: bool) -> None:
        """Look `depth` moves ahead. With `weighs_all`, do so even if just one move is open."""
        moves, row = self.moves[0], 0
        count = self.list_root_moves(board, table)
        self.rate(moves, count, table)
        worst = self.worst_risk(self.least_risk(moves, 0, count), _ROOT_MARGINS * self.margin)
        rivals = 0
        for nth in range(count):
            rivals += moves[nth]["risk"] <= worst
        self.searches[0] += 1
        best = -1
        for action in range(4):
            if not math.isnan(self.risks[action]):
                move, row = moves[row], row + 1
                risk, self.is_solved[action] = move["risk"], move["place"] == _SOLVED
                self.is_open[action] = risk <= worst
                is_due = depth > 1 and (rivals > 1 or weighs_all) and not self.is_solved[action]
                if self.is_open[action] and is_due:
                    risk = self.risk(move["word"], move["present"], table, depth - 1, 1.0)
                self.risks[action] = risk
                if self.is_open[action] and (best < 0 or risk < self.risks[best]):
                    best = action
        self.found[0] = best

    def list_root_moves(self, board: Board, table: BeamTable) -> int:
        """As they would be with the large tiles of the table's stretch, if there is a table."""
        ranks, moves, count = self.guide.ranks, self.moves[0], 0
        if table.stretch:
            word = ranks.coded(board)[0]
            board = ranks.decoded(word, present_in(table.stretch, word))
        for action in range(4):
            is_legal, afterstate, _ = ranks.game.attempt(board, action)
            moves[count]["word"], moves[count]["present"] = ranks.coded(afterstate)
            self.risks[action] = 0.0 if is_legal else np.nan
            self.is_solved[action] = self.is_open[action] = False
            count += is_legal
        return count

    def risk(self, key: int, present: int, table: BeamTable, depth: int, reach: float) -> float:
        """The mean, over spawns, of the best move's risk. It looks at `depth` more moves."""
        stamp = self.searches[0] << 32 | present
        seen = self.seen[scramble(key) & _SEEN_COUNT - 1]
        is_same = seen["word"] == key and seen["stamp"] == stamp
        if is_same and seen["depth"] >= depth and 2 * seen["reach"] >= reach:
            return float(seen["risk"])
        guide, moves, ends, total = self.guide, self.moves[depth], self.ends[depth], 0.0
        spawns = guide.list_moves(key, present, moves, ends, 0)
        self.rate(moves, ends[spawns], table)
        for spawn in range(spawns):
            chance = guide.chance(spawn, spawns)
            least = self.least_risk(moves, ends[spawn], ends[spawn + 1])
            if depth > 1 and reach * chance * math.sqrt(least) >= self.cutoff:
                worst, least = self.worst_risk(least, self.margin), 1 / guide.discount
                for row in range(ends[spawn], ends[spawn + 1]):
                    word, further, risk = (
                        moves[row]["word"],
                        moves[row]["present"],
                        moves[row]["risk"],
                    )
                    if moves[row]["place"] == _SOLVED:
                        least = min(least, risk)
                    elif risk <= worst:
                        least = min(
                            least, self.risk(word, further, table, depth - 1, reach * chance)
                        )
            total += chance * least
        total *= guide.discount
        seen["word"], seen["stamp"], seen["risk"] = key, stamp, total
        seen["depth"], seen["reach"] = depth, reach
        return float(total)

    def rate(self, moves: Any, count: int, table: BeamTable) -> None:
        """Give these moves their keys, and their risks by the table or else by the network."""
        unsolved = 0
        for row in range(count):
            moves[row]["word"] = key_of(moves[row]["word"])
            moves[row]["place"] = table.locate(moves[row]["word"])
        for row in range(count):
            move = moves[row]
            move["risk"] = table.risk(move["word"], move["present"], move["place"])
            if move["risk"] == UNKNOWN:
                self.unsolved[unsolved] = row
                unsolved += 1
            else:
                move["place"] = _SOLVED
        self.guide.rate(moves, self.unsolved, unsolved)
        self.deadline.spend(count)

    @inline
    def least_risk(self, moves: Any, first: int, end: int) -> float:
        least = 1 / self.guide.discount  # With no move to come, the afterstate's risk is 1.
        for row in range(first, end):
            least = min(least, moves[row]["risk"])
        return least

    @inline
    def worst_risk(self, least: float, margin: float) -> float:
        """That whose odds are `margin` above those of `least`."""
        return max(least, least * (1 + margin) / (1 + least * margin))
