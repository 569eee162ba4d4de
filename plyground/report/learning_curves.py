"""The report of several training runs: their curves in one figure, over search baselines."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plyground.report import figures, tables
from plyground.report.document import Document, Plot
from plyground.report.figures import Canvas
from plyground.report.results import Comparison, load_results
from plyground.report.snapshots import snapshot_series
from plyground.report.tables import Listing
from plyground.report.training_runs import Env, LoggedRun, Method, common_env, gather
from plyground.runs.records.comparison import PolicySummary
from plyground.runs.records.groups import Groups
from plyground.runs.records.progress import SCORES
from plyground.runs.records.statistics import LEAST_RUNS, Interval, range_of, runs_interval
from plyground.runs.snapshots import split_snapshot

_MOST_SETTINGS = 6
_NO_SETTINGS = ("env", "seed", "workers", "device", "checkpoint_seconds", "tensorboard")
_AXES = {"steps": ("progress", "Steps"), "seconds": ("progress-time", "Seconds of training")}
_LEVEL_DASHES = [(0, (5, 2)), (0, (1, 1.5)), (0, (6, 2, 1, 2)), (0, (2.5, 2.5))]
_LEVEL_INKS = "#1f2933", "#8793a1", "#7a4fa3", "#8c6239"


def learning_report(
    runs: Sequence[Path], comparisons: Sequence[Path], groups: Groups, score: Sequence[str] = ()
) -> Document:
    methods, notes = gather(runs, groups, score)
    every = [run for method in methods for run in method.runs]
    envs: dict[Path, Env] = {run.path: run.env for run in every if run.env}
    trained = {os.path.abspath(run.path) for run in every}  # These are curves, and no baselines.
    baselines: list[PolicySummary] = []
    for folder in comparisons:
        stored = load_results(folder)
        envs[folder] = stored.env, stored.env_kwargs
        ours = {p.spec for p in stored.policies if os.path.abspath(p.source or "?") in trained}
        ours |= {name for name, labels in stored.groups.items() if ours >= set(labels)}
        curves = _snapshot_methods(folder, stored)
        methods += curves.values()
        own = [p for p in stored.grouped().policies if p.games + p.failed and p.spec not in ours]
        notes += [
            f"{p.spec} is left out, since it raised in some games: see the report in {folder}."
            if p.failed
            else f"Some games of {p.spec} were cut short: see the report in {folder}."
            for p in own
            if p.truncated or p.failed
        ]
        points = {label for labels in curves for label in labels}
        baselines += [p for p in own if p.mean is not None and p.spec not in points]
    baselines.sort(key=lambda policy: -(policy.mean or 0))
    title = common_env(envs)
    if envs and (unknown := [m.name for m in methods if not all(run.env for run in m.runs)]):
        names = "; ".join(unknown[:2]) + " and others" * (len(unknown) > 2)
        notes.append(
            f"No config.toml names the env of {names}. Check that it is {title}, and that its "
            "scores are the game's own and not shaped rewards."
        )
    finals = {method.name: method.final_scores() for method in methods}
    no_intervals = {method.name: None for method in methods if not method.independent}
    notes += [f"{name} has {own}." for name, own in _differing_settings(methods).items()]
    plots = (_plot(methods, baselines, axis) for axis in _AXES)
    return Document(
        kind="Learning curves",
        title=title or "Training runs",
        summary=f"{sum(len(one.runs) for one in methods):,} run(s) of {len(methods):,} method(s).",
        table=_final_scores(methods, baselines),
        notes=[*notes, *_notes(methods, baselines)],
        plots=[plot for plot in plots if plot],
        listings=tables.across_runs(finals, "Each run counts with its final score.", no_intervals),
        facts={method.name: _sources(method) for method in methods},
        spreadsheets={"curves.csv": _curve_rows(methods)},
    )


def _snapshot_methods(folder: Path, stored: Comparison) -> dict[tuple[str, ...], Method]:
    """A comparison's snapshots as curves, each by the labels of its points."""
    methods, config = {}, {"env": stored.env, "env_kwargs": stored.env_kwargs}
    for series in snapshot_series(stored, stored.grouped()):
        runs: dict[str, list[tuple[int, float | None]]] = {}
        for label in (run for entry in series.values for run in stored.groups.get(entry, [entry])):
            if found := split_snapshot(stored[label].source or label):
                runs.setdefault(found[0], []).append((found[1], stored[label].mean))
        columns = (np.array(points, float).T for points in runs.values())
        logs = [LoggedRun(folder, {"steps": xs, "eval_score": ys}, config) for xs, ys in columns]
        methods[tuple(series.values)] = Method(f"{series.name} (snapshots)", logs)
    return methods


def _sources(method: Method) -> str:
    """Its runs, and what their logs call the score if they have a name of their own for it."""
    names = dict.fromkeys(name for run in method.runs for name in run.scores if name not in SCORES)
    paths = ", ".join(dict.fromkeys(str(run.path) for run in method.runs))
    return f"{paths} ({', '.join(names)})" if names else paths


def _notes(methods: Sequence[Method], baselines: Sequence[PolicySummary]) -> Iterator[str]:
    for method in methods:
        yield from method.warnings()
    if len({method.column for method in methods}) > 1:
        yield "Training games may include exploration, and then score below evaluation games."
    ends = [curve.at[-1] for method in methods if len((curve := method.curves["steps"]).at)]
    if ends and min(ends) < 0.95 * max(ends):
        yield "The methods' final scores come after different numbers of steps."
    counts = [*(len(method.runs) for method in methods), *(one.runs for one in baselines)]
    if any(1 < count < LEAST_RUNS for count in counts):
        yield tables.FEW_RUNS_NOTE


def _settings(method: Method) -> dict[str, Any]:
    """Those that all its runs share."""
    first, *others = (run.config for run in method.runs)
    keys = (key for key in first if key not in _NO_SETTINGS)
    return {key: first[key] for key in keys if all(own.get(key) == first[key] for own in others)}


def _differing_settings(methods: Sequence[Method]) -> dict[str, str]:
    """For each method, its settings that another method sets otherwise."""
    shared = {method.name: own for method in methods if (own := _settings(method))}
    keys = [
        key for key in next(iter(shared.values()), ()) if all(key in s for s in shared.values())
    ]
    keys = [key for key in keys if len({repr(own[key]) for own in shared.values()}) > 1]
    keys.sort(key=lambda key: key != "algorithm")
    shown, rest = keys[:_MOST_SETTINGS], len(keys) - _MOST_SETTINGS
    more = f", and differs in {rest} more" * (rest > 0)
    return {
        name: ", ".join(f"{key}={own[key]}" for key in shown) + more
        for name, own in shared.items()
        if keys
    }


def _final_scores(methods: Sequence[Method], baselines: Sequence[PolicySummary]) -> Listing:
    rows: list[tuple[list[str], float | None, Interval | None]] = []
    ranges: list[Interval | None] = []
    for method in methods:
        cells = [method.name, str(len(method.runs)), SCORES[method.column]]
        if len(finals := method.final_scores()):
            end = method.curves["steps"].at[-1]
            cells += [f"{end:,.0f}", tables.number(method.seconds_to(end))]
            floor = method.curves["steps"].floor
            bounds = runs_interval(finals, floor) if method.independent else None
            rows.append((cells, float(finals.mean()), bounds))
        else:
            rows.append(([*cells, "-", "-"], None, None))
        ranges.append(range_of(finals) if len(finals) > 1 else None)
    for one in baselines:
        ranges.append(one.run_range)
        runs = str(one.runs) if one.runs > 1 else "-"
        rows.append(([one.spec, runs, f"{one.games:,} games", "-", "-"], one.mean, one.ci95))
    scale = max(abs(mean or 0) for _, mean, _ in rows)
    table = [["method", "runs", "mean", "95% interval", "scored on", "steps", "seconds"]]
    for (name, runs, *basis), mean, bounds in rows:
        table.append(
            [name, runs, tables.number(mean, scale), tables.interval(bounds, scale), *basis]
        )
    tables.add_ranges(table, ranges, scale)
    note = (
        "A run's score is its evaluation at the last step that all of the method's runs reached, "
        "or else its training games in the last tenth of those steps."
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
        axes, lines, names, bands = canvas.axes(3.2), [], [], {}
        for index, curve in curves.items():
            style: Any = {"color": figures.colour(index), "linestyle": figures.dashes(index)}
            lines += axes.plot(curve.at, curve.mean, marker="o" * (len(curve.at) == 1), **style)
            is_few = len(curve.runs) > 1 and not curve.has_interval
            for xs, own in curve.runs if is_few else curve.loose_ends():
                axes.plot(xs, own, marker="." * (len(xs) == 1), linewidth=0.6, alpha=0.7, **style)
            is_training = is_mixed and methods[index].column == "mean_score"
            name = methods[index].name + " (training games)" * is_training
            shade = "range" if is_few else "95% interval"
            names.append(name + f": {len(curve.runs)} runs, {shade}" * (len(curve.runs) > 1))
            band = (curve.scores.min(0), curve.scores.max(0)) if is_few else (curve.low, curve.high)
            bands[index] = band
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
        if is_high:  # An interval may reach zero, which a log scale cannot.
            tops = np.concatenate([scores, *(high for _, high in bands.values())])
            axes.set_ylim(axes.get_ylim()[0], 1.2 * np.nanmax(tops))
        for index, (low, high) in bands.items():
            ink = figures.colour(index)
            axes.fill_between(curves[index].at, low, high, color=ink, alpha=0.14, linewidth=0)
        canvas.legend(lines, names)

    caption = "A thick line is the mean of a method's runs, and a thin line is one run."
    if any(len(curve.runs) > 1 and not curve.has_interval for curve in curves.values()):
        caption += " Where the runs are too few for an interval, the band is their range."
    if any(curve.has_interval for curve in curves.values()):
        caption += f" For {LEAST_RUNS} runs or more, it is the mean's 95% interval at each point."
    caption += " Level lines are the baselines' means." * bool(baselines)
    return Plot(_AXES[axis][0], f"Against {'steps' if axis == 'steps' else 'time'}", caption, draw)


def _curve_rows(methods: Sequence[Method]) -> list[list[Any]]:
    header = ["method", "against", "at", "runs", "mean", "ci95_low", "ci95_high"]
    rows: list[list[Any]] = [[*header, "range_low", "range_high"]]
    for method in methods:
        for axis, curve in method.curves.items():
            columns = curve.mean, curve.low, curve.high, curve.scores.min(0), curve.scores.max(0)
            for at, *own in zip(curve.at, *columns, strict=True):
                numbers = ["" if np.isnan(number) else f"{number:.8g}" for number in own]
                rows.append([method.name, axis, f"{at:.15g}", len(method.runs), *numbers])
    return rows
