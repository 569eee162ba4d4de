"""Isolation with knight or queen moves, on a board of up to 64 cells.

A state is two words: the set of visited cells, and the cells of the two pieces, with the piece
to move in the low byte. Every move visits one cell, so their count says whose turn it is.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from plyground.core.game import TERMINAL, Array, Game
from plyground.envs.move_lists import after_moves
from plyground.games.isolation import geometry
from plyground.games.isolation.geometry import MAX_CELLS, MAX_SIDE, NOWHERE, write_cells
from plyground.jit import Compiled, inline, python_only
from plyground.jit.bits import bit_length, deposit, lowest_bit, popcount, shift_right, wrapping_add
from plyground.util.errors import PlygroundError, brief, check_choice, check_int, unknown

Position = tuple[int, int]

#: The planes of an observation.
VISITED, MOVER, WAITER, SEAT = range(4)


class Isolation(Game[Position], Compiled):
    players = 2
    default_heuristic = "improved"
    value_bound = 1.0  # The only point is for the winning move.

    def __init__(self, width: int, height: int, moves: str) -> None:
        self.width = width = check_int("width", width, 2, MAX_SIDE)
        self.height = height = check_int("height", height, 2, MAX_SIDE)
        if width * height > MAX_CELLS:
            raise PlygroundError(
                f"An Isolation board has at most {MAX_CELLS} cells, as in 8×8, "
                f"not {width}×{height}."
            )
        self.slides = check_choice("moves", moves, ("knight", "queen")) == "queen"
        self.num_actions = width * height
        self.observation_space = spaces.MultiBinary((4, height, width))
        steps = geometry.QUEEN_STEPS if self.slides else geometry.KNIGHT_STEPS
        self.rays = geometry.rays(width, height, steps, MAX_SIDE if self.slides else 1)
        #: Where a piece could go from each cell of an empty board.
        self.targets: Array = np.bitwise_or.reduce(self.rays, axis=1)
        self.targets[NOWHERE] = geometry.cell_set(range(self.num_actions))
        self.shifts = geometry.shifts(width, height, steps)
        self.symmetries = geometry.images(width, height)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # Rules never change, so copies of an env share them.

    # Moves.

    def initial_state(self) -> Position:
        return 0, NOWHERE | NOWHERE << 8

    @inline
    def is_well_formed(self, state: Position) -> bool:
        for cell in (state[1] & 0xFF, state[1] >> 8):
            if not (0 <= cell < self.num_actions or cell == NOWHERE):
                return False
        return bool(state[0] & ~self.targets[NOWHERE] == 0)

    @inline
    def seat(self, state: Position) -> int:
        """Whose turn it is, even if that player has lost."""
        return popcount(state[0]) & 1

    @inline
    def cell_of(self, state: Position, player: int) -> int:
        return state[1] >> 8 * (player ^ self.seat(state)) & 0xFF

    @inline
    def moves_from(self, cell: int, visited: int) -> int:
        """The set of cells that a piece on `cell` can move to."""
        reachable: int = self.targets[cell] & ~visited
        return reachable & ~self.shadows(cell, visited) if self.slides else reachable

    def shadows(self, cell: int, visited: int) -> int:
        """The cells that lie behind a visited one, as a queen on `cell` sees them."""
        rays, hidden = self.rays, 0
        for ray in range(4):
            hidden |= rays[lowest_bit(rays[cell, ray] & visited), ray]
            # With nothing in the way this is cell 0, from which no ray leads lower.
            hidden |= rays[bit_length(rays[cell, ray + 4] & visited | 1) - 1, ray + 4]
        return hidden

    @inline
    def neighbours(self, cells: int) -> int:
        """The cells one jump, or for a queen one step, from any of these."""
        found = 0
        for step in range(4):
            distance, sources = self.shifts[step, 0], self.shifts[step, 1]
            found |= (cells & sources) << distance | shift_right(cells, distance) & sources
        return found

    @inline
    def legal_bits(self, state: Position) -> int:
        return self.moves_from(state[1] & 0xFF, state[0])

    @inline
    def to_move(self, state: Position) -> int:
        return self.seat(state) if self.legal_bits(state) else TERMINAL

    @inline
    def is_legal(self, state: Position, action: int) -> bool:
        return 0 <= action < self.num_actions and self.legal_bits(state) >> action & 1 == 1

    @inline
    def apply(self, state: Position, action: int) -> tuple[Position, float]:
        cell = int(action) & 63
        after = state[0] | 1 << cell, state[1] >> 8 | cell << 8
        return after, 0.0 if self.legal_bits(after) else 1.0

    write_actions = Game.write_actions_from_bits

    @inline
    def write_mask(self, state: Position, out: Array) -> None:
        write_cells(self.legal_bits(state), self.num_actions, out, 0)

    @inline
    def random_action(self, state: Position, uniform: float) -> int:
        legal = self.legal_bits(state)
        return lowest_bit(deposit(1 << int(uniform * popcount(legal)), legal)) & 63

    # Symmetry.

    def canonical(self, state: Position) -> Position:
        """One state that stands for all the reflections and rotations of this one."""
        best = state
        for index in range(1, len(self.symmetries)):
            image = self.symmetries[index]
            pieces = image[state[1] & 0xFF] | image[state[1] >> 8] << 8
            if pieces <= best[1]:
                visited, rest = 0, state[0]
                while rest:
                    visited |= 1 << image[lowest_bit(rest)]
                    rest &= wrapping_add(rest, -1)
                if pieces < best[1] or visited < best[0]:
                    best = visited, pieces
        return best

    def mirror_action(self, state: Position) -> int:
        """The cell opposite the other piece, or the centre to open. It may be illegal."""
        other = state[1] >> 8
        if other == NOWHERE:
            return self.height // 2 * self.width + self.width // 2
        return self.num_actions - 1 - other

    # What a player sees.

    @inline
    def observe(self, state: Position, out: Array) -> None:
        flat, cells = out.flat, self.num_actions
        write_cells(state[0], cells, out, VISITED * cells)
        write_cells(-self.seat(state), cells, out, SEAT * cells)
        for plane, cell in ((MOVER, state[1] & 0xFF), (WAITER, state[1] >> 8)):
            if cell != NOWHERE:
                flat[plane * cells + cell] = 1

    def read_observation(self, observation: Array) -> Position:
        flat, cells = observation.flat, self.num_actions
        visited, mover, waiter = 0, NOWHERE, NOWHERE
        for cell in range(cells):
            if flat[VISITED * cells + cell]:
                visited = wrapping_add(visited, 1 << cell)
                if flat[MOVER * cells + cell]:
                    mover = cell
                elif flat[WAITER * cells + cell]:
                    waiter = cell
        count = popcount(visited)
        if (waiter != NOWHERE) != (count >= 1) or (mover != NOWHERE) != (count >= 2):
            return self.initial_state()
        return visited, mover | waiter << 8

    def from_observation(self, observation: Array) -> Position:
        planes, shape = np.asarray(observation), self.observation_space.shape
        if planes.shape != shape:
            raise PlygroundError(f"An observation has the shape {shape}, not {planes.shape}.")
        state = self.read_observation(np.array(planes == 1, np.int8, order="C"))
        if not np.array_equal(self.observation(state), planes):
            raise PlygroundError(
                "This is not an Isolation observation. Its planes of 0 and 1 are the visited "
                "cells, the piece to move, the other piece, and the seat to move. Pieces stand "
                "on visited cells, and the seat is 1 when their count is odd."
            )
        return state

    def from_options(self, options: Mapping[str, Any]) -> Position:
        for name in options.keys() - {"moves"}:
            raise unknown("reset option", name, ["moves"])
        moves = options["moves"]
        if isinstance(moves, np.ndarray):
            moves = moves.tolist()
        if not isinstance(moves, list | tuple):
            raise PlygroundError(f"moves must be a list of actions, not {brief(moves)}.")
        state: Position = after_moves(self, moves)
        return state

    def action_name(self, action: int) -> str:
        """The column's letter and the row's number, from a1 at the top left."""
        row, col = divmod(action, self.width)
        return f"{chr(ord('a') + col)}{row + 1}"

    @python_only
    def marks(self, state: Position) -> list[str]:
        """A row of marks for each row: 0 and 1 the pieces, # visited, + a legal move, . free."""
        legal, cells = self.legal_bits(state), range(self.num_actions)
        marks = ["#" if state[0] >> cell & 1 else ".+"[legal >> cell & 1] for cell in cells]
        for player in (0, 1):
            if (cell := self.cell_of(state, player)) != NOWHERE:
                marks[cell] = str(player)
        return ["".join(marks[first : first + self.width]) for first in cells[:: self.width]]

    @python_only
    def status(self, state: Position) -> str:
        seat = self.seat(state)
        return f"Player {seat} to move" if self.legal_bits(state) else f"Player {1 - seat} wins"

    def render_text(self, state: Position) -> str:
        letters = " ".join(self.action_name(col)[0] for col in range(self.width))
        rows = [f"{number:>2} {' '.join(row)}" for number, row in enumerate(self.marks(state), 1)]
        return "\n".join([f"   {letters}", *rows, self.status(state)])
