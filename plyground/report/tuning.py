"""The report of a search for weights, from its results.json and trials.csv."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from plyground.core.game import Array
from plyground.report import figures, tables
from plyground.report.document import Document, Plot
from plyground.report.figures import GREY, Canvas, colour
from plyground.report.labels import shorten
from plyground.report.results import Tuning, load_tuning, winner_listings
from plyground.report.tables import Listing
from plyground.report.training import config_facts
from plyground.runs.folder import stored_config
from plyground.runs.records.stored import read_csv
from plyground.runs.records.tuning import TRIALS_FILE

_WEIGHT = "weight_"
_BEST_TRIALS, _MOST_DOTS, _MOST_WEIGHTS = 10, 800, 12

Trials = Mapping[str, Array]


def tuning_report(folder: Path) -> Document:
    result = load_tuning(folder)
    names = ["trial", "generation", "games", "mean", *(_WEIGHT + name for name in result.weights)]
    rows = read_csv(folder / TRIALS_FILE, names, lambda row: [float(row[name]) for name in names])
    trials = dict(zip(names, np.reshape(rows, (-1, len(names))).T, strict=True))
    winner, weights = winner_listings(result)
    return Document(
        kind="Tuning",
        title=tables.env_title(result.env, result.env_kwargs),
        summary=f"{result.method} tried {len(rows):,} candidates in "
        f"{tables.number(result.seconds)} seconds.",
        table=winner,
        plots=[_progress(trials, result), _weights(trials, result)] if rows else [],
        listings=[
            weights,
            Listing("The best trials", _best_trials(trials), 0, "trials.csv has them all."),
        ],
        facts=config_facts(stored_config(folder)) | result.versions,
    )


def _best_trials(trials: Trials) -> tables.Table:
    table = [[name.removeprefix(_WEIGHT) for name in trials]]
    for index in np.argsort(-trials["mean"], kind="stable")[:_BEST_TRIALS]:
        trial, generation, games, mean, *weights = (column[index] for column in trials.values())
        counts = [f"{count:,.0f}" for count in (trial, generation, games)]
        table.append([*counts, tables.number(mean), *(f"{weight:.3g}" for weight in weights)])
    return table


def _score_axis(axes: Any, means: Array, label: str) -> None:
    """Scores often span decades, and a candidate that scores nothing must still be seen."""
    if means.min() >= 0 and means.max() > 50 * max(1.0, float(np.percentile(means, 10))):
        axes.set_yscale("symlog", linthresh=1, linscale=0.4)
        axes.set_ylim(0 if means.min() < 1 else 0.8 * means.min(), 1.8 * means.max())
        label += " (log scale)" * bool(label)
    figures.number_axis(axes, "y", label)


def _progress(trials: Trials, result: Tuning) -> Plot:
    means, generations = trials["mean"], trials["generation"]
    steps, shown = np.unique(generations), figures.evenly(len(means), _MOST_DOTS)

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes(3.1)
        if len(steps) > 1:
            axes.plot(generations[shown], means[shown], "o", ms=2.2, mew=0, color=GREY, alpha=0.5)
            for index, (name, rank) in enumerate([("Best", 100), ("Median", 50)]):
                line = [np.percentile(means[generations == step], rank) for step in steps]
                axes.plot(steps, line, color=colour(index), label=name)
        else:
            ranked = np.sort(means)[::-1]
            axes.plot(shown + 1, ranked[shown], "o", ms=3.5, color=colour(0), label="Candidates")
        axes.axhline(result.mean, color=colour(2), ls="--", lw=1.2, label="Winner on fresh seeds")
        canvas.legend(*axes.get_legend_handles_labels())
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        figures.number_axis(axes, "x", "Generation" if len(steps) > 1 else "Rank")
        _score_axis(axes, np.append(means, result.mean), f"Mean {result.objective}")

    caption = "A dot for each candidate, with the best and median of each generation."
    return Plot(
        "progress", "Progress", caption if len(steps) > 1 else "Every candidate, best first.", draw
    )


def _weights(trials: Trials, result: Tuning) -> Plot:
    weights = list(result.weights.items())[:_MOST_WEIGHTS]
    shown = figures.evenly(len(trials["mean"]), _MOST_DOTS)

    def draw(canvas: Canvas) -> None:
        panels = canvas.panels(len(weights), 3, 1.3, sharey=True)
        labels = shorten([name for name, _ in weights], 18)
        for axes, label, (name, weight) in zip(panels, labels, weights, strict=True):
            points = trials[_WEIGHT + name][shown], trials["mean"][shown]
            axes.plot(*points, "o", ms=2.5, mew=0, color=colour(0), alpha=0.5)
            axes.axvline(weight, color=colour(2), ls="--", lw=1.2)
            axes.locator_params(axis="x", nbins=3)
            figures.number_axis(axes, "x", label)
            _score_axis(axes, trials["mean"], "")
        canvas.figure.supylabel(f"Mean {result.objective}", size=9)

    caption = "Each candidate's result against each of its weights. The line is the winner's."
    return Plot("weights", "Weights", caption, draw)
