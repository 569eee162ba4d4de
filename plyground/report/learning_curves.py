"""The report of several training runs: their curves in one figure, over search baselines."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plyground.report import figures, tables
from plyground.report.document import Document, Plot
from plyground.report.figures import Canvas
from plyground.report.results import load_results
from plyground.report.tables import Listing
from plyground.report.training_runs import Env, Method, common_env, gather
from plyground.runs.records.comparison import PolicySummary
from plyground.runs.records.groups import Groups
from plyground.runs.records.progress import SCORES
from plyground.runs.records.statistics import Interval, mean_interval

_AXES = {"steps": ("progress", "Steps"), "seconds": ("progress-time", "Seconds of training")}
_LEVEL_DASHES = [(0, (5, 2)), (0, (1, 1.5)), (0, (6, 2, 1, 2)), (0, (2.5, 2.5))]
_LEVEL_INKS = "#1f2933", "#8793a1", "#7a4fa3", "#8c6239"


def learning_report(runs: Sequence[Path], comparisons: Sequence[Path], groups: Groups) -> Document:
    methods, notes = gather(runs, groups)
    every = [run for method in methods for run in method.runs]
    envs: dict[Path, Env] = {run.path: run.env for run in every if run.env}
    trained = {os.path.abspath(run.path) for run in every}  # These are curves, and no baselines.
    baselines: list[PolicySummary] = []
    for folder in comparisons:
        stored = load_results(folder)
        envs[folder] = stored.env, stored.env_kwargs
        ours = {p.spec for p in stored.policies if os.path.abspath(p.source or "?") in trained}
        ours |= {name for name, labels in stored.groups.items() if ours >= set(labels)}
        own = [p for p in stored.grouped().policies if p.games and p.spec not in ours]
        notes += [
            f"Some games of {p.spec} were cut short or failed: see the report in {folder}."
            for p in own
            if p.truncated or p.failed
        ]
        baselines += own
    baselines.sort(key=lambda policy: -(policy.mean or 0))
    title = common_env(envs)
    if envs and (unknown := [m.name for m in methods if not all(run.env for run in m.runs)]):
        names = "; ".join(unknown[:2]) + " and others" * (len(unknown) > 2)
        notes.append(
            f"No config.toml names the env of {names}. Check that it is {title}, and that its "
            "scores are the game's own and not shaped rewards."
        )
    finals = {method.name: method.final_scores() for method in methods}
    plots = (_plot(methods, baselines, axis) for axis in _AXES)
    return Document(
        kind="Learning curves",
        title=title or "Training runs",
        summary=f"{len(every):,} run(s) of {len(methods):,} method(s).",
        table=_final_scores(methods, baselines),
        notes=[*notes, *_notes(methods)],
        plots=[plot for plot in plots if plot],
        listings=tables.across_runs(finals, "Each run counts with its final score."),
        facts={method.name: ", ".join(str(run.path) for run in method.runs) for method in methods},
        spreadsheets={"curves.csv": _curve_rows(methods)},
    )


def _notes(methods: Sequence[Method]) -> Iterator[str]:
    for method in methods:
        yield from method.warnings()
    if len({method.column for method in methods}) > 1:
        yield "Training games may include exploration, and then score below evaluation games."
    ends = [curve.at[-1] for method in methods if len((curve := method.curves["steps"]).at)]
    if ends and min(ends) < 0.95 * max(ends):
        yield "The methods' final scores come after different numbers of steps."
    if any(1 < len(method.runs) < tables.FEW_RUNS for method in methods):
        yield tables.FEW_RUNS_NOTE


def _final_scores(methods: Sequence[Method], baselines: Sequence[PolicySummary]) -> Listing:
    rows: list[tuple[list[str], float | None, Interval | None]] = []
    for method in methods:
        cells = [method.name, str(len(method.runs)), SCORES[method.column]]
        if len(finals := method.final_scores()):
            end = method.curves["steps"].at[-1]
            cells += [f"{end:,.0f}", tables.number(method.seconds_to(end))]
            rows.append((cells, float(finals.mean()), mean_interval(finals)))
        else:
            rows.append(([*cells, "-", "-"], None, None))
    for one in baselines:
        runs = str(one.runs) if one.runs > 1 else "-"
        rows.append(([one.spec, runs, f"{one.games:,} games", "-", "-"], one.mean, one.ci95))
    scale = max(abs(mean or 0) for _, mean, _ in rows)
    table = [["method", "runs", "mean", "95% interval", "scored on", "steps", "seconds"]]
    for (name, runs, *basis), mean, bounds in rows:
        table.append(
            [name, runs, tables.number(mean, scale), tables.interval(bounds, scale), *basis]
        )
    note = (
        "A run's score is its evaluation at the last step that all of the method's runs reached, "
        "or else its training games in the last tenth of those steps. Intervals are across runs."
    )
    return Listing("Final scores", table, note=note)


def _plot(methods: Sequence[Method], baselines: Sequence[PolicySummary], axis: str) -> Plot | None:
    if not (curves := {i: m.curves[axis] for i, m in enumerate(methods) if axis in m.curves}):
        return None
    runs = [run for curve in curves.values() for run in curve.runs]
    levels = [policy.mean or 0.0 for policy in baselines]
    scores = np.concatenate([levels, *(scores for _, scores in runs)])
    is_mixed = len({methods[index].column for index in curves}) > 1

    def draw(canvas: Canvas) -> None:
        axes, lines, names = canvas.axes(3.2), [], []
        for index, curve in curves.items():
            style: Any = {"color": figures.colour(index), "linestyle": figures.dashes(index)}
            lines += axes.plot(curve.at, curve.mean, marker="o" * (len(curve.at) == 1), **style)
            for xs, own in curve.loose_ends():
                axes.plot(xs, own, marker="." * (len(xs) == 1), linewidth=0.6, alpha=0.7, **style)
            is_training = is_mixed and methods[index].column == "mean_score"
            names.append(methods[index].name + " (training games)" * is_training)
        for index, (policy, level) in enumerate(zip(baselines, levels, strict=True)):
            ink, dashes = _LEVEL_INKS[index // 4 % 4], _LEVEL_DASHES[index % 4]
            lines.append(axes.axhline(level, color=ink, linestyle=dashes, linewidth=1, zorder=1.5))
            names.append(policy.spec)
        is_long = figures.spans_decades([xs[-1] for xs, _ in runs])
        is_high = scores.min() > 0 and figures.spans_decades(
            [*(own.max() for _, own in runs), max(scores)]
        )
        figures.number_axis(axes, "x", _AXES[axis][1], is_long)
        figures.number_axis(axes, "y", "Mean score", is_high)
        if not is_long:
            axes.set_xlim(left=0)
        # The band of two or three runs can be so wide that it would flatten the curves.
        (low, high), room = axes.get_ylim(), 0.25 * np.ptp(scores)
        top = np.nanmax(np.concatenate([[high], *(curve.high for curve in curves.values())]))
        bottom = np.nanmin(np.concatenate([[low], *(curve.low for curve in curves.values())]))
        axes.set_ylim(low if is_high else max(bottom, low - room), min(top, high + room))
        for index, curve in curves.items():
            band = curve.at, curve.low, curve.high
            axes.fill_between(*band, color=figures.colour(index), alpha=0.16, linewidth=0)
        canvas.legend(lines, names)

    caption = "The mean of each method's runs, in a band of its 95% interval at each point."
    caption += " Thin lines are single runs, where the others have no score."
    caption += " Level lines are the baselines' means." * bool(baselines)
    return Plot(_AXES[axis][0], f"Against {'steps' if axis == 'steps' else 'time'}", caption, draw)


def _curve_rows(methods: Sequence[Method]) -> list[list[Any]]:
    rows: list[list[Any]] = [["method", "against", "at", "runs", "mean", "ci95_low", "ci95_high"]]
    for method in methods:
        for axis, curve in method.curves.items():
            for at, *own in zip(curve.at, curve.mean, curve.low, curve.high, strict=True):
                numbers = ["" if np.isnan(number) else f"{number:.8g}" for number in own]
                rows.append([method.name, axis, f"{at:.15g}", len(method.runs), *numbers])
    return rows
