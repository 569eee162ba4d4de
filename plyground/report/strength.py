"""A comparison's figures of what a budget buys: against time, and against a numeric option."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from plyground.report import figures
from plyground.report.document import Plot
from plyground.report.figures import Canvas
from plyground.report.series import Series
from plyground.runs.records.comparison import PolicySummary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D
    from matplotlib.transforms import Bbox

_MOST_OPTIONS, _MOST_TICKS = 4, 9


def lines_of(policies: Sequence[PolicySummary], series: Sequence[Series]) -> list[Series]:
    """Each policy once, in their order: in its longest series, or else in one of its own."""
    line_of: dict[str, Series] = {}
    for one in series:
        if not line_of.keys() & one.values:
            line_of |= dict.fromkeys(one.values, one)
    lines = [line_of.get(p.spec) or Series(p.spec, "", {p.spec: 0}) for p in policies]
    return [line for index, line in enumerate(lines) if line not in lines[:index]]


def strength_plot(policies: Sequence[PolicySummary], lines: Sequence[Series]) -> Plot | None:
    timed = {policy.spec: policy for policy in policies if policy.ms_per_move}
    if len(timed) < 2:
        return None
    has_series = any(line.option for line in lines)

    def draw(canvas: Canvas) -> None:
        axes, drawn, names = canvas.axes(3.4), [], []
        for index, line in enumerate(lines):
            if not (own := [timed[label] for label in line.values if label in timed]):
                continue
            times = [policy.ms_per_move or 0.0 for policy in own]
            drawn.append(_draw_line(axes, times, own, index))
            names.append(line.name)
            for policy, ms in zip(own, times, strict=True):
                if policy.side_by_side:
                    axes.plot(
                        ms, policy.mean or 0, figures.marker(index), color="white", ms=3, mew=0
                    )
                if not line.option:
                    continue
                tag, point = figures.compact(line.values[policy.spec]), (ms, policy.mean or 0)
                ink = figures.darker(figures.colour(index))
                offset, side = ((-4, 4), "right") if index % 2 else ((4, -10), "left")
                axes.annotate(
                    tag, point, offset, textcoords="offset points", size=8, color=ink, ha=side
                )
        times = [policy.ms_per_move or 0.0 for policy in timed.values()]
        margin = max(2.0, (max(times) / min(times)) ** 0.1)
        axes.set_xlim(min(times) / margin, max(times) * margin)
        figures.number_axis(axes, "x", "Milliseconds a move", log=True)
        _score_axis(axes, list(timed.values()))
        if has_series or not _label_points(canvas, axes, drawn, canvas.shorten(names)):
            canvas.legend(drawn, names)

    caption = "Mean score with its 95% interval. Higher and further left is better."
    caption += " A line joins policies that differ in one number, N." * has_series
    if any(policy.side_by_side for policy in timed.values()):
        caption += " A hollow point's time is a move's share of a batch, played side by side."
    return Plot("strength", "Strength against time", caption, draw)


def scaling_plot(
    policies: Sequence[PolicySummary], lines: Sequence[Series], series: Sequence[Series]
) -> Plot | None:
    by_label = {policy.spec: policy for policy in policies}
    if not (options := list(dict.fromkeys(one.option for one in series))[:_MOST_OPTIONS]):
        return None
    looks = [*lines, *(one for one in series if one not in lines)]  # As in `strength_plot`.

    def draw(canvas: Canvas) -> None:
        drawn, names = [], []
        panels = canvas.panels(len(options), 1, 3.2 if len(options) == 1 else 2.3)
        for axes, option in zip(panels, options, strict=True):
            shown = [one for one in series if one.option == option]
            for one in shown:
                own = [by_label[label] for label in one.values]
                drawn.append(_draw_line(axes, list(one.values.values()), own, looks.index(one)))
                names.append(one.name)
            values = sorted({value for one in shown for value in one.values.values()})
            figures.number_axis(axes, "x", f"N: {option}", figures.spans_decades(values))
            places = axes.xaxis.get_transform().transform(values)
            if min(places[1:] - places[:-1]) * _MOST_TICKS >= places[-1] - places[0]:
                axes.set_xticks(values)
            _score_axis(axes, [by_label[label] for one in shown for label in one.values])
        canvas.legend(drawn, names)

    caption = "Mean score with its 95% interval, for policies that differ in one number, N."
    return Plot("scaling", "Scaling", caption, draw)


def _draw_line(
    axes: Axes, xs: Sequence[float], policies: Sequence[PolicySummary], index: int
) -> Line2D:
    ink, means = figures.colour(index), [policy.mean or 0.0 for policy in policies]
    for x, mean, policy in zip(xs, means, policies, strict=True):
        axes.plot([x, x], policy.ci95 or (mean, mean), "_-", color=ink, linewidth=1, alpha=0.7)
    style = figures.marker(index) + "-" * (len(xs) > 1)
    return axes.plot(xs, means, style, color=ink, markersize=6, mec="white", mew=0.6)[0]


def _score_axis(axes: Axes, policies: Sequence[PolicySummary]) -> None:
    is_positive = all(not policy.ci95 or policy.ci95[0] > 0 for policy in policies)
    spreads = figures.spans_decades([policy.mean or 0.0 for policy in policies])
    axes.margins(y=0.1)
    figures.number_axis(axes, "y", "Mean score", is_positive and spreads)


def _label_points(
    canvas: Canvas, axes: Axes, dots: Sequence[Line2D], labels: Sequence[str]
) -> bool:
    """Put each label in a free place beside its point, or none if there is no room for all."""
    canvas.figure.draw_without_rendering()
    frame, scale = axes.get_window_extent(), canvas.figure.dpi / 72
    taken = [line.get_window_extent().padded(2) for line in axes.lines]
    for dot, label in zip(dots, labels, strict=True):
        point, ink = tuple(np.ravel(dot.get_xydata())), figures.darker(str(dot.get_color()))
        text = axes.annotate(label, point, (0, 0), textcoords="offset points", size=8, color=ink)
        text.set(ha="center", va="center", in_layout=False)
        box = text.get_window_extent()
        across, up = box.width / 2 + 7 * scale, box.height / 2 + 6 * scale
        sides = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)]
        offsets = [(x * across, y * up) for x, y in sides]
        # Above or below an interval, and flush with the point where the frame is near.
        offsets += [
            (x * (across - 14 * scale), y * up * far)
            for far in (1, 1.5)
            for x in (0, 1, -1)
            for y in (1, -1)
        ]

        def cost(offset: tuple[float, float], box: Bbox = box) -> float:
            moved = box.translated(*offset)
            outside = moved.width * moved.height - _overlap(moved, frame)
            return round(3 * outside + sum(_overlap(moved, other) for other in taken))

        x, y = min(offsets, key=cost)
        if cost((x, y)) > 0.03 * box.width * box.height:
            for placed in list(axes.texts):
                placed.remove()
            return False
        text.xyann = x / scale, y / scale
        taken.append(box.translated(x, y).padded(2))
    return True


def _overlap(a: Bbox, b: Bbox) -> float:
    shared = a.intersection(a, b)
    return float(shared.width * shared.height) if shared else 0.0
