"""The look that all figures share, and the plots that several reports draw."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from plyground.report.tables import percents
from plyground.runs.records.statistics import Interval
from plyground.util.text import printable

#: Okabe and Ito's colours, which colour-blind readers can tell apart, without their yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#4d4d4d")
INK, GREY = "#1f2933", "#8793a1"
#: Inches: the text width of a one-column paper.
WIDTH = 5.5

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A $ in a label is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "grid.color": "#e4e8ed",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "svg.hashsalt": "plyground",  # The same results give the same bytes.
}


@contextmanager
def paper_style() -> Iterator[None]:
    """Draw the same whatever a user's own matplotlib settings are, and leave them as they were."""
    defaults: dict[Any, Any] = dict(matplotlib.rcParamsDefault)
    del defaults["backend"]
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def darker(colour: str) -> str:
    """A colour dark enough for small text."""
    red, green, blue = (0.72 * channel for channel in to_rgb(colour))
    return to_hex((red, green, blue))


def new_axes(height: float = 3.3, width: float = WIDTH) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def short(label: str, width: int = 26, lines: int = 2) -> str:
    """A label that fits beside an axis, broken after a spec's colon or commas where it can be."""
    if len(printable(label)) <= width:
        return printable(label)
    marked = re.sub(r"([:,/+])(?! )", "\\1\t", printable(label)[:500])
    wrapped = [""]
    for piece in re.split(r"\t|(?<= )", marked):
        if wrapped[-1] and len(wrapped[-1] + piece) > width:
            wrapped.append("")
        wrapped[-1] += piece
    wrapped = [part for line in wrapped for part in textwrap.wrap(line, width + 4)]
    if len(wrapped) > lines:  # Labels tend to differ at their ends.
        rest = "".join(wrapped[lines - 1 :])
        head = rest[: width // 2] if lines == 1 else ""
        wrapped = [*wrapped[: lines - 1], f"{head}…{rest[len(head) + 1 - width :]}"]
    return "\n".join(wrapped)


def compact(value: float, position: object = None) -> str:
    """A tick's label: 0.001, 250, 40k, 1.5M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.5g}{suffix}".replace("-", "−")
    return (f"{value:.8f}".rstrip("0").rstrip(".").replace("-", "−")) if abs(value) > 1e-9 else "0"


def number_axis(axes: Axes, name: Literal["x", "y"], label: str, log: bool = False) -> None:
    """Label a numeric axis. Call it after plotting."""
    axis = axes.xaxis if name == "x" else axes.yaxis
    if log:
        axes.set(**{f"{name}scale": "log"})
        low, high = axis.get_view_interval()
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,)))
        axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(compact))
    axis.set_label_text(label + (" (log scale)" if log else ""))
    axis.grid(True)


def spans_decades(values: Sequence[float]) -> bool:
    return bool(values) and min(values) > 0 and max(values) > 12 * min(values)


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Name the rows at y = 0, 1, ..., from the top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def interval_plot(
    labels: Sequence[str],
    values: Sequence[float],
    intervals: Sequence[Interval | None],
    axis_label: str,
    colours: Sequence[str],
    reference: float | None = None,
) -> Figure:
    """A dot and its interval on each row."""
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    figure, axes = new_axes(0.8 + (0.14 + 0.15 * lines) * len(labels))
    if reference is not None:
        axes.axvline(reference, color=GREY, linewidth=1)
    bounds = [known or (value, value) for known, value in zip(intervals, values, strict=True)]
    rows = range(len(labels))
    axes.hlines(rows, [b[0] for b in bounds], [b[1] for b in bounds], list(colours), linewidth=1.8)
    axes.scatter(values, rows, 26, list(colours), zorder=3)
    label_rows(axes, labels)
    number_axis(axes, "x", axis_label)
    return figure


def share_grid(
    rows: Sequence[str],
    columns: Sequence[str],
    shares: Any,
    colour_map: str,
    strong: Any,
    intervals: Sequence[Sequence[Interval | None]] = (),
) -> tuple[Figure, Axes]:
    """A table of percentages, shaded. NaN is blank, and `strong` marks cells with white text."""
    figure, axes = new_axes(0.85 + 0.36 * len(rows), max(WIDTH, 2 + 0.38 * len(columns)))
    edges = [x - 0.5 for x in range(len(columns) + 1)], [y - 0.5 for y in range(len(rows) + 1)]
    axes.pcolormesh(*edges, shares, cmap=colour_map, vmin=0, vmax=1, edgecolor="white", lw=1)
    for y, row in enumerate(shares):
        for x, share in enumerate(row):
            if share == share:  # Not NaN.
                ink = "white" if strong[y][x] else INK
                style: dict[str, Any] = {"ha": "center", "va": "center", "color": ink}
                axes.text(x, y - 0.14 * bool(intervals), percent(share), size=8, **style)
                if intervals:
                    axes.text(x, y + 0.22, percents(intervals[y][x]), size=5.5, **style)
    label_rows(axes, rows)
    axes.set_xticks(range(len(columns)), columns)
    axes.tick_params(length=0, axis="x", labelsize=8)
    axes.spines[:].set_visible(False)
    return figure, axes


def percent(share: float) -> str:
    """Only exactly none and all are 0% and 100%."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
