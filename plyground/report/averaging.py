"""Averaging the learning curves of several runs, with no point that a run did not reach."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plyground.core.game import Array
from plyground.report.figures import evenly
from plyground.runs.records.statistics import runs_interval

#: A run's steps or seconds, rising, and its score at each.
Points = tuple[Array, Array]


@dataclass
class Curve:
    """The runs of one method, where they all have a score. It is empty if they never overlap."""

    runs: Sequence[Points]
    at: Array
    #: A row for each run.
    scores: Array
    #: The 95% interval of the mean at each point, or NaN if the runs are too few for one.
    low: Array
    high: Array
    #: The least that a run is known to score, or 0.
    floor: float

    @property
    def mean(self) -> Array:
        return np.asarray(self.scores.mean(0))

    @property
    def has_interval(self) -> bool:
        return not np.isnan(self.low).all()

    def loose_ends(self) -> list[Points]:
        """The parts of runs that lie before or after the mean."""
        if not len(self.at):
            return list(self.runs)
        ends = []
        for xs, scores in self.runs:
            for own in (
                np.append(xs[xs < self.at[0]], self.at[0]),
                np.append(self.at[-1], xs[xs > self.at[-1]]),
            ):
                ends.append((own, np.interp(own, xs, scores)))
        return [end for end in ends if len(end[0]) > 1]


def points_of(xs: Array, scores: Array, most: int) -> Points:
    """Rows at one place are averaged, and so are neighbours if there are over `most` places."""
    known = ~np.isnan(xs + scores)
    xs, scores = xs[known], scores[known]
    places, bins = np.unique(xs, return_inverse=True)
    if len(places) <= most:
        return places, np.bincount(bins, scores) / np.bincount(bins)
    # Like a row of our own logs, each stands for the rows since the point before.
    edges = np.linspace(places[0], places[-1], most + 1)[1:]
    _, bins, counts = np.unique(np.searchsorted(edges, xs), return_inverse=True, return_counts=True)
    return xs[counts.cumsum() - 1], np.bincount(bins, scores) / counts


def average(runs: Sequence[Points], independent: bool) -> Curve:
    """Each run is read between its own points along straight lines, and never beyond them."""
    at = np.unique(np.concatenate([xs for xs, _ in runs]))
    at = at[(at >= max(xs[0] for xs, _ in runs)) & (at <= min(xs[-1] for xs, _ in runs))]
    at = at[evenly(len(at), 2 * max(len(xs) for xs, _ in runs))]
    scores = np.array([np.interp(at, *run) for run in runs])
    floor = min(0.0, *(own.min() for _, own in runs))  # A run that fails may learn nothing.
    found = (runs_interval(column, floor) if independent else None for column in scores.T)
    bounds = [own or (np.nan, np.nan) for own in found]
    low, high = np.reshape(bounds, (-1, 2)).T
    return Curve(runs, at, scores, low, high, floor)
