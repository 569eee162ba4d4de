"""2048, by the rules of Gabriele Cirulli's original game."""

from plyground.games.game2048.bitboard import Bitboard2048
from plyground.games.game2048.boards import parse_size
from plyground.games.game2048.lanes import Lanes2048
from plyground.games.game2048.rules import Game2048

__all__ = ["Bitboard2048", "Game2048", "Lanes2048", "make_2048", "parse_size"]


def make_2048(
    size: int | tuple[int, int] | str = 4,
    observation: str = "onehot",
    reward: str = "score",
    four_probability: float = 0.1,
    target_tile: int | None = None,
    planes: int | None = None,
) -> Game2048:
    """Slide and merge tiles. Actions: 0 up, 1 right, 2 down, 3 left."""
    shape = parse_size(size)
    engine = Bitboard2048 if shape == (4, 4) else Game2048
    return engine(shape, observation, reward, four_probability, target_tile, planes)
