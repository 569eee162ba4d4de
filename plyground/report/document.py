"""What a report holds, and the files that it becomes."""

import base64
import io
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from plyground.report.markup import latex_table, markdown_table
from plyground.report.pages import render_page
from plyground.report.tables import Table
from plyground.runs.records.replays import Replay
from plyground.util.files import replacing, write_text

_DOTS_PER_INCH = 200


@dataclass
class Listing:
    title: str
    table: Table
    #: How many columns, from the left, hold text and not numbers.
    labels: int = 1
    note: str = ""


@dataclass
class Plot:
    #: The stem of its files in figures/.
    name: str
    title: str
    caption: str
    figure: Figure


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
    #: Settings and versions.
    facts: dict[str, str] = field(default_factory=dict)
    #: What a reader must know to trust the first table. They go wherever it does.
    notes: list[str] = field(default_factory=list)


def write_document(document: Document, folder: Path) -> Path:
    (folder / "figures").mkdir(exist_ok=True)
    images = {plot.name: _save(plot, folder) for plot in document.plots}
    main = document.table
    write_text(folder / "table.md", markdown_table(main.table, main.labels, document.notes))
    write_text(folder / "table.tex", latex_table(main.table, main.labels, document.notes))
    page = render_page("report.html", document.replays, document=document, images=images)
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _save(plot: Plot, folder: Path) -> str:
    """Write a figure's files, and return it as an address that a page can embed."""
    svg, png = io.BytesIO(), io.BytesIO()
    plot.figure.savefig(svg, format="svg", metadata={"Date": None})
    plot.figure.set_layout_engine("none")  # Laying out takes as long as drawing.
    plot.figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 3})
    files = {f"figures/{plot.name}.svg": svg, f"figures/{plot.name}.png": png}
    if plot.name == "progress":
        files["progress.png"] = png
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
