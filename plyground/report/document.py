"""What a report holds, and the files that it becomes."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plyground.report.boards import Gallery
from plyground.report.figures import PHONE_WIDTH, WIDTH, Canvas, new_canvas
from plyground.report.markup import latex_table, markdown_table
from plyground.report.pages import render_page
from plyground.report.tables import Listing
from plyground.runs.folder import report_folder
from plyground.runs.layout import report_files
from plyground.runs.records.replays import Replay
from plyground.runs.records.stored import write_csv
from plyground.util.files import replacing, write_text

_DOTS_PER_INCH = 200


@dataclass
class Plot:
    #: The stem of its files in figures/.
    name: str
    title: str
    caption: str
    draw: Callable[[Canvas], None]
    #: What a phone shows in place of a figure that has too many columns for it.
    as_table: Listing | None = None


@dataclass
class Document:
    kind: str
    title: str
    summary: str
    #: Goes first, and also to table.md and table.tex.
    table: Listing
    plots: list[Plot] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    replays: list[Replay] = field(default_factory=list)
    gallery: Gallery | None = None
    #: Settings and versions.
    facts: dict[str, str] = field(default_factory=dict)
    #: What a reader must know to trust the first table. They go wherever it does.
    notes: list[str] = field(default_factory=list)
    #: More files, by name: each a header and rows, whose first column is a label.
    spreadsheets: dict[str, list[list[Any]]] = field(default_factory=dict)


def write_document(document: Document, folder: Path) -> Path:
    main = document.table
    folder.mkdir(parents=True, exist_ok=True)
    with report_folder(folder) as ledger:
        wanted = report_files(tuple(plot.name for plot in document.plots))
        ledger.check_free([*wanted, *document.spreadsheets], ledger.names())
        (folder / "figures").mkdir(exist_ok=True)
        images = {plot.name: _save(plot, folder) for plot in document.plots}
        for name, (header, *rows) in document.spreadsheets.items():
            write_csv(folder / name, header, rows, labels=(0,))
        write_text(folder / "table.md", markdown_table(main.table, main.labels, document.notes))
        write_text(folder / "table.tex", latex_table(main.table, main.labels, document.notes))
        page = render_page("report.html", document.replays, document=document, images=images)
        write_text(folder / "report.html", page)
        # An earlier report's figure would contradict this one.
        for name in ledger.names() - wanted:
            if name.startswith("figures/"):
                ledger.remove(name)
    return folder / "report.html"


def _save(plot: Plot, folder: Path) -> tuple[str, str]:
    """Write a figure's files, and return addresses that embed it for a desktop and for a phone."""
    svg, png, narrow = io.BytesIO(), io.BytesIO(), io.BytesIO()
    with new_canvas(WIDTH) as canvas:
        plot.draw(canvas)
        canvas.figure.savefig(svg, format="svg", metadata={"Date": None})
        canvas.figure.set_layout_engine(None)  # Laying out takes as long as drawing.
        canvas.figure.savefig(
            png, format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 3}
        )
    if not plot.as_table:
        with new_canvas(PHONE_WIDTH) as canvas:
            plot.draw(canvas)
            canvas.figure.savefig(narrow, format="svg", metadata={"Date": None})
    files = {f"figures/{plot.name}.svg": svg, f"figures/{plot.name}.png": png}
    if plot.name == "progress":
        files["progress.png"] = png
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content.getvalue())
    return _address(svg), _address(narrow)


def _address(svg: io.BytesIO) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
