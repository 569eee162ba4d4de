"""Rearranging a 4×4 board that is packed in one word, cell i in nibble i."""

from plyground.jit import inline, jit
from plyground.jit.bits import deposit, popcount, shift_right

#: The lowest bit of every nibble.
ONES = 0x1111111111111111
#: The cells of the first column.
COLUMN = 0x000F000F000F000F


@jit
@inline
def swap_bits(word: int, mask: int, distance: int) -> int:
    """Exchange the bits under `mask` with those `distance` places higher."""
    difference = (word ^ shift_right(word, distance)) & mask
    return word ^ difference ^ difference << distance


@jit
@inline
def transpose(word: int) -> int:
    return swap_bits(swap_bits(word, 0x0000F0F00000F0F0, 12), 0x00000000FF00FF00, 24)


@jit
@inline
def may_overflow(word: int) -> bool:
    """Whether there are two 32768s, whose merge would not fit in a nibble."""
    pairs = word & word >> 2
    return popcount(pairs & pairs >> 1 & ONES) > 1


@jit
@inline
def spread(row: int) -> int:
    """A row's four nibbles as four bytes."""
    return deposit(row, 0x0F0F0F0F)
