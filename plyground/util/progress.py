"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

#: Takes how much is done, and a short note.
Report = Callable[[float, str], None]

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress_bar(title: str, total: float, show: bool) -> Iterator[Report]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if not show:
        yield lambda done, note: None
    elif console.is_terminal:
        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task(title, total=total, note="")
            yield lambda done, note: bar.update(task, completed=done, note=note)
    else:
        last_line = time.monotonic()

        def report(done: float, note: str) -> None:
            nonlocal last_line
            if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                console.print(f"{title} {min(done / total, 1):.0%} {note}", soft_wrap=True)

        yield report
