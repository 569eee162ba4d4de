"""Strength over training: the policies of a comparison that are snapshots of one run."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from statistics import fmean
from typing import Any, TypeVar

from plyground.report import figures, strength, tables
from plyground.report.document import Plot
from plyground.report.figures import Canvas
from plyground.report.series import Series
from plyground.report.tables import Listing
from plyground.runs.records.comparison import ComparisonRecord, PolicySummary
from plyground.runs.snapshots import split_snapshot

_TITLE = "Strength over training"
_AT_STEPS = re.compile(r" at [\d,]+( to [\d,]+)? steps$")
_MOST_LEVELS = 6
Compared = TypeVar("Compared", bound=ComparisonRecord)


def snapshot_series(stored: ComparisonRecord, result: ComparisonRecord) -> list[Series]:
    """A line for each run and way to play it, or for each group. `result` is `stored`, grouped."""
    alike = defaultdict[frozenset[str], dict[str, float]](dict)
    for entry in (policy.spec for policy in result.policies if policy.mean is not None):
        runs = stored.groups.get(entry, [entry])
        found = [own for run in runs if (own := split_snapshot(stored[run].source or run))]
        if len(found) == len(runs):
            alike[frozenset(spec for spec, _ in found)][entry] = fmean(n for _, n in found)
    lines = [dict(sorted(own.items(), key=lambda item: item[1])) for own in alike.values()]
    return [Series(_name(list(line)), "steps", line) for line in lines if len(line) > 1]


def _name(labels: Sequence[str]) -> str:
    names = {(split_snapshot(label) or [_AT_STEPS.sub("", label)])[0] for label in labels}
    if len(names) > 1:
        return f"{labels[0]} to {labels[-1]}"
    return re.sub(r"(?<=.)[/\\]snapshots[/\\]\*[/\\]?", "", names.pop())


def with_telling_pairs(result: Compared, series: Sequence[Series]) -> Compared:
    """Of all the pairs with a snapshot: each with the one before, and a run's last with others."""
    earlier = {label for one in series for label in list(one.values)[:-1]}
    steps = [list(one.values) for one in series]
    neighbours = {frozenset(own[n : n + 2]) for own in steps for n in range(len(own) - 1)}
    shown = copy(result)
    shown.pairs = [
        pair
        for pair in result.pairs
        if frozenset((pair.a, pair.b)) in neighbours or not {pair.a, pair.b} & earlier
    ]
    return shown


def snapshot_listings(result: ComparisonRecord, series: Sequence[Series]) -> list[Listing]:
    if not (points := _points(result, series)):
        return []
    scale = max(abs(policy.mean or 0) for _, _, policy in points)
    table = [["run", "steps", "mean", "95% interval"]]
    for name, steps, policy in points:
        mean, bounds = tables.number(policy.mean, scale), tables.interval(policy.ci95, scale)
        table.append([name, f"{steps:,.0f}", mean, bounds])
    tables.add_ranges(table, [policy.run_range for _, _, policy in points], scale)
    return [Listing(_TITLE, table)]


def snapshot_rows(result: ComparisonRecord, series: Sequence[Series]) -> list[list[Any]]:
    header = ["run", "steps", "runs", "mean", "ci95_low", "ci95_high", "range_low", "range_high"]
    rows: list[list[Any]] = [header]
    for name, steps, one in _points(result, series):
        bounds = *(one.ci95 or ("", "")), *(one.run_range or ("", ""))
        rows.append([name, round(steps), one.runs, one.mean, *bounds])
    return rows


def _points(
    result: ComparisonRecord, series: Sequence[Series]
) -> list[tuple[str, float, PolicySummary]]:
    return [(one.name, n, result[label]) for one in series for label, n in one.values.items()]


def snapshots_plot(
    policies: Sequence[PolicySummary],
    lines: Sequence[Series],
    series: Sequence[Series],
    inks: Mapping[str, str],
) -> Plot | None:
    """`lines` are those of the report's other figures, whose looks it keeps."""
    if not series:
        return None
    by_label = {policy.spec: policy for policy in policies}
    own = {label for one in series for label in one.values}
    levels = [policy for policy in policies if policy.spec not in own]
    levels = levels if len(levels) <= _MOST_LEVELS else []

    def draw(canvas: Canvas) -> None:
        axes, drawn = canvas.axes(3.2), []
        for one in series:
            steps, points = list(one.values.values()), [by_label[label] for label in one.values]
            drawn.append(strength.draw_line(axes, steps, points, lines.index(one), inks))
        for policy in levels:
            drawn.append(axes.axhline(policy.mean or 0, color=inks[policy.spec], ls="--", lw=1))
        is_long = figures.spans_decades([max(one.values.values()) for one in series])
        figures.number_axis(axes, "x", "Steps of training", is_long)
        if not is_long:
            axes.set_xlim(left=0)
        strength.score_axis(axes, [*levels, *(by_label[label] for label in own)])
        canvas.legend(drawn, [*(one.name for one in series), *(one.spec for one in levels)])

    caption = "Each snapshot's mean score, with its 95% interval."
    caption += " Dashed lines are the means of the other policies." * bool(levels)
    return Plot("snapshots", _TITLE, caption + strength.runs_caption(policies), draw)
