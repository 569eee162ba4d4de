"""2048 for many boards at once, with a vector of exponents for each cell and no tables."""

import numpy as np

from plyground.core.game import Array
from plyground.core.lanes import Block, LaneRules, offers_lanes
from plyground.core.states import PackedStates
from plyground.games.game2048.bitboard import Bitboard2048
from plyground.games.game2048.boards import MAX_SIDE
from plyground.games.game2048.rules import DOWN, LEFT, RIGHT, UP, Game2048
from plyground.jit import Fixed, inline, jit
from plyground.jit.vectors import (
    LANES,
    Vector,
    convert,
    load,
    load_columns,
    maximum,
    minimum,
    reinterpret,
    scratch,
    select,
    splat,
    store,
    store_columns,
    tile,
)

#: The number of tiles still to spawn comes after the cells, as in a state.
_PENDING = MAX_SIDE * MAX_SIDE
_STATE_BYTES = _PENDING + 8
_POINT = 53
#: More than any exponent or count of cells, even as a signed byte.
_NEVER = 127
#: Four planes of a 4×4 one-hot observation, as the exponent that each of their bytes stands for.
_FOUR_PLANES = np.repeat(np.arange(4, dtype=np.uint8), 16)


@jit
@inline
def _swap(block: Block, one: int, other: int, swaps: Vector) -> None:
    first, second = block[one], block[other]
    block[one], block[other] = select(swaps, second, first), select(swaps, first, second)


@jit
@inline
def _is_gap(cells: Vector) -> Vector:
    """1 or 0 in each lane, which is cheaper to work with than a mask."""
    return minimum(cells, 1) ^ 1


@offers_lanes(Game2048)
class Lanes2048(LaneRules):
    """Any size. A block is the bytes of the general engine's states."""

    game: Game2048
    #: How far apart the rows of a board lie in a block.
    stride = MAX_SIDE

    def __init__(self, game: Game2048) -> None:
        super().__init__(game)
        self.fours_below = int(game.four_probability * 2.0**_POINT)
        self.target_exponent = game.target_tile.bit_length() - 1 if game.target_tile else _NEVER

    @inline
    def read(self, states: PackedStates, first: int, block: Block) -> None:
        for part in range((self.game.rows + 3) // 2):
            at = self.part_at(part)
            load_columns(states.words, _STATE_BYTES * first + at, _STATE_BYTES, block, at)

    @inline
    def write(self, states: PackedStates, first: int, block: Block) -> None:
        for part in range((self.game.rows + 3) // 2):
            at = self.part_at(part)
            store_columns(states.words, _STATE_BYTES * first + at, _STATE_BYTES, block, at)

    @inline
    def part_at(self, part: int) -> int:
        """States move 16 bytes at a time: each pair of rows in use, and then the state's end."""
        return 16 * part if 2 * part < self.game.rows else _STATE_BYTES - 16

    @inline
    def awaits_chance(self, block: Block) -> Vector:
        return block[_PENDING] != 0

    @inline
    def sample(self, block: Block, fractions: Vector, active: Vector) -> None:
        rows, cols, empties = self.game.rows, self.game.cols, splat(0, np.uint8, LANES)
        for row in range(rows):
            for col in range(cols):
                empties += _is_gap(block[self.stride * row + col])
        # The whole part picks the cell, and the fraction picks the tile.
        scaled = fractions * convert(empties, np.uint64)
        fraction = reinterpret(scaled & (1 << _POINT) - 1, np.int64)
        is_four = reinterpret(fraction - self.fours_below, np.uint64) >> 63
        both = convert(scaled >> _POINT | is_four << 7, np.uint8)  # Narrowing is dear: do it once.
        countdown, tiles = select(active, both & 127, _NEVER), 1 + (both >> 7)
        for row in range(rows):
            for col in range(cols):
                cell = block[self.stride * row + col]
                block[self.stride * row + col] = cell | select(cell | countdown == 0, tiles, 0)
                countdown -= _is_gap(cell)
        block[_PENDING] -= convert(active, np.uint8)

    @inline
    def legal_bits(self, block: Block) -> Vector:
        rows, cols, stride = self.game.rows, self.game.cols, self.stride
        left = right = up = down = splat(0, np.uint8, LANES)
        # These fall to 0 where a tile has an equal neighbour.
        across = along = splat(1, np.uint8, LANES)
        for row in range(rows):
            for col in range(cols):
                here = block[stride * row + col]
                if col:
                    before = block[stride * row + col - 1]
                    left |= _is_gap(before) & ~_is_gap(here)
                    right |= _is_gap(here) & ~_is_gap(before)
                    across = minimum(across, before ^ here | _is_gap(here))
                if row:
                    before = block[stride * (row - 1) + col]
                    up |= _is_gap(before) & ~_is_gap(here)
                    down |= _is_gap(here) & ~_is_gap(before)
                    along = minimum(along, before ^ here | _is_gap(here))
        sideways = (left | across ^ 1) << LEFT | (right | across ^ 1) << RIGHT
        return sideways | (up | along ^ 1) << UP | (down | along ^ 1) << DOWN

    @inline
    def attempt(self, block: Block, actions: Vector, active: Vector) -> tuple[Vector, Vector]:
        """Turn each board so that its move is to the left, slide its rows, and turn it back."""
        side, is_vertical = max(self.game.rows, self.game.cols), (actions == UP) | (actions == DOWN)
        self.transpose(block, side, is_vertical)
        self.mirror(block, actions)
        # A lane that must not move sees no gaps, and no tile that is large enough to merge.
        gap = select(active, splat(0, np.uint8, LANES), _NEVER)
        changes, halves = splat(0, np.uint8, LANES), splat(0, np.uint32, LANES)
        for row in range(side):
            first, last = self.stride * row, self.stride * row + side - 1
            for back in range(1, side):
                changes |= self.pull(block, last - back, last, block[last - back] == gap)
            merged = splat(0, np.uint8, LANES)
            for step in range(side - 1):
                here = block[first + step]
                is_tile = convert(here, np.int8) > convert(gap, np.int8)
                merges = is_tile & (here == block[first + step + 1])
                self.pull(block, first + step, last, merges)
                block[first + step] = here + convert(merges, np.uint8)
                merged |= select(merges, here, 0)
                if step != side - 3:  # The last two places cannot both merge, so they share a turn.
                    halves += 1 << convert(merged, np.uint32) & ~1
                    changes, merged = changes | merged, splat(0, np.uint8, LANES)
        self.mirror(block, actions)
        self.transpose(block, side, is_vertical)
        block[_PENDING] |= minimum(changes, 1)
        return changes != 0, 2 * convert(convert(halves, np.int32), np.float64)

    @inline
    def pull(self, block: Block, first: int, last: int, pulls: Vector) -> Vector:
        """Move the cells after `first` one to the left. Returns the tile that lands on it."""
        landing = select(pulls, block[first + 1], 0)
        for cell in range(first, last):
            block[cell] = select(pulls, block[cell + 1], block[cell])
        block[last] = select(pulls, 0, block[last])
        return landing

    @inline
    def transpose(self, block: Block, side: int, turns: Vector) -> None:
        for row in range(side):
            for col in range(side):
                if col < row:
                    _swap(block, self.stride * row + col, self.stride * col + row, turns)

    @inline
    def mirror(self, block: Block, actions: Vector) -> None:
        """Reverse the rows of the boards that go right, and of the transposed that go down."""
        rows, cols = self.game.rows, self.game.cols
        if rows == cols:
            self.reverse_rows(block, rows, cols, (actions == RIGHT) | (actions == DOWN))
        else:
            self.reverse_rows(block, rows, cols, actions == RIGHT)
            self.reverse_rows(block, cols, rows, actions == DOWN)

    @inline
    def reverse_rows(self, block: Block, rows: int, cols: int, turns: Vector) -> None:
        for row in range(rows):
            for col in range(cols // 2):
                _swap(block, self.stride * row + col, self.stride * row + cols - 1 - col, turns)

    @inline
    def largest(self, block: Block) -> Vector:
        exponents = block[0]
        for row in range(self.game.rows):
            for col in range(self.game.cols):
                exponents = maximum(exponents, block[self.stride * row + col])
        return exponents

    @inline
    def is_goal(self, block: Block) -> Vector:
        return (self.largest(block) if self.game.target_tile else block[0]) >= self.target_exponent

    @inline
    def write_info(self, block: Block, legal: Vector, first: int, masks: Array, out: Array) -> None:
        a_byte_each = convert(legal, np.uint32) * 0x204081 & 0x1010101
        store(masks, 4 * first, reinterpret(a_byte_each, np.uint8))
        store(out, first, 1 << convert(self.largest(block), np.uint32) & ~1)


@offers_lanes(Bitboard2048)
class BitboardLanes(Lanes2048):
    """4×4, for which every loop unrolls. A state is 8 bytes of nibbles and 8 of fifth bits."""

    stride = 4

    def __init__(self, game: Game2048) -> None:
        super().__init__(game)
        self.exponents = np.zeros((LANES, 16), np.uint8)
        self.has_other_planes = Fixed(game.top_plane != 17)

    observe_each = LaneRules.observe

    @inline
    def read(self, states: PackedStates, first: int, block: Block) -> None:
        packed = scratch(block[0], 16)
        load_columns(states.words, 16 * first, 16, packed, 0)
        for pair in range(8):
            low, fifth = packed[pair], packed[8 + pair]
            block[2 * pair] = low & 15 | fifth << 4 & 16
            block[2 * pair + 1] = low >> 4 | fifth & 16
        block[_PENDING] = packed[8] >> 1 & 3

    @inline
    def write(self, states: PackedStates, first: int, block: Block) -> None:
        packed = scratch(block[0], 16)
        for pair in range(8):
            even, odd = block[2 * pair], block[2 * pair + 1]
            packed[pair], packed[8 + pair] = even & 15 | odd << 4, even >> 4 | odd & 16
        packed[8] |= block[_PENDING] << 1
        store_columns(states.words, 16 * first, 16, packed, 0)

    @inline
    def observe(self, block: Block, states: PackedStates, first: int, out: Array) -> None:
        if out.ndim == 3:
            store_columns(out, 16 * first, 16, block, 0)
            return
        if self.has_other_planes:
            self.observe_each(block, states, first, out)
            return
        store_columns(self.exponents, 0, 16, block, 0)
        for lane in range(LANES):
            cells = minimum(tile(load(self.exponents, 16 * lane, 16), 64), 17)
            start, planes = 16 * 18 * (first + lane), load(_FOUR_PLANES, 0, 64)
            for plane in range(0, 16, 4):
                store(out, start + 16 * plane, cells == planes + plane)
            store(out, start + 16 * 16, tile(cells, 32) == tile(planes, 32) + 16)
