"""The report of a training run, from its progress.csv and config.toml."""

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from plyground.core.game import Array
from plyground.report import figures, tables
from plyground.report.document import Document, Listing, Plot
from plyground.runs.folder import stored_config
from plyground.runs.records.stored import MAX_RESULTS_BYTES
from plyground.util.errors import PlygroundError
from plyground.util.files import read_text

_SCORES = {"mean_score": "Training games", "eval_score": "Evaluation games"}
_RATE = "rate_"
_TABLE_ROWS = 5

Columns = Mapping[str, Array]


def progress_path(folder: Path) -> Path:
    final = folder / "progress.final.csv"  # Of a run that ended while progress.csv was held open.
    return final if final.exists() else folder / "progress.csv"


def training_report(folder: Path) -> Document:
    columns, config = _read_progress(progress_path(folder)), stored_config(folder)
    steps, seconds = (np.nanmax(columns[name], initial=0) for name in ("steps", "seconds"))
    summary = f"{config.get('algorithm', 'A model')} trained for {steps:,.0f} steps"
    summary += f" in {tables.number(seconds)} seconds, with seed {config.get('seed', 0)}."
    drawn = _curve(columns, steps / seconds if seconds else 0), _rates(columns), _others(columns)
    return Document(
        kind="Training",
        title=env_title(config),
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


def _read_progress(path: Path) -> Columns:
    """Each column, with NaN where a row has no figure."""
    reader = csv.DictReader(io.StringIO(read_text(path, MAX_RESULTS_BYTES)))
    try:
        names = list(reader.fieldnames or [])
        rows = [[float(row[name] or "nan") for name in names] for row in reader]
    except (ValueError, csv.Error) as error:
        raise PlygroundError(f"{path}, line {reader.line_num}: {error}.") from None
    if not {"seconds", "steps"} <= set(names):
        raise PlygroundError(f"{path} needs the comma-separated columns seconds and steps.")
    values = np.array(rows).reshape(len(rows), len(names))
    return dict(zip(names, np.where(np.isfinite(values), values, np.nan).T, strict=True))


def _points(columns: Columns, name: str) -> tuple[Array, Array]:
    known = ~np.isnan(columns[name])
    return columns["steps"][known], columns[name][known]


def _reached(columns: Columns) -> list[str]:
    return [name for name in columns if name.startswith(_RATE) and (columns[name] > 0).any()]


def _table(columns: Columns) -> tables.Table:
    """A few rows spread over the run, each with the latest figure in each column."""
    names = [name for name in _SCORES if name in columns] + _reached(columns)
    count = len(columns["steps"])
    table = [["steps", "seconds", *(n.removeprefix(_RATE).replace("_", " ") for n in names)]]
    ends = {math.ceil(count * part / _TABLE_ROWS) for part in range(1, _TABLE_ROWS + 1)}
    for end in sorted(ends - {0}):
        row = [f"{columns['steps'][end - 1]:,.0f}", f"{columns['seconds'][end - 1]:,.1f}"]
        for name in names:
            known = columns[name][:end][~np.isnan(columns[name][:end])]
            spell = figures.percent if name.startswith(_RATE) else tables.number
            row.append(spell(float(known[-1])) if len(known) else "-")
        table.append(row)
    return table


def _curve(columns: Columns, steps_a_second: float) -> Plot:
    figure, axes = figures.new_axes()
    names = [name for name in _SCORES if name in columns]
    for index, name in enumerate(names):
        steps, scores = _points(columns, name)
        marker = "o" if len(steps) <= 25 else ""
        axes.plot(
            steps, scores, marker=marker, ms=3.5, color=figures.colour(index), label=_SCORES[name]
        )
    if len(names) > 1:
        axes.legend(loc="lower right")
    axes.set_xlim(left=0)
    if axes.dataLim.y0 > 0:
        axes.set_ylim(bottom=0)
    figures.number_axis(axes, "x", "Steps")
    figures.number_axis(axes, "y", "Mean score")
    caption = "The mean score of the games that ended since the point before."
    if steps_a_second:
        caption += f" Training made {steps_a_second:,.0f} steps a second."
    return Plot("progress", "Learning curve", caption, figure)


def _rates(columns: Columns) -> Plot | None:
    if not (names := _reached(columns)):
        return None
    figure, axes = figures.new_axes()
    for index, name in enumerate(names):
        steps, rates = _points(columns, name)
        label = figures.short(name.removeprefix(_RATE))
        axes.plot(steps, 100 * rates, ".-", ms=2, color=figures.colour(index), label=label)
    figure.legend(loc="outside upper center", ncols=min(len(names), 6), columnspacing=1.2)
    axes.set(xlim=(0, None), ylim=(0, 102))
    figures.number_axis(axes, "x", "Steps")
    figures.number_axis(axes, "y", "Games that reached the tile (%)")
    return Plot(
        "tiles", "Tile rates", "The share of training games that reached each tile.", figure
    )


def _others(columns: Columns) -> Plot | None:
    shown = {"seconds", "steps", "games", *_SCORES}
    names = [name for name in columns if name not in shown and not name.startswith(_RATE)][:12]
    if not names:
        return None
    across = min(2, len(names))
    down = math.ceil(len(names) / across)
    figure = Figure((figures.WIDTH, 0.4 + 1.5 * down), layout="constrained")
    for index, name in enumerate(names):
        axes = figure.add_subplot(down, across, index + 1)
        axes.plot(*_points(columns, name), ".-", ms=2, lw=1.1, color=figures.colour(0))
        axes.set_title(figures.short(name, 30, 1), size=9, loc="left")
        axes.locator_params(nbins=3)
        figures.number_axis(axes, "x", "Steps" if index >= len(names) - across else "")
        figures.number_axis(axes, "y", "")
    return Plot("metrics", "Other metrics", "The other columns of progress.csv.", figure)
