"""Isolation: two pieces use up the cells of a board, and the first that cannot move loses."""

from plyground.games.isolation.rules import Isolation


def make_isolation(width: int = 7, height: int = 7, moves: str = "knight") -> Isolation:
    """Leave the other piece without a move. Action: row × width + column."""
    return Isolation(width, height, moves)
