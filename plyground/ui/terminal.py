"""A terminal as a Screen."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, ScreenContext
from rich.style import Style
from rich.table import Table
from rich.text import Text

from plyground.core.sketch import MARK, Cell, Sketch, ink_for, rgb
from plyground.core.view import sketch_of, text_of
from plyground.ui.keyboard import keyboard
from plyground.ui.moments import Moment
from plyground.util.errors import PlygroundError
from plyground.util.text import printable, wrapped

_BAR_WIDTH, _PANEL_WIDTH, _ROOMY_WIDTH = 12, 30, 8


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

    def show(self, moment: Moment) -> None:
        board = self._board(moment)
        layout = Table.grid(padding=(0, 3))
        layout.add_column(no_wrap=True, min_width=max(line.cell_len for line in board))
        layout.add_row(Text("\n").join(board[-self._console.height :]), self._panel(moment))
        self._screen.update(layout)

    def _board(self, moment: Moment) -> list[Text]:
        if not (sketch := sketch_of(moment.view, moment.state, moment.selected)):
            text = text_of(moment.view, moment.state)
            room = self._console.width
            if max(map(len, text.split("\n"))) > room:  # A shorter line may be a row of a board.
                room = max(_PANEL_WIDTH, room - _PANEL_WIDTH)
            return [Text(printable(line)) for line in wrapped(text, room)]
        (beside, below), marked = sketch.labels, sketch.places().get(moment.selected)
        width, height = self._cell_size(sketch)
        margin, lines = max((len(label) + 1 for label in beside), default=0), []
        for (row, cells), line in itertools.product(enumerate(sketch.rows), range(height)):
            has_text = line == height // 2
            label = printable(beside[row]) if has_text and row < len(beside) else ""
            parts = (
                self._cell(c, width, has_text, (row, n) == marked) for n, c in enumerate(cells)
            )
            lines.append(Text().join([Text(label.ljust(margin), "dim"), *parts]))
        if below:
            labels = (printable(label)[:width].center(width) for label in below)
            lines.append(Text(" " * margin + "".join(labels), "dim"))
        return lines

    def _cell_size(self, sketch: Sketch) -> tuple[int, int]:
        """In characters and lines."""
        (rows, cols), size = sketch.shape, self._console.size
        room = (size.width - _PANEL_WIDTH) // cols
        longest = max(len(cell.mark) for _, cell in sketch.cells())
        if room >= _ROOMY_WIDTH > longest and 3 * rows < size.height:
            return _ROOMY_WIDTH, 3
        is_wide = room >= 4 and (sketch.labels[1] or longest > 1)
        return max(longest + 1, 4 if is_wide else 3 if sketch.places() else 2), 1

    def _cell(self, cell: Cell, width: int, has_text: bool, is_marked: bool) -> Text:
        console = self._console
        # Sixteen colours cannot tell the cells apart.
        is_plain = console.no_color or console.color_system not in ("256", "truecolor")
        text = cell.mark if is_plain or width > 2 or not cell.is_blank else ""
        text = printable(f"[{cell.mark}]" if is_marked else text) * has_text
        if is_plain:
            return Text(text.center(width))
        cell = Cell(MARK) if is_marked else cell
        style = Style(color=ink_for(cell), bgcolor=rgb(cell.piece or cell.colour), bold=True)
        return Text(text.center(width), style)

    def _panel(self, moment: Moment) -> Text:
        lines = [
            Text(printable(moment.title), "bold"),
            Text(f"Score {round(moment.score, 9):z,.15g}"),
        ]
        facts = [str(moment.view.caption(moment.state)), *moment.facts]
        lines += [Text(printable(fact)) for fact in facts if fact]
        for pieces, name, points in moment.players:
            discs = (self._cell(cell, 3, True, False) for cell in pieces)
            lines.append(
                Text(" ").join([*discs, Text(printable(name) + f", score {points}" * bool(points))])
            )
        lines += [Text(), Text(printable(moment.message), "bold cyan")]
        block = "#" if self._console.options.ascii_only else "█"
        names = max((len(bar.name) for bar in moment.bars), default=0)
        values = max((len(bar.value) for bar in moment.bars), default=0)
        for bar in moment.bars:
            length = 0 if bar.worth is None else 1 + round((_BAR_WIDTH - 1) * bar.worth)
            text = f"{'>' if bar.is_chosen else ' '} {printable(bar.name):{names}} "
            text += f"{bar.value:>{values}} {block * length}"
            lines.append(Text(text, "cyan" if bar.is_chosen else ""))
        return Text("\n").join([*lines, Text(), *(Text(line, "dim") for line in moment.keys)])
