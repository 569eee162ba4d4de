"""The features of an afterstate, each a few popcounts. docs/tetris.md defines them."""

from collections.abc import Collection

from plyground.games.tetris.bitrows import BitRows, Board
from plyground.games.tetris.turns import last_placement
from plyground.jit import Compiled, inline
from plyground.jit.bits import popcount
from plyground.jit.memory import with_item

FEATURES = (
    *("landing_height", "lines", "eroded_cells", "score"),
    *("row_transitions", "column_transitions", "holes", "rows_with_holes", "hole_depth"),
    *("wells", "deep_wells", "diversity"),
    *("height", "column_heights", "max_height", "bumpiness"),
)


class BoardFeatures(Compiled):
    """Measures the `wanted` features. Any other may come out as 0, which saves its time."""

    def __init__(self, rows: BitRows, height: int, wanted: Collection[str] = FEATURES) -> None:
        self.rows = rows
        self.board_height = height
        self.wants_transitions = any(name.endswith("transitions") for name in wanted)
        self.wants_hole_depth = "hole_depth" in wanted
        self.wants_wells = "wells" in wanted
        self.wants_deep_wells = "deep_wells" in wanted
        self.wants_diversity = "diversity" in wanted
        self.wants_height = "height" in wanted
        self.wants_outline = any(name in wanted for name in FEATURES[-3:])
        #: The cells that have a neighbour to their right.
        self.inner = rows.cells & rows.cells >> 1
        #: For each bit of a row's number within its word, the rows in which it is set.
        numbers = range(rows.rows_in_word)
        self.row_bits = tuple(
            sum(rows.first_row << row * rows.stride for row in numbers if row >> bit & 1)
            for bit in range(3)
        )

    @inline
    def measure(self, state: tuple[int, ...]) -> tuple[float, ...]:
        """The features in the order of FEATURES."""
        board = state[2:]
        if self.rows.is_low(board):  # The same code, compiled for two words.
            return self.measure_board(state[0], board[:2])
        return self.measure_board(state[0], board)

    @inline
    def measure_board(self, turn: int, board: Board) -> tuple[float, ...]:
        shadow = self.rows.shadow(board)
        landing_height, lines, eroded_cells, score = last_placement(turn)
        across, upwards = self.transitions(board) if self.wants_transitions else (0, 0)
        holes, rows_with_holes = self.holes(board, shadow)
        column_heights, tallest, bumps = self.outline(shadow) if self.wants_outline else (0, 0, 0)
        return (
            landing_height,
            float(lines),
            float(eroded_cells),
            float(score),
            float(across),
            float(upwards),
            float(holes),
            float(rows_with_holes),
            float(self.hole_depth(board) if self.wants_hole_depth else 0),
            float(self.depths(self.well_cells(board), board) if self.wants_wells else 0),
            float(self.depths(self.well_shafts(board), board) if self.wants_deep_wells else 0),
            float(self.diversity(shadow) if self.wants_diversity else 0),
            float(self.height(board) if self.wants_height else 0),
            float(column_heights),
            float(tallest),
            float(bumps),
        )

    @inline
    def transitions(self, board: Board) -> tuple[int, int]:
        rows, raised = self.rows, self.rows.raised(board)
        # The words hold more or fewer rows than the board. An empty row has two, at its walls.
        across, upwards = 2 * (self.board_height - len(board) * rows.rows_in_word), 0
        for index in range(len(board)):
            walled = board[index] | rows.guards
            across += popcount((walled ^ (walled << 1 | 1)) & (rows.cells | rows.guards))
            upwards += popcount(board[index] ^ raised[index])
        return across, upwards

    @inline
    def holes(self, board: Board, shadow: Board) -> tuple[int, int]:
        holes = rows_with_holes = 0
        for index in range(len(board)):
            hidden = shadow[index] ^ board[index]
            holes += popcount(hidden)
            rows_with_holes += popcount(self.rows.used_rows(hidden))
        return holes, rows_with_holes

    @inline
    def hole_depth(self, board: Board) -> int:
        rows, total, below = self.rows, 0, 0
        for index in range(len(board)):
            over_gap = board[index] ^ rows.cells | below
            over_gap |= over_gap << rows.doublings[0]
            over_gap |= over_gap << rows.doublings[1]
            over_gap |= over_gap << rows.doublings[2]
            total += popcount(over_gap & board[index])
            below = over_gap >> rows.top_shift & rows.first_row
        return total

    @inline
    def well_cells(self, board: Board) -> Board:
        """The empty cells with a block or a wall on both sides."""
        for index in range(len(board)):
            walled = board[index] | self.rows.guards
            board = with_item(board, index, ~walled & (walled << 1 | 1) & walled >> 1)
        return board

    @inline
    def well_shafts(self, board: Board) -> Board:
        """The well cells, and the runs of empty cells below them."""
        shafts, added = self.well_cells(board), 1
        while added:
            lowered, added = self.rows.lowered(shafts), 0
            for index in range(len(board)):
                new = lowered[index] & ~(board[index] | shafts[index])
                shafts = with_item(shafts, index, shafts[index] | new)
                added |= new
        return shafts

    @inline
    def depths(self, falling: Board, board: Board) -> int:
        """The sum over these cells of one plus the run of empty cells below."""
        total, count = 0, self.rows.count(falling, -1)
        while count:
            total += count
            falling = self.rows.lowered(falling)
            for index in range(len(board)):
                falling = with_item(falling, index, falling[index] & ~board[index])
            count = self.rows.count(falling, -1)
        return total

    @inline
    def diversity(self, shadow: Board) -> int:
        surface = self.rows.raised(shadow)  # To become each column's first free cell.
        for index in range(len(shadow)):
            surface = with_item(surface, index, surface[index] ^ shadow[index])
        one_down = self.rows.lowered(surface)
        two_down = self.rows.lowered(one_down)
        falls = self.adjoin(one_down, surface) + self.adjoin(two_down, surface)
        rises = self.adjoin(surface, one_down) + self.adjoin(surface, two_down)
        return self.adjoin(surface, surface) + falls + rises

    @inline
    def adjoin(self, left: Board, right: Board) -> int:
        """1 if a cell of `left` has one of `right` beside it, on its right."""
        pairs = 0
        for index in range(len(left)):
            pairs |= left[index] & right[index] >> 1
        return int(pairs != 0)

    @inline
    def height(self, board: Board) -> int:
        total = 0
        for index in range(len(board)):
            total += (1 + index * self.rows.rows_in_word) * popcount(board[index])
        for bit in range(3):
            total += self.rows.count(board, self.row_bits[bit]) << bit
        return total

    @inline
    def outline(self, shadow: Board) -> tuple[int, int, int]:
        """The columns' total height, the tallest's, and the sum of the steps between them."""
        tallest = bumps = 0
        for index in range(len(shadow)):
            tallest += popcount(self.rows.used_rows(shadow[index]))
            bumps += popcount((shadow[index] ^ shadow[index] >> 1) & self.inner)
        return self.rows.count(shadow, -1), tallest, bumps
