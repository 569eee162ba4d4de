"""Where the large tiles belong: in a 2×3 corner, largest first.

    f e d .
    c b a .
    . . . .
    . . . .

Left alone, a network winds them along the edge instead, which forgives its mistakes. But exact
play fails less often in the ten cells that this layout leaves free. docs/strongest.md has figures.
"""

from plyground.games.game2048.endgames.formation import LOCKED_CELLS, LOCKS, SLOT
from plyground.games.game2048.endgames.ranks import FIRST_RANK
from plyground.games.game2048.endgames.words import code_at
from plyground.jit import inline, jit
from plyground.jit.bits import extract, popcount

#: The corner's cells, which are those of the exact tables, and a mask of them.
_CELLS, _CORNER = (*LOCKED_CELLS, SLOT), LOCKS | 15 << 4 * SLOT
#: Their codes when they all hold large tiles.
_RANKS = 0xABCDEF
_SIZE, _TOP = len(_CELLS), 3
#: The exponents of the other tiles that belong in the corner while it has room.
_MEDIUM = 9, 8


@jit
@inline
def is_in_order(word: int, present: int) -> bool:
    """`present` has a bit for each exponent on the board. Only the top two rows are read."""
    count = min(popcount(present >> FIRST_RANK), _SIZE)
    wanted = _RANKS & (1 << 4 * count) - 1
    # A 1024 that will join the top row is best made beside it, and so is not steered.
    if count > _TOP or (count == _TOP and not present >> FIRST_RANK & 1):
        for exponent in _MEDIUM:
            if present >> exponent & 1 and count < _SIZE:
                wanted |= exponent << 4 * count
                count += 1
    return extract(word, _CORNER) & (1 << 4 * count) - 1 == wanted


@jit
def put_in_order(word: int) -> int:
    """With each large tile swapped into its cell. They must all differ."""
    for nth, home in enumerate(_CELLS):
        for cell in range(16):
            if code_at(word, cell) == 15 - nth:
                change = code_at(word, cell) ^ code_at(word, home)
                word ^= change << 4 * cell ^ change << 4 * home
    return word
