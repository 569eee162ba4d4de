"""The look that all figures share, and the plots that several reports draw."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from plyground.core.game import Array
from plyground.report.labels import shorten
from plyground.report.tables import percents
from plyground.runs.records.statistics import Interval

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Okabe and Ito's colours, which colour-blind readers can tell apart, without their yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#4d4d4d")
INK, GREY = "#1f2933", "#8793a1"
_MARKERS, _DASHES = "osD^vP", ("-", "--", "-.", ":")
#: Inches: the text width of a one-column paper, and of a figure whose text a phone can show.
WIDTH, PHONE_WIDTH = 5.5, 3.5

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
def new_canvas(width: float) -> Iterator[Canvas]:
    """Draw the same whatever a user's own matplotlib settings are, and leave them as they were."""
    import matplotlib.figure  # Only a run that writes a report waits for it.

    defaults: dict[Any, Any] = dict(matplotlib.rcParamsDefault)
    del defaults["backend"]
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Canvas(matplotlib.figure.Figure((width, 3.3), layout="constrained"))


class Canvas:
    """A blank figure. Heights are in inches."""

    def __init__(self, figure: Figure) -> None:
        self.figure = figure
        self.is_narrow = figure.get_figwidth() < WIDTH

    def shorten(self, labels: Sequence[str], lines: int = 2) -> list[str]:
        return shorten(labels, 22 if self.is_narrow else 30, lines)

    def axes(self, height: float = 3.3) -> Axes:
        return self.panels(1, 1, height)[0]

    def panels(self, count: int, across: int, height: float, sharey: bool = False) -> list[Axes]:
        across = min(across - (self.is_narrow and across > 1), count)
        down = math.ceil(count / across)
        self.figure.set_figheight(max(height * down, min(2.4, 2 * height)))
        grid = self.figure.subplots(down, across, sharey=sharey, squeeze=False).ravel()
        for spare in grid[count:]:
            spare.remove()
        return list(grid[:count])

    def legend(self, lines: Sequence[Any], labels: Sequence[str]) -> None:
        """Under the axes, in as many columns as fit."""
        labels = shorten(labels, 44) if self.is_narrow else shorten(labels, 72, 1)
        rows = [label.split("\n") for label in labels]
        widest = 0.55 + 0.066 * max(len(line) for own in rows for line in own)
        across = max(1, min(len(labels), int(self.figure.get_figwidth() / widest)))
        self.figure.legend(lines, labels, loc="outside lower center", ncols=across, fontsize=8)
        heights, down = [0.06 + 0.13 * len(own) for own in rows], math.ceil(len(rows) / across)
        self.figure.set_figheight(self.figure.get_figheight() + sum(sorted(heights)[-down:]))

    def rows(self, labels: Sequence[str], least: float = 0) -> Axes:
        """Axes with these names at y = 0, 1, ..., from the top, at least `least` apart."""
        lines = max(label.count("\n") + 1 for label in labels)
        axes = self.axes(0.8 + max(least, 0.14 + 0.14 * lines) * len(labels))
        axes.set_yticks(range(len(labels)), labels, size=8)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        return axes


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    """With `colour`, it tells 42 lines apart."""
    return _MARKERS[index % len(_MARKERS)]


def dashes(index: int) -> str:
    """Solid until the colours repeat."""
    return _DASHES[index // len(_COLOURS) % len(_DASHES)]


def darker(colour: str) -> str:
    """A colour dark enough for small text."""
    return "#" + bytes(round(0.72 * channel) for channel in bytes.fromhex(colour[1:])).hex()


def evenly(count: int, most: int) -> Array:
    """At most so many of the indices below `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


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
        axes.locator_params(
            axis=name, subs=(1, 2, 5) if high < (50 if name == "x" else 500) * low else (1,)
        )
        axes.minorticks_off()
    elif name == "x" and axes.figure.bbox.width < WIDTH * axes.figure.dpi:
        axes.locator_params(axis="x", nbins=4)
    axis.set_major_formatter(compact)
    axis.set_label_text(label + (" (log scale)" if log else ""))
    axis.grid(True)


def spans_decades(values: Sequence[float]) -> bool:
    return bool(values) and min(values) > 0 and max(values) > 12 * min(values)


def interval_rows(
    axes: Axes, values: Sequence[float], bounds: Sequence[Interval | None], colours: Sequence[str]
) -> None:
    """A dot and its interval on each row."""
    for row, (value, own, ink) in enumerate(zip(values, bounds, colours, strict=True)):
        axes.plot(own or (value, value), (row, row), color=ink, lw=1.8, solid_capstyle="butt")
        axes.plot(value, row, "o", color=ink, markersize=5)


def label_points(
    axes: Axes, points: Sequence[tuple[float, float]], labels: Sequence[str], inks: Sequence[str]
) -> list[Artist]:
    """Put labels where they cover no line or each other, once all else is drawn.

    Returns what it drew. A label for which there is no room is left out.
    """
    import textalloc

    cast("Figure", axes.figure).draw_without_rendering()
    axes.set_autoscale_on(False)
    drawn = [np.asarray(line.get_xydata()) for line in axes.lines]
    dots, lines = np.concatenate(drawn), [line for line in drawn if len(line) > 1]
    with redirect_stdout(io.StringIO()):  # It prints if it has no room at all.
        *_, texts, pointers = textalloc.allocate(
            axes,
            [x for x, _ in points],
            [y for _, y in points],
            list(labels),
            x_scatter=dots[:, 0],
            y_scatter=dots[:, 1],
            scatter_sizes=[np.array(5.0)] * len(dots),
            x_lines=[line[:, 0] for line in lines] or None,  # type: ignore[arg-type]
            y_lines=[line[:, 1] for line in lines] or None,  # type: ignore[arg-type]
            textsize=8,
            textcolor=[darker(ink) for ink in inks],
            linecolor=INK,
            linewidth=0.5,
            margin=0.005,
            min_distance=0.045,  # Far enough for its pointer to show.
            max_distance=0.2,
            nbr_candidates=400,
            draw_all=False,
            avoid_label_lines_overlap=True,
            avoid_crossing_label_lines=True,
            in_layout=False,
        )
    return [cast("Artist", artist) for artist in (*texts, *pointers) if artist]


def draw_runs(axes: Axes, xs: Sequence[float], ys: Sequence[float], ink: str) -> None:
    """Training runs along a line, which must not look like an interval."""
    axes.plot(xs, ys, "o:", color=ink, lw=1, markersize=3, mfc="white", mew=0.8)


def share_grid(
    axes: Axes,
    columns: Sequence[str],
    shares: Array,
    colour_map: str,
    strong: Array,
    intervals: Sequence[Sequence[Interval | None]] = (),
) -> None:
    """A table of percentages, shaded. NaN is blank, and `strong` marks cells with white text."""
    edges = np.arange(len(columns) + 1) - 0.5, np.arange(len(shares) + 1) - 0.5
    axes.pcolormesh(*edges, shares, cmap=colour_map, vmin=0, vmax=1, edgecolor="white", lw=1)
    for y, x in np.argwhere(~np.isnan(shares)):
        style: Any = {"ha": "center", "va": "center", "color": "white" if strong[y, x] else INK}
        axes.text(x, y - 0.14 * bool(intervals), percent(shares[y, x]), size=8, **style)
        if intervals and intervals[y][x]:
            axes.text(x, y + 0.22, percents(intervals[y][x]), size=6, **style)
    axes.set_xticks(range(len(columns)), columns)
    axes.tick_params(length=0, axis="x", labelsize=8)
    axes.spines[:].set_visible(False)


def percent(share: float) -> str:
    """Only exactly none and all are 0% and 100%."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
