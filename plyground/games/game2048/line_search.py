"""Expectimax on the 4×4 engine, for heuristics that add up over rows and columns.

A spawn changes one row and one column, so the moves after it share most of their work. A board and
its transpose are worth the same, so up and down are left and right on the transpose.
"""

from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.games.game2048.boards import Board
from plyground.games.game2048.heuristics import TabulatedLines
from plyground.games.game2048.nibbles import transpose
from plyground.jit import Compiled, inline, python_only
from plyground.jit.bits import lowest_bit, popcount, swap_bytes, wrapping_multiply
from plyground.jit.memory import tail
from plyground.jit.vectors import Vector, from_items, load, select, store, tile
from plyground.planners.expectimax.search import ExpectimaxSearch
from plyground.util.limits import MAX_DEPTH
from plyground.util.pages import aligned_zeros

#: The second word of an afterstate with no tile above 32768.
_ONE_SPAWN = 1 << 1
#: 2**64 over the golden ratio, as an int64.
_GOLDEN = -0x61C8864680B583EB
#: Where a spawn's four moves are, from its first. See `Spawns`.
_MOVES = (0, 1, 4, 5)
#: Each depth has room for the moves after all the spawns of one board.
_ROOM = 16 * 8
_MOVE = np.dtype([("afterstate", "i8"), ("spawn", "u8")])


class SearchedLines(TabulatedLines):
    @python_only
    def expectimax(self, cutoff: float) -> ExpectimaxSearch:
        return LineSearch(self, cutoff)


class Spawns(Compiled):
    """Lists the moves after each spawn, from tables of what a spawn changes in a slid row.

    An empty cell has eight: left and right after a 2 and after a 4, and then the same on the
    transpose. Each is its board, transposed, and the value of the lines along which it slid.
    """

    game: Any  # The 4×4 engine.

    def __init__(self, lines: Any) -> None:
        self.evaluator, self.game = lines, lines.game
        self.table = lines.table
        slid = np.stack([self.game.table, self.game.table >> 16], 1) & 0xFFFF
        stood_up: Any = sum((slid >> 4 * cell & 15) << 16 * cell for cell in range(4))
        #: For each row: it slid left and right, as the first column, and then their two values.
        self.slides, self.slide_values = _side_by_side(stood_up, self.table[slid])
        # A row with a gap is numbered by the gap's place, and the cells from there on round.
        gap, others = np.divmod(np.arange(4 << 12)[:, None], 1 << 12)
        rows = (others << 4 * gap + 4 | others >> 12 - 4 * gap) & 0xFFFF
        spawned = rows | np.array([1, 2]) << 4 * gap
        #: For each of those, what a 2 and a 4 in the gap change about its entry in `slides`.
        self.changes, self.change_values = _side_by_side(
            stood_up[spawned] ^ stood_up[rows], self.table[slid[spawned]] - self.table[slid[rows]]
        )
        self.boards = aligned_zeros(_ROOM * (MAX_DEPTH + 1), np.int64)
        self.lines = self.boards.view(np.uint16)
        #: An illegal move's is -inf.
        self.values = np.zeros(len(self.boards))

    def __reduce__(self) -> tuple[Any, ...]:
        return Spawns, (self.evaluator,)  # A copy of a view would no longer share its memory.

    @inline
    def list_moves(self, word: int, first: int) -> int:
        """Fill `boards` and `values` from `first` on, and return the end."""
        flipped, empty = transpose(word), self.game.empty_cells((word, 0))
        (rows, row_values), (cols, col_values) = self.slid(word), self.slid(flipped)
        tiles, end = from_items((1, 1, 2, 2)), first
        while empty:
            place = lowest_bit(empty) & 63
            empty &= empty - 1
            down, across = place >> 2 & 12, place & 12  # The cell's row and column, times 4.
            unmoved = flipped | tiles << 4 * across + down
            self.put(end, rows, row_values, word, down, across, unmoved)
            self.put(end + 4, cols, col_values, flipped, across, down, word | tiles << place)
            end += 8
        return end

    @inline
    def slid(self, word: int) -> tuple[Vector, Vector]:
        """A board slid left, right, left and right, and the values of its rows."""
        at = 4 * (word & 0xFFFF)
        boards, values = load(self.slides, at, 2), load(self.slide_values, at + 2, 2)
        for row in range(1, 4):
            at = 4 * (word >> 16 * row & 0xFFFF)
            boards ^= load(self.slides, at, 2) << 4 * row
            values += load(self.slide_values, at + 2, 2)
        return tile(boards, 4), tile(values, 4)

    @inline
    def put(
        self, to: int, slid: Vector, values: Vector, word: int, row: int, gap: int, unmoved: Vector
    ) -> None:
        twice = (word >> 4 * row & 0xFFFF) * 0x10001
        at = 8 * (gap << 10 | twice >> gap + 4 & 0xFFF)
        boards = slid ^ load(self.changes, at, 4) << row
        values += load(self.change_values, at + 4, 4)
        store(self.boards, to, boards)
        store(self.values, to, select(boards == unmoved, -np.inf, values))

    @inline
    def best(self, first: int, floor: float) -> float:
        """The value of the best move after one spawn. Valuing illegal ones too spares a branch."""
        table, lines, values = self.table, tail(self.lines, 4 * first), tail(self.values, first)
        for move in _MOVES:
            value = values[move]
            for line in range(4):
                value += table[lines[4 * move + line]]
            floor = max(floor, value)
        return floor


class LineSearch(ExpectimaxSearch):
    """Takes over from the general search wherever boards stay within one word."""

    def __init__(self, lines: TabulatedLines, cutoff: float) -> None:
        super().__init__(lines, cutoff)
        self.spawns = Spawns(lines)
        self.game = self.spawns.game
        self.four = self.game.four_probability
        self.moves = np.zeros(len(self.spawns.boards), _MOVE)
        #: The best move's value after each spawn, at the place of the spawn's first move.
        self.bests = np.zeros(len(self.spawns.boards))

    look_up_generally = ExpectimaxSearch.look_up

    def look_up(self, state: Board, hashed: int, depth: int, reach: float) -> tuple[bool, float]:
        is_small = state[1] == _ONE_SPAWN and self.game.tile_sum(state) + 4 * depth < 1 << 16
        if not is_small or depth == 0 or reach < self.cutoff:
            return self.look_up_generally(state, hashed, depth, reach)
        self.successors.root[0]["hit_depth"] |= depth == 1
        if self.is_last(state[0], depth, reach):
            return True, self.last_layer(state[0])
        return True, self.word_average(state[0], depth, reach)

    def word_average(self, word: int, depth: int, reach: float) -> float:
        """`average`, for an afterstate that is not in the last layer."""
        table, first = self.successors.table, _ROOM * depth
        end = self.spawns.list_moves(word, first)
        reach /= (end - first) >> 3
        reaches = reach * (1 - self.four), reach * self.four
        listed = self.follow(first, end, depth - 1, reaches[0], first)
        listed = self.follow(first + 2, end, depth - 1, reaches[1], listed)
        self.successors.root[0]["hit_depth"] |= depth == 2
        self.successors.deadline.spend(((end - first) >> 2) + listed - first)
        for row in range(first, listed):
            move = self.moves[np.uint64(row)]
            after, spawn = move["afterstate"], move["spawn"]
            state, hashed = (after, _ONE_SPAWN), self.hash(after)
            is_known, value = table.find(state, hashed, depth - 1)
            if not is_known:
                further = reaches[np.int64(spawn) >> 1 & 1]
                if self.is_last(after, depth - 1, further):  # Then an entry of any depth will do.
                    is_known, value = table.find(state, hashed, 1)
                    value = value if is_known else self.last_layer(after)
                else:
                    value = self.word_average(after, depth - 1, further)
                if not is_known:
                    table.store(state, hashed, depth - 1, value)
            self.bests[spawn] = max(self.bests[spawn], value)
        twos = fours = 0.0
        for cell in range(first, end, 8):
            twos += self.bests[np.uint64(cell)]
            fours += self.bests[np.uint64(cell + 2)]
        return self.mean(twos, fours, (end - first) >> 3)

    @inline
    def follow(self, first: int, end: int, depth: int, reach: float, listed: int) -> int:
        """For one kind of tile: value its spawns if they are cut off, or else add to `moves`."""
        spawns, floor = self.spawns, self.evaluator.final_value
        for spawn in range(first, end, 8):
            if reach < self.cutoff or reach == 0:
                self.bests[np.uint64(spawn)] = spawns.best(spawn, floor)
                continue
            self.bests[np.uint64(spawn)] = floor
            for nth in _MOVES:
                board, move = spawns.boards[np.uint64(spawn + nth)], self.moves[np.uint64(listed)]
                after = transpose(board) if nth < 2 else board
                move["afterstate"], move["spawn"] = after, spawn
                self.successors.table.prefetch(self.hash(after), depth)
                listed += spawns.values[np.uint64(spawn + nth)] > -np.inf  # Or it is overwritten.
        return listed

    def last_layer(self, word: int) -> float:
        """`average`, where every move after the spawn leads to a leaf."""
        spawns, floor, twos, fours = self.spawns, self.evaluator.final_value, 0.0, 0.0
        cells = spawns.list_moves(word, 0) >> 3
        for cell in range(cells):
            twos += spawns.best(8 * cell, floor)
            fours += spawns.best(8 * cell + 2, floor)
        self.successors.deadline.work[0] += 2 * cells
        return self.mean(twos, fours, cells)

    @inline
    def is_last(self, word: int, depth: int, reach: float) -> bool:
        cells = popcount(self.game.empty_cells((word, 0)))
        return bool((depth == 1) | (reach * max(self.four, 1 - self.four) < self.cutoff * cells))

    @inline
    def mean(self, twos: float, fours: float, cells: int) -> float:
        share = 1 / cells  # A division need not wait for the sums.
        return float(((1 - self.four) * twos + self.four * fours) * share)

    @inline
    def hash(self, word: int) -> int:
        """A product's best mixed bytes are its highest, and the table takes the lowest."""
        return swap_bytes(wrapping_multiply(word, _GOLDEN))


def _side_by_side(boards: Array, values: Array) -> tuple[Array, Array]:
    """One table, as words and as floats, in which an entry's boards and values share a line."""
    entries = np.hstack([part.reshape(len(part), -1).view(np.int64) for part in (boards, values)])
    words = aligned_zeros(entries.size, np.int64)
    words[:] = entries.ravel()
    return words, words.view(np.float64)
