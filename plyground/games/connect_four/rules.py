"""The rules, on bitboards.

A state is two sets of discs: those of the player to move, and the other's. Bit 7 × column + height
is a cell. The seventh bit of a column stays empty, so that no line runs over into the next.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from plyground.core.game import TERMINAL, Game
from plyground.jit.objects import Compiled
from plyground.util.errors import PlygroundError

Position = tuple[int, int]

WIDTH, HEIGHT = 7, 6
STRIDE = HEIGHT + 1
COLUMN = (1 << HEIGHT) - 1
BOTTOM = sum(1 << STRIDE * col for col in range(WIDTH))
BOARD = BOTTOM * COLUMN
#: From a cell to the next in a line: up, across, and along both diagonals.
STEPS = (1, STRIDE, STRIDE - 1, STRIDE + 1)

#: The planes of an observation.
MOVER, OTHER, SEAT = range(3)


class ConnectFour(Game[Position], Compiled):
    players = 2
    num_actions = WIDTH
    default_heuristic = "lines+10*threats"
    value_bound = 1.0  # The only point is for the winning move.

    def __init__(self) -> None:
        self.observation_space = spaces.MultiBinary((3, HEIGHT, WIDTH))

    # Sets of cells.

    def bit(self, row: int, col: int) -> int:
        """A cell's place in a set. Row 0 is the top."""
        return STRIDE * col + HEIGHT - 1 - row

    def size(self, cells: int) -> int:
        count = 0
        while cells:  # Compiled, this loop is one instruction.
            cells &= cells - 1
            count += 1
        return count

    def has_four(self, discs: int) -> bool:
        fours = 0
        for step in STEPS:
            pairs = discs & discs >> step
            fours |= pairs & pairs >> 2 * step
        return fours != 0

    def playable(self, state: Position) -> int:
        """The lowest empty cell of each column that has one."""
        return (state[0] | state[1]) + BOTTOM & BOARD

    def mirrored(self, cells: int) -> int:
        image = 0
        for col in range(WIDTH):
            image = image << STRIDE | cells >> STRIDE * col & COLUMN
        return image

    # Moves.

    def initial_state(self) -> Position:
        return 0, 0

    def seat(self, state: Position) -> int:
        """Whose turn it is, even if the game is over."""
        return self.size(state[0] | state[1]) & 1

    def to_move(self, state: Position) -> int:
        is_over = self.has_four(state[1]) or not self.playable(state)
        return TERMINAL if is_over else self.seat(state)

    def is_legal(self, state: Position, action: int) -> bool:
        return 0 <= action < WIDTH and self.playable(state) >> STRIDE * action & COLUMN != 0

    def apply(self, state: Position, action: int) -> tuple[Position, float]:
        discs = state[0] | self.playable(state) & COLUMN << STRIDE * action
        return (state[1], discs), 1.0 if self.has_four(discs) else 0.0

    def random_action(self, state: Position, uniform: float) -> int:
        cells = self.playable(state)
        for _ in range(int(uniform * self.size(cells))):
            cells &= cells - 1
        before = (cells & -cells) - 1 & BOARD
        return self.size(before) // HEIGHT

    def canonical(self, state: Position) -> Position:
        image = self.mirrored(state[0]), self.mirrored(state[1])
        return image if image < state else state

    def is_well_formed(self, state: Position) -> bool:
        mover, other = state
        if mover & other or (mover | other) & ~BOARD or self.has_four(mover):
            return False
        floats = (mover | other) + BOTTOM & (mover | other) != 0
        return not floats and 0 <= self.size(other) - self.size(mover) <= 1

    # What a player sees.

    def observe(self, state: Position, out: NDArray[Any]) -> None:
        seat = self.seat(state)
        for row in range(HEIGHT):
            for col in range(WIDTH):
                out[MOVER, row, col] = state[0] >> self.bit(row, col) & 1
                out[OTHER, row, col] = state[1] >> self.bit(row, col) & 1
                out[SEAT, row, col] = seat

    def read_observation(self, observation: NDArray[Any]) -> Position:
        mover = other = 0
        for row in range(HEIGHT):
            for col in range(WIDTH):
                mover |= (1 if observation[MOVER, row, col] else 0) << self.bit(row, col)
                other |= (1 if observation[OTHER, row, col] else 0) << self.bit(row, col)
        return (mover, other) if self.is_well_formed((mover, other)) else self.initial_state()

    def from_observation(self, observation: NDArray[Any]) -> Position:
        planes, shape = np.asarray(observation), self.observation_space.shape
        if planes.shape != shape:
            raise PlygroundError(f"An observation has the shape {shape}, not {planes.shape}.")
        state = self.read_observation(np.array(planes == 1, np.int8, order="C"))
        if not np.array_equal(self.observation(state), planes):
            raise PlygroundError(
                "This is not a Connect Four observation. Its planes of 0 and 1 are the discs of "
                "the player to move, the other's, and the seat to move. No disc floats, the seat "
                "is 1 when the other has one disc more, and only the other can have four in a line."
            )
        return state

    def from_options(self, options: Mapping[str, Any]) -> Position:
        if list(options) != ["moves"]:
            raise PlygroundError(f"The only reset option is 'moves', not {list(options)}.")
        moves = options["moves"]
        moves = moves.tolist() if isinstance(moves, np.ndarray) else moves
        if not isinstance(moves, list | tuple):
            raise PlygroundError(f"moves must be a list of columns, not {moves!r:.60}.")
        state = self.initial_state()
        for number, col in enumerate(moves, 1):
            if isinstance(col, bool) or not isinstance(col, Integral) or not 0 <= int(col) < WIDTH:
                raise PlygroundError(
                    f"Move {number} must be a column from 0 to 6, not {col!r:.60}."
                )
            if col not in (legal := self.legal_actions(state)):
                reason = "That column is full" if legal else "The game is over"
                raise PlygroundError(f"Move {number}, action {col}, is illegal. {reason}.")
            state, _ = self.apply(state, int(col))
        return state

    def render_text(self, state: Position) -> str:
        rows = ["".join(map(str, range(WIDTH))), *marks(self, state)]
        return "\n".join([*map(" ".join, rows), status(self, state)])


def marks(game: ConnectFour, state: Position) -> list[str]:
    """Each row from the top, with X for player 0, O for player 1 and . for an empty cell."""
    seat, planes = game.seat(state), game.observation(state)
    return ["".join(".XO"[cell] for cell in row) for row in planes[seat] + 2 * planes[1 - seat]]


def status(game: ConnectFour, state: Position) -> str:
    seat = game.seat(state)
    if game.has_four(state[1]):
        return f"Player {1 - seat} wins"
    return f"Player {seat} to move" if game.playable(state) else "Draw"
