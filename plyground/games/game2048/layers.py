"""Exact values for small 2048 boards, in about 20 bytes a position.

A move keeps the sum of the tiles and a spawn adds 2 or 4, so positions fall into layers by their
sum. One pass lists the layers upwards and another values them downwards. A board is one word,
in the top left of a 4×4 grid of nibbles, and stands for all its reflections. A layer is a sorted
array of boards.
"""

from collections.abc import Callable

import numpy as np

from plyground.core.exact import Report, too_large
from plyground.core.game import Array
from plyground.games.game2048.boards import tile_exponent
from plyground.games.game2048.nibbles import ONES, spread, swap_bits, transpose
from plyground.games.game2048.rules import Board, Game2048, slide_line
from plyground.jit import Compiled, inline, jit
from plyground.jit.bits import extract, popcount, shift_right, swap_bytes
from plyground.util.limits import check_memory

_DEFAULT_STATES = 100_000_000
_NEVER = 15  # No board that is solved here gets a tile of this exponent.
_NO_BOARDS = np.zeros(0, np.int64)
_NO_VALUES = np.zeros(0)
#: Boards in one compiled call.
_CHUNK = 1 << 16


def solve_2048(
    game: Game2048, target: int | None, max_states: int | None, report: Report
) -> "Layers | None":
    """None for a board that does not fit in 4×4, which the general solver takes."""
    target = (
        0 if target is None else 1 << tile_exponent("target_tile", target, 4, game.top_exponent)
    )
    limit, expected = max_states or _DEFAULT_STATES, count_positions(game, target)
    if expected > limit:
        raise too_large(game, f"about {expected:.0e} positions", limit)
    if max(game.rows, game.cols) > 4:
        return None
    check_memory(f"Solving {game.rows}×{game.cols}", 14 * expected)
    return Layers(game, target, report)


def count_positions(game: Game2048, target_tile: int) -> float:
    """Roughly how many positions there are, up to symmetry. It is 1.8 times the truth on 3×3."""
    cells = game.rows * game.cols
    stops = [tile.bit_length() - 1 for tile in (target_tile, game.target_tile) if tile]
    kinds = 0.8 * (cells + 3)  # Of what a cell can hold. A large tile needs room to be built.
    if stops and min(stops) < cells - 1:
        kinds = min(stops)  # Nothing, or a tile below the one that ends the game.
    return float(kinds**cells / (8 if game.rows == game.cols else 4))


@jit
@inline
def _flip_rows(word: int) -> int:
    return swap_bits(swap_bytes(word), 0x00FF00FF00FF00FF, 8)


@jit
@inline
def _rotate_half(word: int) -> int:
    return swap_bits(swap_bytes(word), 0x0F0F0F0F0F0F0F0F, 4)


@jit
@inline
def _position_of(board: int, layer: Array) -> int:
    """A binary search with no branch to mispredict. The board must be in the layer."""
    first, length = 0, len(layer)
    while length > 1:
        half = length >> 1
        first += half * (layer[first + half] <= board)
        length -= half
    return first


class _Boards(Compiled):
    def __init__(self, game: Game2048, target_tile: int) -> None:
        self.is_square = game.rows == game.cols
        self.below = 16 * (4 - game.rows)  # The bits that the board leaves free.
        self.beside = 4 * (4 - game.cols)
        self.cells = sum(1 << 16 * r + 4 * c for r in range(game.rows) for c in range(game.cols))
        self.four_probability = game.four_probability
        self.counts_points = not target_tile
        self.target = target_tile.bit_length() - 1 if target_tile else _NEVER
        self.stop = min(self.target, (game.target_tile or 1 << _NEVER).bit_length() - 1)
        #: Each row slid left, and above bit 16 its points.
        self.slid = np.zeros(1 << 16, np.int64)

    def fill(self) -> None:
        for row in range(1 << 16):
            line, points = slide_line(spread(row))
            self.slid[row] = extract(line, 0x0F0F0F0F) | points << 16

    @inline
    def turned(self, board: int) -> int:
        return shift_right(_rotate_half(board), self.below + self.beside)

    @inline
    def least_reflection(self, board: int) -> int:
        flipped = shift_right(_flip_rows(board), self.below)
        return min(board, flipped, self.turned(board), self.turned(flipped))

    @inline
    def canonical(self, board: int) -> int:
        least = self.least_reflection(board)
        return min(least, self.least_reflection(transpose(board))) if self.is_square else least

    @inline
    def move(self, board: int, direction: int) -> tuple[int, int]:
        """One of the four moves, up to symmetry: the afterstate, or 0 if illegal, and points."""
        word = self.turned(board) if direction & 1 else board
        word = transpose(word) if direction & 2 else word
        after = points = 0
        for shift in range(0, 64, 16):
            entry = self.slid[word >> shift & 0xFFFF]
            after |= (entry & 0xFFFF) << shift
            points += entry >> 16
        if after == word:
            return 0, 0
        return self.canonical(transpose(after) if direction & 2 else after), points

    @inline
    def empty_cells(self, board: int) -> int:
        filled = board | board >> 2
        return ~(filled | filled >> 1) & self.cells

    @inline
    def holds(self, board: int, exponent: int) -> bool:
        """Whether a tile is at least this large: adding the rest to 16 carries out of a nibble."""
        low, rest = 0x0F0F0F0F0F0F0F0F, (16 - exponent) * 0x0101010101010101
        return ((board & low) + rest | (board >> 4 & low) + rest) & ONES & ~low != 0

    def list_moves(self, positions: Array, out: Array) -> int:
        count = 0
        for board in positions:
            for direction in range(0 if self.holds(board, self.stop) else 4):
                out[count] = self.move(board, direction)[0]
                count += out[count] != 0
        return count

    def list_spawns(self, afterstates: Array, exponent: int, out: Array) -> int:
        count = 0
        for board in afterstates:
            empty = self.empty_cells(board)
            while empty:
                out[count] = self.canonical(board | (empty & -empty) * exponent)
                empty &= empty - 1
                count += 1
        return count

    def value_moves(self, positions: Array, afterstates: Array, futures: Array, out: Array) -> None:
        for index, board in enumerate(positions):
            best = 1.0 if self.holds(board, self.target) else 0.0
            for direction in range(0 if self.holds(board, self.stop) else 4):
                after, points = self.move(board, direction)
                if after:
                    future = futures[_position_of(after, afterstates)]
                    best = max(best, points * self.counts_points + future)
            out[index] = best

    def add_spawn_values(
        self, afterstates: Array, exponent: int, positions: Array, values: Array, out: Array
    ) -> None:
        chance = self.four_probability if exponent == 2 else 1.0 - self.four_probability
        for index, board in enumerate(afterstates):
            empty, total = self.empty_cells(board), 0.0
            weight = chance / popcount(empty)
            while empty:
                spawned = self.canonical(board | (empty & -empty) * exponent)
                total += values[_position_of(spawned, positions)]
                empty &= empty - 1
            out[index] += weight * total


class Layers:
    """The expected score still to come, or with `target_tile` the chance of that tile."""

    has_cycles = False

    def __init__(self, game: Game2048, target_tile: int, report: Report) -> None:
        self.game = game
        self.report = report
        self.boards = _Boards(game, target_tile)
        self.boards.fill()
        chances = (1 - game.four_probability, game.four_probability)
        self.spawns = [exponent for exponent, chance in enumerate(chances, 1) if chance]
        self.states = 0
        #: For each start that was solved from: by tile sum, the afterstates and their values.
        self.solved: list[dict[int, tuple[Array, Array]]] = []

    def value(self, state: Board) -> float:
        """The value of the start, or of an afterstate."""
        game = self.game
        is_start = game.pending(state) == 2
        outcomes = game.outcomes(state) if is_start else [(state, 1.0)]
        keys = [self._key(afterstate) for afterstate, _ in outcomes]
        if self._look_up(*keys[0]) is None:  # Play reaches it only from a board that was set.
            self.solved[1:] = []
            self.solved.append(self._solve_from(keys))
        values = (self._look_up(*key) or 0.0 for key in keys)
        mean = sum(chance * value for (_, chance), value in zip(outcomes, values, strict=True))
        return mean if self.boards.counts_points else min(mean, 1.0)  # Rounding can pass 1.

    def _key(self, state: Board) -> tuple[int, int]:
        board = total = 0
        for row, tiles in enumerate(self.game.tiles(state)):
            for col, tile in enumerate(tiles):
                board |= min(max(tile.bit_length() - 1, 0), _NEVER - 1) << 16 * row + 4 * col
                total += tile
        return total, self.boards.canonical(board - (board >> 63 << 64))

    def _look_up(self, total: int, board: int) -> float | None:
        for layers in self.solved:
            afterstates, values = layers.get(total, (_NO_BOARDS, _NO_VALUES))
            index = np.searchsorted(afterstates, board)
            if index < len(afterstates) and afterstates[index] == board:
                return float(values[index])
        return None

    def _solve_from(self, starts: list[tuple[int, int]]) -> dict[int, tuple[Array, Array]]:
        boards, positions, afterstates = self.boards, dict[int, Array](), dict[int, Array]()
        expected = max(count_positions(self.game, 0) / 1.8, 1)
        total, listed = min(starts)[0], 0
        while total <= max(starts)[0] or any(len(afterstates.get(total - d, ())) for d in (2, 4)):
            spawned = [
                found
                for exponent in self.spawns
                for chunk in _chunks(afterstates.get(total - 2**exponent, _NO_BOARDS))
                for found in [_listed(boards.list_spawns, 16, chunk, exponent)]
            ]
            positions[total] = _distinct(spawned)
            moved = [_listed(boards.list_moves, 4, chunk) for chunk in _chunks(positions[total])]
            seeds = np.array([board for at, board in starts if at == total], np.int64)
            afterstates[total] = _distinct([*moved, seeds])
            listed += len(positions[total])
            self.report(min(listed / expected, 1) / 2, f"listed {listed:,} positions")
            total += 2
        self.states = self.states or listed

        solved, above, left = {}, dict[int, tuple[Array, Array]](), listed
        for total in reversed(afterstates):
            layer, futures = afterstates[total], np.zeros(len(afterstates[total]))
            for exponent in self.spawns:
                for chunk, out in zip(_chunks(layer), _chunks(futures), strict=True):
                    boards.add_spawn_values(chunk, exponent, *above[total + 2**exponent], out)
            solved[total] = layer, futures
            above[total] = here, values = positions[total], np.empty(len(positions.pop(total)))
            above.pop(total + 4, None)
            for chunk, out in zip(_chunks(here), _chunks(values), strict=True):
                boards.value_moves(chunk, layer, futures, out)
            left -= len(here)
            self.report(1 - left / listed / 2, f"{left:,} positions to value")
        return solved


def _chunks(array: Array) -> list[Array]:
    return [array[first : first + _CHUNK] for first in range(0, len(array), _CHUNK)]


def _listed(kernel: Callable[..., int], most: int, boards: Array, *arguments: int) -> Array:
    out = np.empty(most * len(boards), np.int64)
    return out[: kernel(boards, *arguments, out)]


def _distinct(parts: list[Array]) -> Array:
    boards = np.concatenate([_NO_BOARDS, *parts])
    boards.sort()
    is_new = np.ones(len(boards), np.bool_)
    is_new[1:] = boards[1:] != boards[:-1]
    return boards[is_new]
