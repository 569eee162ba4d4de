"""The report of a training run, from its progress.csv and config.toml."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.report import figures, tables
from plyground.report.document import Document, Plot
from plyground.report.figures import Canvas
from plyground.report.tables import Listing
from plyground.runs.folder import stored_config
from plyground.runs.records.progress import SCORES, Columns, progress_path, read_progress

_RATE = "rate_"
_MISTAKES = "mistake_rate", "mistake_low", "mistake_high"
_TABLE_ROWS = 5


def training_report(folder: Path) -> Document:
    columns, config = dict(read_progress(progress_path(folder))), stored_config(folder)
    columns.setdefault("seconds", np.full(len(columns["steps"]), np.nan))
    steps, seconds = (np.nanmax(columns[name], initial=0) for name in ("steps", "seconds"))
    summary = f"{config.get('algorithm', 'A model')} trained for {steps:,.0f} steps"
    summary += f" in {tables.number(seconds)} seconds" if seconds else ""
    summary += f", with seed {config['seed']}." if "seed" in config else "."
    drawn = [_curve(columns, steps / seconds if seconds else 0), _mistakes(columns)]
    drawn += [_rates(columns), _others(columns)]
    return Document(
        kind="Training",
        title=env_title(config) or folder.name,
        summary=summary,
        table=Listing("Progress", _table(columns), 0, "progress.csv has every row."),
        plots=[plot for plot in drawn if plot],
        facts=config_facts(config),
    )


def env_title(config: Mapping[str, Any]) -> str:
    arguments = config.get("env_kwargs")
    return tables.env_title(
        str(config.get("env", "")), arguments if isinstance(arguments, dict) else {}
    )


def config_facts(config: Mapping[str, Any]) -> dict[str, str]:
    shown = {name: value for name, value in config.items() if value not in (None, [], {})}
    return {name: str(value) for name, value in shown.items() if name not in ("env", "env_kwargs")}


def _points(columns: Columns, name: str) -> tuple[Array, Array]:
    known = ~np.isnan(columns[name])
    return columns["steps"][known], columns[name][known]


def _reached(columns: Columns) -> list[str]:
    return [name for name in columns if name.startswith(_RATE) and (columns[name] > 0).any()]


def _table(columns: Columns) -> tables.Table:
    """A few rows spread over the run, each with the latest figure in each column."""
    names = [name for name in reversed(SCORES) if name in columns] + _reached(columns)
    count = len(columns["steps"])
    table = [["steps", "seconds", *(n.removeprefix(_RATE).replace("_", " ") for n in names)]]
    ends = {math.ceil(count * part / _TABLE_ROWS) for part in range(1, _TABLE_ROWS + 1)}
    for end in sorted(ends - {0}):
        row = [
            f"{columns['steps'][end - 1]:,.0f}",
            f"{columns['seconds'][end - 1]:,.1f}".replace("nan", "-"),
        ]
        for name in names:
            known = columns[name][:end][~np.isnan(columns[name][:end])]
            spell = figures.percent if name.startswith(_RATE) else tables.number
            row.append(spell(float(known[-1])) if len(known) else "-")
        table.append(row)
    return table


def _curve(columns: Columns, steps_a_second: float) -> Plot:
    names = [name for name in reversed(SCORES) if name in columns]

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes()
        for index, name in enumerate(names):
            steps, scores = _points(columns, name)
            marker = "o" if len(steps) <= 25 else ""
            axes.plot(steps, scores, marker=marker, ms=3.5, color=figures.colour(index))
        if len(names) > 1:
            canvas.legend(axes.lines, [SCORES[name].capitalize() for name in names])
        axes.set_xlim(left=0)
        if axes.dataLim.y0 > 0:
            axes.set_ylim(bottom=0)
        figures.number_axis(axes, "x", "Steps")
        figures.number_axis(axes, "y", "Mean score")

    caption = "The mean score of the games that ended since the point before."
    if steps_a_second:
        caption += f" Training made {steps_a_second:,.0f} steps a second."
    return Plot("progress", "Learning curve", caption, draw)


def _rates(columns: Columns) -> Plot | None:
    if not (names := _reached(columns)):
        return None

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes(3.1)
        for index, name in enumerate(names):
            steps, rates = _points(columns, name)
            axes.plot(steps, 100 * rates, ".-", ms=2, color=figures.colour(index))
        canvas.legend(axes.lines, [name.removeprefix(_RATE) for name in names])
        axes.set(xlim=(0, None), ylim=(0, 102))
        figures.number_axis(axes, "x", "Steps")
        figures.number_axis(axes, "y", "Games that reached the tile (%)")

    return Plot("tiles", "Tile rates", "The share of training games that reached each tile.", draw)


def _mistakes(columns: Columns) -> Plot | None:
    if not columns.keys() >= set(_MISTAKES):
        return None
    known = ~np.isnan(columns["mistake_rate"])
    steps, (rates, *band) = columns["steps"][known], (100 * columns[n][known] for n in _MISTAKES)

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes(3.0)
        axes.plot(steps, rates, "o-", ms=3.5, color=figures.colour(0), clip_on=False)
        axes.fill_between(steps, band[0], band[1], color=figures.colour(0), alpha=0.16, lw=0)
        axes.set(xlim=(0, None), ylim=(0, None))
        figures.number_axis(axes, "x", "Steps")
        figures.number_axis(axes, "y", "Mistakes (%)")

    caption = "The model with no search, against exact values, in a band of its 95% interval."
    return Plot("mistakes", "Mistake rate", caption, draw)


def _others(columns: Columns) -> Plot | None:
    shown = {"seconds", "steps", "games", *SCORES, *_MISTAKES}
    names = [name for name in columns if name not in shown and not name.startswith(_RATE)][:12]
    if not names:
        return None

    def draw(canvas: Canvas) -> None:
        panels = canvas.panels(len(names), 2, 1.7)
        for axes, name, label in zip(panels, names, canvas.shorten(names), strict=True):
            axes.plot(*_points(columns, name), ".-", ms=2, lw=1.1, color=figures.colour(0))
            axes.set_title(label, size=9, loc="left")
            axes.locator_params(nbins=3)
            figures.number_axis(axes, "x", "Steps")
            figures.number_axis(axes, "y", "")

    return Plot("metrics", "Other metrics", "The other columns of progress.csv.", draw)
