"""A state is (turn, lines cleared so far, *board). This module packs its first word.

The low bits of `turn` are the piece to place, or that chance is to draw one, or that the game is
over. An afterstate also keeps what its placement did, which some features need.
"""

from plyground.games.tetris.pieces import PIECES
from plyground.jit import inline, jit

TO_DRAW, OVER = PIECES, PIECES + 1


@jit
@inline
def phase(turn: int) -> int:
    """A piece's number, TO_DRAW or OVER."""
    return turn & 0xFF


@jit
@inline
def after_placing(lost: bool, landing: int, lines: int, eroded: int, points: int) -> int:
    """`landing` is in half rows."""
    return (OVER if lost else TO_DRAW) | landing << 8 | lines << 16 | eroded << 24 | points << 32


@jit
@inline
def last_placement(turn: int) -> tuple[float, int, int, int]:
    """Its landing height, lines, eroded cells and points. Zeros once a piece is drawn."""
    return (turn >> 8 & 0xFF) / 2, turn >> 16 & 0xFF, turn >> 24 & 0xFF, turn >> 32
