"""The screen that `play` and `watch` use, and what they print when it closes."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer

from plyground.ui.moments import Screen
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
    position = session.game.render_text(session.state)
    print(*map(printable, position.split("\n")), sep="\n")
    is_news = session.is_over and session.outcome() not in position
    ending = f"{session.outcome()}. " * is_news
    print(f"{ending}Score {session.score:,.15g} at move {session.moves:,}, seed {session.seed}.")
