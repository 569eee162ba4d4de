"""2048 on any board from 2×2 to 8×8.

A state is eight rows, each with one exponent in each byte, and then the number of tiles that
are still to spawn. Cells are numbered row by row.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from plyground.core.game import CHANCE, REWARD_KINDS, SCORE, TERMINAL, Array, Game
from plyground.core.symmetry import DIRECTIONS
from plyground.games.game2048 import boards
from plyground.games.game2048.tuples import TileReader
from plyground.jit import Compiled, inline, jit, python_only
from plyground.jit.bits import bit_length, deposit, lowest_bit, popcount
from plyground.jit.memory import with_item
from plyground.util.errors import PlygroundError, check_choice, check_float, check_int, unknown

Board = boards.Board

UP, RIGHT, DOWN, LEFT = range(4)
_PENDING = boards.MAX_SIDE
_POINT = 53


@jit
@inline
def _fixed(fraction: float) -> int:
    """With _POINT binary places. A rollout waits far longer for a product of floats."""
    return int(fraction * float(1 << _POINT))


@jit
def slide_line(line: int) -> tuple[int, int]:
    """Slide a line of byte-sized exponents towards its low end. Returns it and the points."""
    slid = points = shift = mergeable = 0
    while line:
        exponent, line = line & 0xFF, line >> 8
        if exponent == 0:
            continue
        if exponent == mergeable:
            slid += 1 << (shift - 8)
            points += 2 << exponent
            mergeable = 0  # A tile merges once a move.
        else:
            slid |= exponent << shift
            shift += 8
            mergeable = exponent
    return slid, points


@jit
@inline
def cell_in_line(action: int, line: int, step: int, rows: int, cols: int) -> tuple[int, int]:
    """The row and column `step` cells from the wall that `action` slides `line` towards."""
    if action == UP:
        return step, line
    if action == DOWN:
        return rows - 1 - step, line
    return line, step if action == LEFT else cols - 1 - step


class Game2048(Game[Board], Compiled):
    num_actions = 4
    statistic_name = "max_tile"
    default_heuristic = "rows"
    observation_kinds = ("onehot", "exponents")
    #: Those that shape an observation, beside `observation` itself, and all that change no rule.
    observation_arguments = ("planes",)
    arguments_beside_rules = ("reward", "target_tile", "planes")
    rows: int
    cols: int

    def __init__(
        self,
        shape: tuple[int, int],
        observation: str,
        reward: str,
        four_probability: float,
        target_tile: int | None,
        planes: int | None = None,
    ) -> None:
        if not hasattr(self, "rows"):
            self.rows, self.cols = shape
        self.top_exponent = top = boards.top_exponent(shape[0] * shape[1])
        self.onehot = check_choice("observation", observation, self.observation_kinds) == "onehot"
        if planes is not None:
            planes = check_int("planes", planes, 4, boards.MAX_EXPONENT + 1)
        #: The last one-hot plane, which also takes any larger tile.
        self.top_plane = top if planes is None else planes - 1
        #: The largest exponent that a plane stands for alone.
        self.top_shown = top if self.top_plane >= top else self.top_plane - 1
        self.observation_space = (
            spaces.MultiBinary((self.top_plane + 1, *shape))
            if self.onehot
            else spaces.Box(0, top, shape, np.uint8)
        )
        self.reward_kind = REWARD_KINDS.index(check_choice("reward", reward, REWARD_KINDS))
        self.four_probability = check_float("four_probability", four_probability, 0, 1)
        self.target_tile = 0
        if target_tile is not None:
            self.target_tile = 1 << boards.tile_exponent("target_tile", target_tile, 4, top)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # Rules never change, so copies of an env share them.

    # How a board is stored. The 4×4 engine replaces these.

    def initial_state(self) -> Board:
        return (0, 0, 0, 0, 0, 0, 0, 0, 2)

    @inline
    def exponent(self, state: Board, row: int, col: int) -> int:
        return state[row] >> 8 * col & 0xFF

    @inline
    def with_exponent(self, state: Board, row: int, col: int, exponent: int) -> Board:
        return with_item(state, row, state[row] & ~(0xFF << 8 * col) | exponent << 8 * col)

    @inline
    def pending(self, state: Board) -> int:
        """How many tiles are still to spawn."""
        return state[_PENDING]

    @inline
    def with_pending(self, state: Board, count: int) -> Board:
        return with_item(state, _PENDING, count)

    def is_well_formed(self, state: Board) -> bool:
        cells = 0
        for row in range(_PENDING):
            cells |= state[row]
        return cells & ~0x1F1F1F1F1F1F1F1F == 0 and 0 <= self.pending(state) <= 2

    def empty_cells(self, state: Board) -> int:
        """A word with a set bit for each empty cell, in the order of the cells."""
        empty = 0
        for row in range(self.rows):
            for col in range(self.cols):
                empty |= (self.exponent(state, row, col) == 0) << (8 * row + col)
        return empty

    @inline
    def spawn(self, state: Board, cell_bit: int, exponent: int) -> Board:
        """Put a tile on the cell that one bit of `empty_cells` stands for."""
        cell = lowest_bit(cell_bit)
        spawned = self.with_exponent(state, cell >> 3, cell & 7, exponent)
        return self.with_pending(spawned, self.pending(state) - 1)

    # Moves.

    def slide(self, state: Board, action: int) -> tuple[Board, int]:
        """The board after sliding every line, and the points."""
        vertical = action in (UP, DOWN)
        lines, length = (self.cols, self.rows) if vertical else (self.rows, self.cols)
        points = 0
        for line in range(lines):
            before = 0
            for step in range(length):
                row, col = cell_in_line(action, line, step, self.rows, self.cols)
                before |= self.exponent(state, row, col) << 8 * step
            after, merged = slide_line(before)
            points += merged
            for step in range(length if after != before else 0):
                row, col = cell_in_line(action, line, step, self.rows, self.cols)
                state = self.with_exponent(state, row, col, after >> 8 * step & 0xFF)
        return state, points

    def scan_for_moves(self, state: Board) -> int:
        """A bit for each legal action, found by looking at every pair of neighbours."""
        legal = 0
        for row in range(self.rows):
            for col in range(self.cols):
                here = self.exponent(state, row, col)
                if col:
                    legal |= _pair_moves(self.exponent(state, row, col - 1), here, LEFT, RIGHT)
                if row:
                    legal |= _pair_moves(self.exponent(state, row - 1, col), here, UP, DOWN)
            if legal == 0b1111:
                break
        return legal

    @inline
    def legal_bits(self, state: Board) -> int:
        return self.scan_for_moves(state)

    @inline
    def to_move(self, state: Board) -> int:
        if self.pending(state):
            return CHANCE
        return 0 if self.legal_bits(state) else TERMINAL

    @inline
    def is_legal(self, state: Board, action: int) -> bool:
        return 0 <= action < 4 and self.legal_bits(state) >> action & 1 == 1

    @inline
    def attempt(self, state: Board, action: int) -> tuple[bool, Board, float]:
        slid, points = self.slide(state, action)
        if slid == state:
            return False, state, 0.0
        return True, self.with_pending(slid, 1), float(points)

    @inline
    def apply(self, state: Board, action: int) -> tuple[Board, float]:
        _, afterstate, points = self.attempt(state, action)
        return afterstate, points

    write_actions = Game.write_actions_from_bits

    @inline
    def write_mask(self, state: Board, out: Array) -> None:
        legal = self.legal_bits(state)
        for action in range(4):
            out[action] = legal >> action & 1

    @inline
    def random_action(self, state: Board, uniform: float) -> int:
        legal = self.legal_bits(state)
        return lowest_bit(deposit(1 << (_fixed(uniform) * popcount(legal) >> _POINT), legal)) & 3

    # Spawns.

    @inline
    def spawn_kinds(self) -> int:
        return 2 if 0.0 < self.four_probability < 1.0 else 1

    @inline
    def outcome_count(self, state: Board) -> int:
        return self.spawn_kinds() * popcount(self.empty_cells(state))

    @inline
    def outcome(self, state: Board, index: int) -> tuple[Board, float]:
        if self.spawn_kinds() == 2:
            nth, is_four = index >> 1, index & 1
        else:
            nth, is_four = index, int(self.four_probability)
        empty = self.empty_cells(state)
        chance = self.four_probability if is_four else 1.0 - self.four_probability
        return self.spawn(state, deposit(1 << nth, empty), 1 + is_four), chance / popcount(empty)

    @inline
    def sample(self, state: Board, uniform: float) -> Board:
        empty = self.empty_cells(state)
        # The whole part picks the cell, and the fraction picks the tile.
        scaled = _fixed(uniform) * popcount(empty)
        is_four = scaled & ((1 << _POINT) - 1) < _fixed(self.four_probability)
        return self.spawn(state, deposit(1 << (scaled >> _POINT), empty), 1 + is_four)

    # What a player sees.

    @inline
    def observe(self, state: Board, out: Array) -> None:
        flat, cells = out.flat, self.rows * self.cols
        for row in range(self.rows):
            for col in range(self.cols):
                cell, exponent = row * self.cols + col, self.exponent(state, row, col)
                if out.ndim == 3:
                    flat[min(exponent, self.top_plane) * cells + cell] = 1
                else:
                    flat[cell] = exponent

    @inline
    def tiles_present(self, state: Board) -> int:
        """The sum of the distinct tiles: bit e is set if 2**e is on the board."""
        present = 0
        for row in range(self.rows):
            for col in range(self.cols):
                present |= 1 << self.exponent(state, row, col)
        return present & ~1

    def tile_sum(self, state: Board) -> int:
        total = 0
        for row in range(self.rows):
            for col in range(self.cols):
                total += 1 << self.exponent(state, row, col) & ~1
        return total

    @inline
    def statistic(self, state: Board) -> int:
        return 1 << bit_length(self.tiles_present(state)) >> 1

    @inline
    def is_goal(self, state: Board) -> bool:
        return self.target_tile > 0 and self.statistic(state) >= self.target_tile

    @inline
    def read_observation(self, observation: Array) -> Board:
        flat, cells = observation.flat, self.rows * self.cols
        state = self.with_pending(self.initial_state(), 0)
        for row in range(self.rows):
            for col in range(self.cols):
                cell, exponent = row * self.cols + col, 0
                if observation.ndim == 3:
                    for plane in range(self.top_shown + 1):
                        exponent |= plane * (flat[plane * cells + cell] != 0)
                else:
                    exponent = np.int64(flat[cell]).item()
                state = self.with_exponent(state, row, col, min(exponent, self.top_exponent))
        return state

    def from_exponents(self, exponents: Array) -> Board:
        state = self.with_pending(self.initial_state(), 0)
        for row in range(self.rows):
            for col in range(self.cols):
                state = self.with_exponent(state, row, col, np.int64(exponents[row, col]).item())
        return state

    @python_only
    def from_tiles(self, board: Any) -> Board:
        """The state with these rows of tile values, and the player to move."""
        return self.from_exponents(boards.exponents_of_tiles(board, (self.rows, self.cols)))

    @python_only
    def tiles(self, state: Board) -> list[list[int]]:
        """A state's rows of tile values."""
        exponents = np.zeros((self.rows, self.cols), np.uint8)
        self.observe(state, exponents)
        return [[1 << exponent & ~1 for exponent in row] for row in exponents.tolist()]

    def from_observation(self, observation: Array) -> Board:
        exponents = boards.exponents_of_observation(observation, (self.rows, self.cols))
        if observation.ndim == 3 and exponents.max() > self.top_shown:
            raise PlygroundError(
                f"With {self.top_plane + 1} planes, an observation tells no tile from "
                f"{2 << self.top_shown} up on this board, and this one has such a tile."
                + " Make the env with more planes."
                * (self.top_plane < self.top_exponent)
            )
        return self.from_exponents(exponents)

    def from_options(self, options: Mapping[str, Any]) -> Board:
        for name in options.keys() - {"board"}:
            raise unknown("reset option", name, ["board"])
        return self.from_tiles(options["board"])

    def action_name(self, action: int) -> str:
        return DIRECTIONS[action]

    def render_text(self, state: Board) -> str:
        width = max(4, len(str(self.statistic(state))))
        rows = self.tiles(state)
        return "\n".join(" ".join(f"{tile or '.':>{width}}" for tile in row) for row in rows)

    @python_only
    def tuple_reader(self) -> type[TileReader]:
        """How n-tuple networks read this game, in place of its grid."""
        return TileReader

    def training_defaults(self) -> Mapping[str, Any]:
        # Chance explores enough here, and one random move can lose a long game.
        scale = 1e-3 if self.reward_kind == SCORE else 1.0
        return {"network": "patterns", "reward_scale": scale, "exploration": 0.0}


@jit
@inline
def _pair_moves(first: int, second: int, to_first: int, to_second: int) -> int:
    """The bits of the actions that would change two neighbouring cells."""
    merge = first == second
    moves = (second != 0 and (first == 0 or merge)) << to_first
    return moves | (first != 0 and (second == 0 or merge)) << to_second
