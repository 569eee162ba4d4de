"""2048 in stretches of about 465 moves, each of which builds one more 1024."""

from typing import Any

import numpy as np

from plyground.core.stretches import Stretches
from plyground.games.game2048.bitboard import Bitboard2048
from plyground.games.game2048.rules import Board, Game2048

_LARGE = 1024
#: A stretch starts this far past a multiple of 1024, by when the large tiles have merged.
GRACE = 128
#: Where a made-up start has its tiles, largest first: a 2×3 corner, and then the rest.
_CELLS = (0, 1, 2, 4, 5, 6, 3, *range(7, 16))
#: Made-up starts come before 32768, which few players have seen, unless there are six large tiles.
_NUMBERS = (*range(32), 63)
#: Beside its tiles from 128 up, it has a few of these, anywhere.
_SMALL_TILES, _SMALL_COUNT = (2, 2, 4, 4, 8), 5


class Stretches2048(Stretches):
    """A kind is the number of tiles from 1024 up that are in the way."""

    unit = "large tiles"
    usual_kinds = (3, 4, 5)
    game: Game2048

    def number(self, state: Board) -> int:
        return max(self.game.tile_sum(state) - GRACE, 0) // _LARGE

    def kind(self, number: int) -> int:
        return number.bit_count()

    def made_up(self, kind: int, generator: np.random.Generator) -> Board | None:
        if not (numbers := [n for n in _NUMBERS if n.bit_count() == kind]):
            return None
        large = _LARGE * int(generator.choice(numbers))
        ordered = [1 << bit for bit in range(large.bit_length(), 0, -1) if large >> bit & 1]
        ordered.append(GRACE)
        small = generator.choice(_SMALL_TILES, _SMALL_COUNT).tolist()
        cells = [*_CELLS[: len(ordered)], *generator.permutation(_CELLS[len(ordered) :])]
        tiles = np.zeros(16, np.int64)
        tiles[cells[: len(ordered + small)]] = ordered + small
        return self.game.from_tiles(tiles.reshape(4, 4))

    def options(self, state: Board) -> dict[str, Any]:
        return {"board": self.game.tiles(state)}


def stretches_2048(game: Game2048) -> Stretches2048 | None:
    """Only the usual board is played so long, and a game that stops at a target does not die."""
    return Stretches2048(game) if isinstance(game, Bitboard2048) and not game.target_tile else None
