"""A terminal as a Screen."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, ScreenContext
from rich.style import Style
from rich.table import Table
from rich.text import Text

from plyground.envs.scenes import Cell
from plyground.ui.keyboard import keyboard
from plyground.ui.views import View
from plyground.util.errors import PlygroundError
from plyground.util.text import printable

_BAR_WIDTH = 12


def require_terminal(instead: str) -> None:
    is_terminal = all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
    if not is_terminal or os.environ.get("TERM") == "dumb":
        raise PlygroundError(f"This needs a terminal for its input and output. {instead}")


@contextmanager
def terminal_screen() -> Iterator["TerminalScreen"]:
    console = Console(markup=False, highlight=False, emoji=False)
    with keyboard() as read_key, console.screen() as screen:
        yield TerminalScreen(screen, read_key)


class TerminalScreen:
    def __init__(self, screen: ScreenContext, key: Callable[[float | None], str | None]) -> None:
        self._screen = screen
        self._console = screen.console
        self._read_key = key

    def key(self, seconds: float | None) -> str | None:
        return self._read_key(seconds)

    def show(self, view: View) -> None:
        board = self._board(view)
        layout = Table.grid(padding=(0, 3))
        layout.add_column(no_wrap=True, min_width=max(line.cell_len for line in board))
        layout.add_row(Text("\n").join(board[-self._console.height :]), self._panel(view))
        self._screen.update(layout)

    def _board(self, view: View) -> list[Text]:
        cells = view.scene.cells(view.state, view.selected)
        if not cells:
            text = view.scene.game.render_text(view.state)
            return [Text(printable(line)) for line in text.expandtabs().split("\n")]
        width, height = view.scene.cell_size
        if height * len(cells) > self._console.height:
            height = 1
        if width * len(cells[0]) > self._console.width - 28:
            width = min(width, max(4, *(len(cell.text) + 1 for row in cells for cell in row)))
        return [
            Text().join(self._cell(cell, width, line == height // 2) for cell in row)
            for row in cells
            for line in range(height)
        ]

    def _cell(self, cell: Cell, width: int, has_text: bool) -> Text:
        console = self._console
        # Sixteen colours cannot tell the cells apart.
        if console.no_color or console.color_system not in ("256", "truecolor"):
            return Text(((cell.symbol or cell.text) * has_text).center(width))
        style = Style(color=cell.ink, bgcolor=cell.colour, bold=True)
        return Text((cell.text * has_text).center(width), style)

    def _panel(self, view: View) -> Text:
        lines = [Text(printable(view.title), "bold"), Text(f"Score {view.score:,.15g}")]
        lines += [Text(printable(fact)) for fact in view.facts]
        lines += [Text(), Text(printable(view.message), "bold cyan")]
        block = "#" if self._console.options.ascii_only else "█"
        names = max((len(bar.name) for bar in view.bars), default=0)
        values = max((len(bar.value) for bar in view.bars), default=0)
        for bar in view.bars:
            length = 0 if bar.worth is None else 1 + round((_BAR_WIDTH - 1) * bar.worth)
            text = f"{'>' if bar.is_chosen else ' '} {printable(bar.name):{names}} "
            text += f"{bar.value:>{values}} {block * length}"
            lines.append(Text(text, "cyan" if bar.is_chosen else ""))
        return Text("\n").join([*lines, Text(), *(Text(line, "dim") for line in view.keys)])
