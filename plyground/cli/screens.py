"""The screen that `play` and `watch` use, and what they print when it closes."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer

from plyground.core.pieces import pieces_of
from plyground.ui.moments import Screen
from plyground.ui.positions import position_text
from plyground.ui.session import Session
from plyground.ui.terminal import require_terminal, terminal_screen
from plyground.ui.window import window_screen
from plyground.util.text import printable

Window = Annotated[bool, typer.Option("--window", help="Use a window, not the terminal.")]
Position = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Start at this position, as `analyze` reads it.")
]


def choose_screen(window: bool, instead: str) -> AbstractContextManager[Screen]:
    """`instead` says what needs neither a terminal nor a display."""
    if window:
        return window_screen("plyground", f"Leave out --window to use the terminal. {instead}")
    require_terminal(f"With a display, add --window. {instead}")
    return terminal_screen()


def print_ending(session: Session) -> None:
    if position := position_text(session.view, session.state):
        print(*map(printable, position.split("\n")), sep="\n")
        is_drawn = session.view.cells(session.state) and not session.game.offers("render_text")
        if session.game.players > 2 and is_drawn:
            owners = (
                (cell.mark, n) for n, own in enumerate(pieces_of(session.view)) for cell in own
            )
            print(printable(", ".join(f"{mark} is player {seat}" for mark, seat in owners)))
    ending = f"{session.outcome(named=True)}. " * session.is_over
    score = f"{round(session.score, 9):z,.15g}"
    if session.game.players > 1:
        own = f"Player {session.seat} ({session.player}) scored {score}"
        print(printable(f"{ending}{own} in {session.moves:,} move(s), seed {session.seed}."))
    else:
        is_news = session.outcome() not in position
        print(f"{ending * is_news}Score {score} at move {session.moves:,}, seed {session.seed}.")
