"""A comparison's figures of what a budget buys: against time, and against a numeric option."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from plyground.report import figures
from plyground.report.document import Plot
from plyground.report.figures import Canvas
from plyground.report.series import Series
from plyground.runs.records.comparison import PolicySummary

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

_MOST_OPTIONS, _MOST_TICKS = 4, 9


def lines_of(policies: Sequence[PolicySummary], series: Sequence[Series]) -> list[Series]:
    """Each policy once, in their order: in its longest series, or else in one of its own."""
    line_of: dict[str, Series] = {}
    for one in series:
        if not line_of.keys() & one.values:
            line_of |= dict.fromkeys(one.values, one)
    lines = [line_of.get(p.spec) or Series(p.spec, "", {p.spec: 0}) for p in policies]
    return [line for index, line in enumerate(lines) if line not in lines[:index]]


def inks_of(lines: Sequence[Series]) -> dict[str, str]:
    """Each policy's colour, in every figure of a report."""
    return {label: figures.colour(n) for n, line in enumerate(lines) for label in line.values}


def strength_plot(policies: Sequence[PolicySummary], lines: Sequence[Series]) -> Plot | None:
    timed = {policy.spec: policy for policy in policies if policy.ms_per_move}
    if len(timed) < 2:
        return None
    has_series, inks = any(line.option for line in lines), inks_of(lines)

    def draw(canvas: Canvas) -> None:
        axes, drawn, names = canvas.axes(3.4), [], []
        for index, line in enumerate(lines):
            if own := [timed[label] for label in line.values if label in timed]:
                times = [policy.ms_per_move or 0.0 for policy in own]
                drawn.append(draw_line(axes, times, own, index, inks))
                names.append(line.name)
        times = [policy.ms_per_move or 0.0 for policy in timed.values()]
        margin = max(2.0, (max(times) / min(times)) ** 0.1)
        axes.set_xlim(min(times) / margin, max(times) * margin)
        figures.number_axis(axes, "x", "Milliseconds a move", log=True)
        score_axis(axes, list(timed.values()))
        if has_series:
            canvas.legend(drawn, names)
            numbers = {k: v for line in lines if line.option for k, v in line.values.items()}
            add_labels(axes, {k: figures.compact(numbers[k]) for k in timed if k in numbers})
        else:
            artists = add_labels(axes, dict(zip(timed, canvas.shorten(list(timed)), strict=True)))
            if len(axes.texts) < len(timed):
                for artist in artists:
                    artist.remove()
                canvas.legend(drawn, names)

    def add_labels(axes: Axes, texts: Mapping[str, str]) -> list[Artist]:
        points = [(timed[label].ms_per_move or 0.0, timed[label].mean or 0.0) for label in texts]
        return figures.label_points(axes, points, list(texts.values()), [inks[k] for k in texts])

    caption = "Mean score with its 95% interval. Higher and further left is better."
    caption += " A line joins policies that differ in one number, N." * has_series
    caption += runs_caption(policies)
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
                xs = list(one.values.values())
                drawn.append(draw_line(axes, xs, own, looks.index(one), inks_of(lines)))
                names.append(one.name)
            values = sorted({value for one in shown for value in one.values.values()})
            figures.number_axis(axes, "x", f"N: {option}", figures.spans_decades(values))
            places = axes.xaxis.get_transform().transform(values)
            if min(places[1:] - places[:-1]) * _MOST_TICKS >= places[-1] - places[0]:
                axes.set_xticks(values)
            score_axis(axes, [by_label[label] for one in shown for label in one.values])
        canvas.legend(drawn, names)

    caption = "Mean score with its 95% interval, for policies that differ in one number, N."
    return Plot("scaling", "Scaling", caption + runs_caption(policies), draw)


def runs_caption(policies: Sequence[PolicySummary]) -> str:
    few = any(policy.run_means and not policy.ci95 for policy in policies)
    return " Small rings are a group's runs, too few for an interval, on their dotted range." * few


def draw_line(
    axes: Axes,
    xs: Sequence[float],
    policies: Sequence[PolicySummary],
    index: int,
    inks: Mapping[str, str],
) -> Line2D:
    """A line through policies of several colours is grey."""
    own, means = [inks[p.spec] for p in policies], [policy.mean or 0.0 for policy in policies]
    style: dict[str, Any] = {"marker": figures.marker(index), "ms": 6, "mec": "white", "mew": 0.6}
    joint = own[0] if len(set(own)) == 1 else figures.GREY
    (line,) = axes.plot(xs, means, ls="-" if len(xs) > 1 else "", color=joint, **style)
    for x, mean, policy, ink in zip(xs, means, policies, own, strict=True):
        if policy.ci95:
            axes.plot([x, x], policy.ci95, "_-", color=ink, linewidth=1, alpha=0.7)
        elif policy.run_means:
            figures.draw_runs(axes, [x] * policy.runs, sorted(policy.run_means), ink)
        axes.plot(x, mean, color=ink, **style)
    return line


def score_axis(axes: Axes, policies: Sequence[PolicySummary]) -> None:
    is_positive = all(min(policy.ci95 or policy.run_means or [1]) > 0 for policy in policies)
    spreads = figures.spans_decades([policy.mean or 0.0 for policy in policies])
    axes.margins(y=0.15)
    figures.number_axis(axes, "y", "Mean score", is_positive and spreads)
