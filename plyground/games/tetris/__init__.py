"""Tetris as the research literature plays it: one known piece, dropped straight down."""

from plyground.games.tetris.rules import Tetris


def make_tetris(width: int = 10, height: int = 20, scoring: str = "lines") -> Tetris:
    """Drop pieces to clear rows. Action: rotation × width + left column."""
    return Tetris(width, height, scoring)
