"""The report of a search for weights, from its results.json and trials.csv."""

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from plyground.core.game import Array
from plyground.report import figures, tables
from plyground.report.document import Document, Listing, Plot
from plyground.report.figures import GREY, colour
from plyground.report.training import config_facts
from plyground.runs.folder import stored_config
from plyground.runs.records.stored import MAX_RESULTS_BYTES
from plyground.util.files import read_text

_WEIGHT = "weight_"
_BEST_TRIALS, _MOST_DOTS, _MOST_WEIGHTS = 10, 800, 12

Trials = Mapping[str, Array]


def tuning_report(folder: Path, stored: Mapping[str, Any]) -> Document:
    rows = list(csv.DictReader(io.StringIO(read_text(folder / "trials.csv", MAX_RESULTS_BYTES))))
    weights = [_WEIGHT + feature for feature in stored["weights"]]
    names = ["trial", "generation", "games", "mean", *weights]
    trials = {name: np.array([float(row[name]) for row in rows]) for name in names}
    mean, objective = stored["mean"], str(stored["objective"])
    table = [["policy", "games", f"mean {objective}", "95% interval", "median", "cut short"]]
    table.append([str(stored["spec"]), f"{stored['games']:,}", tables.number(mean)])
    table[1] += [tables.interval(stored["ci95"], mean), tables.number(stored["median"], mean)]
    table[1].append(f"{stored['truncated']:,}")
    note = "Played on fresh seeds. The best score of the search itself is partly luck."
    chosen = [[str(name), f"{weight:.6g}"] for name, weight in stored["weights"].items()]
    return Document(
        kind="Tuning",
        title=tables.env_title(stored["env"], stored["env_kwargs"]),
        summary=f"{stored['method']} tried {len(rows):,} candidates in "
        f"{tables.number(stored['seconds'])} seconds.",
        table=Listing("The winner", table, note=note),
        plots=[_progress(trials, stored), _weights(trials, stored)] if rows else [],
        listings=[
            Listing("The winner's weights", [["feature", "weight"], *chosen]),
            Listing("The best trials", _best_trials(trials), 0, "trials.csv has them all."),
        ],
        facts=config_facts(stored_config(folder)) | dict(stored["versions"]),
    )


def _best_trials(trials: Trials) -> tables.Table:
    table = [[name.removeprefix(_WEIGHT) for name in trials]]
    for index in np.argsort(-trials["mean"], kind="stable")[:_BEST_TRIALS]:
        trial, generation, games, mean, *weights = (column[index] for column in trials.values())
        counts = [f"{count:,.0f}" for count in (trial, generation, games)]
        table.append([*counts, tables.number(mean), *(f"{weight:.3g}" for weight in weights)])
    return table


def _sample(count: int) -> Array:
    return np.linspace(0, count - 1, min(count, _MOST_DOTS)).round().astype(int)


def _score_axis(axes: Any, means: Array, label: str) -> None:
    """Scores often span decades, and a candidate that scores nothing must still be seen."""
    if means.min() >= 0 and means.max() > 50 * max(1.0, float(np.percentile(means, 10))):
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        axes.set_ylim(0 if means.min() < 1 else 0.8 * means.min(), 1.8 * means.max())
        label += " (log scale)" * bool(label)
    figures.number_axis(axes, "y", label)


def _progress(trials: Trials, stored: Mapping[str, Any]) -> Plot:
    figure, axes = figures.new_axes()
    means, generations = trials["mean"], trials["generation"]
    steps, shown = np.unique(generations), _sample(len(means))
    if len(steps) > 1:
        axes.plot(generations[shown], means[shown], "o", ms=2.2, mew=0, color=GREY, alpha=0.5)
        for index, (name, rank) in enumerate([("Best", 100), ("Median", 50)]):
            line = [np.percentile(means[generations == step], rank) for step in steps]
            axes.plot(steps, line, color=colour(index), label=name)
        caption = "A dot for each candidate, with the best and median of each generation."
    else:
        ranked = np.sort(means)[::-1]
        axes.plot(shown + 1, ranked[shown], "o", ms=3.5, color=colour(0), label="Candidates")
        caption = "Every candidate, best first."
    axes.axhline(stored["mean"], color=colour(2), ls="--", lw=1.2, label="Winner on fresh seeds")
    figure.legend(loc="outside upper center", ncols=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figures.number_axis(axes, "x", "Generation" if len(steps) > 1 else "Rank")
    _score_axis(axes, np.append(means, stored["mean"]), f"Mean {stored['objective']}")
    return Plot("progress", "Progress", caption, figure)


def _weights(trials: Trials, stored: Mapping[str, Any]) -> Plot:
    weights = list(stored["weights"].items())[:_MOST_WEIGHTS]
    across = min(3, len(weights))
    down, shown = math.ceil(len(weights) / across), _sample(len(trials["mean"]))
    figure = Figure((figures.WIDTH, max(2.4, 0.2 + 1.25 * down)), layout="constrained")
    grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for axes, (name, weight) in zip(grid, weights, strict=False):
        points = trials[_WEIGHT + name][shown], trials["mean"][shown]
        axes.plot(*points, "o", ms=2.5, mew=0, color=colour(0), alpha=0.5)
        axes.axvline(weight, color=colour(2), ls="--", lw=1.2)
        axes.locator_params(axis="x", nbins=3)
        figures.number_axis(axes, "x", figures.short(name, 20, 1))
        _score_axis(axes, trials["mean"], "")
    for axes in grid[len(weights) :]:
        axes.remove()
    figure.supylabel(f"Mean {stored['objective']}", size=9)
    caption = "Each candidate's result against each of its weights. The line is the winner's."
    return Plot("weights", "Weights", caption, figure)
