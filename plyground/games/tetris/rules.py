"""The rules of Tetris by placements. docs/tetris.md gives the rotations and the observation."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from plyground.core.game import CHANCE, TERMINAL, Array, Game
from plyground.games.tetris.bitrows import BitRows, Board
from plyground.games.tetris.boards import check_no_full_row, parse_cells
from plyground.games.tetris.features import FEATURES, BoardFeatures
from plyground.games.tetris.pieces import PIECE_NAMES, PIECES, SHAPES, SPAN, Cells
from plyground.games.tetris.turns import OVER, TO_DRAW, after_placing, phase
from plyground.jit import Compiled, inline, python_only
from plyground.jit.bits import lowest_bit, popcount
from plyground.jit.memory import load_row, with_item
from plyground.util.errors import PlygroundError, check_choice, check_int, unknown

State = tuple[int, ...]

MAX_WIDTH, MAX_HEIGHT = 30, 64
_CLASSIC_POINTS = (0, 40, 100, 300, 1200)
_LINES_A_LEVEL, _TOP_LEVEL = 10, 20
#: Classic scoring stops changing at this many lines, which an observation holds in eight bits.
_LINES_THAT_COUNT, _LINE_BITS = _LINES_A_LEVEL * _TOP_LEVEL, 8

_PLACEMENT = np.dtype(
    [
        ("height", "i2"),  # 0 for an illegal action.
        ("column", "i2"),
        ("stamp", "i2"),  # The row of `stamps` with this shape on the floor.
        ("underside", "i2", SPAN),  # How far each column's lowest cell is above the shape's.
    ]
)


class Tetris(Game[State], Compiled):
    statistic_name = "lines"
    default_heuristic = "bcts"
    feature_names = FEATURES

    def __init__(self, width: int, height: int, scoring: str) -> None:
        self.width = width = check_int("width", width, SPAN, MAX_WIDTH)
        self.height = height = check_int("height", height, SPAN, MAX_HEIGHT)
        self.classic = check_choice("scoring", scoring, ("lines", "classic")) == "classic"
        self.max_points = height + _CLASSIC_POINTS[-1] * (_TOP_LEVEL + 1) if self.classic else SPAN
        self.num_actions = SPAN * width
        self.observation_space = spaces.MultiBinary(
            width * height + PIECES + 1 + _LINE_BITS * self.classic
        )
        # A piece may stick out at the top until rows clear.
        self.rows = rows = BitRows(width, height + SPAN)
        self.overflow = rows.pack(np.ones((SPAN, width), np.bool_), height)
        self.well = rows.pack(np.ones((height, width), np.bool_))
        self.measures = BoardFeatures(rows, height)
        # Where each bit of the lowest word goes in an observation.
        row, column = np.divmod(np.arange(64), rows.stride)
        self.offsets = (height - 1 - row) * width + column
        self._tabulate_placements()

    @python_only
    def _tabulate_placements(self) -> None:
        self.placements = np.zeros((OVER + 1, self.num_actions), _PLACEMENT)
        stamps: list[Board] = []
        for piece, shapes in enumerate(SHAPES):
            for rotation, shape in enumerate(shapes):
                tall, wide = shape.shape
                underside = [*shape[::-1].argmax(axis=0), *[MAX_HEIGHT + SPAN] * (SPAN - wide)]
                for column in range(self.width - wide + 1):
                    action = rotation * self.width + column
                    self.placements[piece, action] = tall, column, len(stamps), underside
                stamps += [self.rows.pack(shape, bottom) for bottom in range(self.height + 1)]
        #: Each shape at the left wall, at each height.
        self.stamps = np.array(stamps, np.int64)
        self.masks = np.ascontiguousarray(self.placements["height"] > 0)
        self.legal_counts = self.masks.sum(axis=1)
        self.legal_first = np.argsort(~self.masks, axis=1, kind="stable")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # Rules never change, so copies of an env share them.

    # Moves.

    def initial_state(self) -> State:
        return (TO_DRAW, 0) + self.rows.empty  # noqa: RUF005

    @inline
    def is_well_formed(self, state: State) -> bool:
        board, now, astray = state[2:], phase(state[0]), 0
        for index in range(len(board)):
            room = self.well[index] | (self.overflow[index] if now == OVER else 0)
            astray |= board[index] & ~room | self.rows.full_rows(board[index] & room)
        return now <= OVER and state[1] >= 0 and astray == 0

    @inline
    def to_move(self, state: State) -> int:
        now = phase(state[0])
        return 0 if now < PIECES else CHANCE if now == TO_DRAW else TERMINAL

    @inline
    def is_legal(self, state: State, action: int) -> bool:
        return 0 <= action < self.num_actions and self.masks[phase(state[0]), action]

    @inline
    def resting_row(self, board: Board, placement: Any) -> int:
        if self.rows.is_low(board):  # The same code, compiled for two words.
            return self.drop(board[:2], placement)
        return self.drop(board, placement)

    @inline
    def drop(self, board: Board, placement: Any) -> int:
        rows, bottom = self.rows, 0
        shadow = rows.shadow(board)
        column: Any = rows.first_column << np.int64(placement["column"])
        for step in range(SPAN):
            bottom = max(bottom, rows.count(shadow, column << step) - placement["underside"][step])
        return bottom

    @inline
    def attempt(self, state: State, action: int) -> tuple[bool, State, float]:
        if not self.is_legal(state, action):
            return False, state, 0.0
        rows, board, placement = self.rows, state[2:], self.placements[phase(state[0]), action]
        bottom, column = self.resting_row(board, placement), np.int64(placement["column"])
        stamp = load_row(self.stamps, placement["stamp"] + bottom, board)
        any_full = lines = eroded = 0
        for index in range(len(board)):
            board = with_item(board, index, board[index] | stamp[index] << column)
            any_full |= rows.full_rows(board[index])
        if any_full:
            for index in range(len(board)):
                full = rows.full_rows(board[index])
                lines += popcount(full)
                eroded += popcount(stamp[index] & full - (full >> self.width))
            board = rows.cleared(board)
        top = bottom + placement["height"]
        points = lines
        if self.classic:
            level = min(max(state[1] // _LINES_A_LEVEL, 1), _TOP_LEVEL)
            points = max(self.height - top, 0) + _CLASSIC_POINTS[lines] * (level + 1)
        lost = top - lines > self.height
        turn = after_placing(lost, bottom + top - 1, lines, lines * eroded, points)
        return True, (turn, state[1] + lines) + board, float(points)  # noqa: RUF005

    def apply(self, state: State, action: int) -> tuple[State, float]:
        _, afterstate, points = self.attempt(state, action)
        return afterstate, points

    @inline
    def write_mask(self, state: State, out: Array) -> None:
        mask = self.masks[phase(state[0])]
        for action in range(len(mask)):
            out[action] = mask[action]

    @inline
    def random_action(self, state: State, uniform: float) -> int:
        piece = phase(state[0])
        return int(self.legal_first[piece, int(uniform * self.legal_counts[piece])])

    # The next piece.

    @inline
    def outcome_count(self, state: State) -> int:
        return PIECES

    @inline
    def outcome(self, state: State, index: int) -> tuple[State, float]:
        return with_item(state, 0, index), 1 / PIECES

    @inline
    def sample(self, state: State, uniform: float) -> State:
        return with_item(state, 0, int(uniform * PIECES))

    # What a player sees.

    @inline
    def observe(self, state: State, out: Array) -> None:
        board, cells, now = state[2:], self.width * self.height, phase(state[0])
        for index in range(len(board)):
            word = board[index] & ~self.overflow[index]
            lift = index * self.rows.rows_in_word * self.width
            while word:
                out[self.offsets[lowest_bit(word)] - lift] = 1
                word &= word - 1
        if now != TO_DRAW:
            out[cells + min(now, PIECES)] = 1
        for bit in range(_LINE_BITS if self.classic else 0):
            out[cells + PIECES + 1 + bit] = min(state[1], _LINES_THAT_COUNT) >> bit & 1

    @inline
    def statistic(self, state: State) -> int:
        return state[1]

    @inline
    def canonical(self, state: State) -> State:
        """Without the history that no longer bears on the points to come."""
        lines = min(state[1], _LINES_THAT_COUNT) if self.classic else 0
        return (phase(state[0]), lines) + state[2:]  # noqa: RUF005

    @python_only
    def cells(self, state: State) -> Cells:
        """Which cells are filled, top row first."""
        board = self.observation(state)[: self.width * self.height]
        return board.reshape(self.height, self.width).astype(np.bool_)

    @python_only
    def piece(self, state: State) -> str | None:
        """The letter of the piece to place. None in an afterstate or a finished game."""
        return PIECE_NAMES[phase(state[0])] if phase(state[0]) < PIECES else None

    @python_only
    def landing_cells(self, state: State, action: int) -> list[tuple[int, int]]:
        """The rows and columns where a legal action's piece rests. Row -1 is above the top."""
        if not self.is_legal(state, action):
            raise PlygroundError(f"Action {action} is illegal here.")
        rotation, left = divmod(action, self.width)
        shape, placement = SHAPES[state[0]][rotation], self.placements[state[0], action]
        top = self.height - self.resting_row(state[2:], placement) - len(shape)
        return [(top + row, left + column) for row, column in np.argwhere(shape).tolist()]

    def read_observation(self, observation: Array) -> State:
        rows, cells = self.rows, self.width * self.height
        board, turn, lines = rows.empty, TO_DRAW, 0
        for row in range(self.height):
            bits, first = 0, cells - (row + 1) * self.width
            for column in range(self.width):
                bits |= (observation[first + column] != 0) << column
            if bits != rows.first_row:  # No position has a full row.
                index, shift = row // rows.rows_in_word, row % rows.rows_in_word * rows.stride
                board = with_item(board, index, board[index] | bits << shift)
        for piece in range(PIECES + 1):
            if observation[cells + piece]:
                turn = piece if piece < PIECES else OVER
        for bit in range(_LINE_BITS if self.classic else 0):
            lines |= (observation[cells + PIECES + 1 + bit] != 0) << bit
        return (turn, lines) + board  # noqa: RUF005

    def from_observation(self, observation: Array) -> State:
        bits, count = np.asarray(observation), self.width * self.height
        if bits.shape != self.observation_space.shape or ((bits != 0) & (bits != 1)).any():
            raise PlygroundError(
                f"An observation of this Tetris is zeros and ones of shape "
                f"{self.observation_space.shape}."
            )
        cells = bits[:count].reshape(self.height, self.width) == 1
        check_no_full_row(cells)
        marked = np.flatnonzero(bits[count : count + PIECES + 1]).tolist()
        if len(marked) > 1:
            raise PlygroundError("A Tetris observation marks one piece, or the end of the game.")
        turn = TO_DRAW if not marked else marked[0] if marked[0] < PIECES else OVER
        lines = sum(1 << bit for bit in np.flatnonzero(bits[count + PIECES + 1 :]).tolist())
        return (turn, lines, *self.rows.pack(cells))

    def from_options(self, options: Mapping[str, Any]) -> State:
        known = ("board", "piece", "lines")
        for name in options.keys() - known:
            raise unknown("reset option", name, known)
        turn = TO_DRAW
        if options.get("piece") is not None:
            turn = PIECE_NAMES.index(check_choice("piece", options["piece"], PIECE_NAMES))
        lines = check_int("lines", options.get("lines", 0), 0, 2**53)
        cells = parse_cells(options.get("board", []), self.width, self.height)
        return (turn, lines, *self.rows.pack(cells))

    def action_name(self, action: int) -> str:
        return "r{}c{}".format(*divmod(action, self.width))

    def render_text(self, state: State) -> str:
        ending = "game over" if phase(state[0]) == OVER else "no piece yet"
        title = f"piece {self.piece(state)}" if self.piece(state) else ending
        rows = (" ".join(".#"[cell] for cell in row) for row in self.cells(state).tolist())
        return "\n".join([f"{title}, lines {state[1]}", *rows])

    # Features.

    @python_only
    def features(self, afterstate: State) -> dict[str, float]:
        """Every feature of an afterstate from `apply`, by name."""
        return dict(zip(FEATURES, self.measures.measure(afterstate), strict=True))

    @python_only
    def action_features(self, state: State) -> NDArray[np.float64]:
        """A row for each action of its afterstate's `feature_names`; NaN where it is illegal."""
        out = np.full((self.num_actions, len(FEATURES)), np.nan)
        self.write_action_features(state, out)
        return out

    def write_action_features(self, state: State, out: Array) -> None:
        for action in range(self.num_actions):
            if self.is_legal(state, action):
                measured = self.measures.measure(self.apply(state, action)[0])
                for index in range(len(measured)):
                    out[action, index] = measured[index]
