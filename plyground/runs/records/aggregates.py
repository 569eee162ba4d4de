"""Across training runs: the interquartile mean, and the probability of improvement.

The measures and their stratified bootstrap are those that Agarwal et al. (2021) advise. With a
few runs a bootstrap's percentiles are far too narrow, so `ci95` is wider: see docs/statistics.md.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from plyground.core.game import Array
from plyground.runs.records.statistics import (
    LEAST_RUNS,
    Interval,
    hull,
    mean_interval,
    rate_interval,
)
from plyground.util.errors import PlygroundError, check_int
from plyground.util.limits import check_memory

_RESAMPLES = 2_000


@dataclass(frozen=True)
class Estimate:
    """A figure measured on a few training runs."""

    value: float
    #: The 95% interval to report. It contains `bootstrap`. An IQM of under ten scores has none.
    ci95: Interval | None
    #: The bootstrap's plain percentiles, as other tools give them. Too narrow for a few runs.
    bootstrap: Interval


def interquartile_mean(scores: ArrayLike, *, seed: int = 0) -> Estimate:
    """The mean of the middle half of the scores. With under four scores, it is their mean.

    `scores` has one for each training run, or the shape (runs, tasks) with the tasks on a common
    scale. Runs are resampled within each task, and `seed` fixes the draws. Under ten scores too
    often miss a kind of run to give a `ci95`: report the scores themselves.
    """
    table, draws = _checked("scores", scores), _draws(seed)
    runs, tasks = table.shape
    picks = draws.integers(runs, size=(_RESAMPLES, runs, tasks))
    resampled = _trimmed_mean(table[picks, np.arange(tasks)].reshape(_RESAMPLES, -1))
    value, bootstrap = float(_trimmed_mean(table.ravel())), _percentiles(resampled)
    if table.size < LEAST_RUNS:
        return Estimate(value, None, bootstrap)
    # A sample of as many runs whose mean has this value and this error, and the scores' skew.
    shape = (table - table.mean(0)).sum(1)
    sample = value + shape * (math.sqrt(runs) * resampled.std() / (shape.std() or math.inf))
    low, high = hull(bootstrap, mean_interval(sample) or bootstrap)
    if table.min() >= 0:
        low = max(low, 0.0)
    return Estimate(value, (float(low), float(high)), bootstrap)


def probability_of_improvement(a: ArrayLike, b: ArrayLike, *, seed: int = 0) -> Estimate:
    """The chance that a run of `a` outscores a run of `b`, a tie counting half.

    Each has a score for each training run, or the shape (runs, tasks), which gives the mean over
    the tasks. Runs are resampled within each task, and `seed` fixes the draws.
    """
    ours, theirs, draws = _checked("a", a), _checked("b", b), _draws(seed)
    if (tasks := ours.shape[1]) != theirs.shape[1]:
        raise PlygroundError(f"a has {tasks} task(s), as its columns, and b has {theirs.shape[1]}.")
    check_memory("Comparing every run with every other", 24 * len(ours) * len(theirs))
    total, resampled = 0.0, np.zeros(_RESAMPLES)
    for own, other in zip(ours.T, theirs.T, strict=True):
        wins = (1 + np.sign(own[:, None] - other)) / 2
        rows, columns = (draws.multinomial(n, [1 / n] * n, _RESAMPLES) for n in wins.shape)
        total += float(wins.mean())
        resampled += (rows @ wins * columns).sum(1) / wins.size
    value, bootstrap = total / tasks, _percentiles(resampled / tasks)
    # The share of wins varies no more than a rate does over as many trials as the fewer runs.
    trials = min(len(ours), len(theirs)) * tasks
    return Estimate(value, hull(bootstrap, rate_interval(value * trials, trials)), bootstrap)


def _checked(name: str, scores: ArrayLike) -> Array:
    """As (runs, tasks), and sorted, so that the order of the runs changes nothing."""
    try:
        table = np.asarray(scores, float)
    except (TypeError, ValueError) as error:
        raise PlygroundError(f"{name} must be a list or a table of numbers: {error}") from None
    if table.ndim not in (1, 2) or len(table) < 2 or not table.size:
        raise PlygroundError(
            f"{name} needs two or more runs, in the shape (runs,) or (runs, tasks), "
            f"not {table.shape}."
        )
    if not np.isfinite(table).all():
        raise PlygroundError(f"{name} has a score that is NaN or infinite.")
    check_memory(f"Resampling {table.size:,} scores", 24 * _RESAMPLES * table.size)
    return np.sort(table.reshape(len(table), -1), axis=0)


def _draws(seed: int) -> np.random.Generator:
    return np.random.default_rng(check_int("seed", seed, 0))


def _trimmed_mean(scores: Array) -> Array:
    count = scores.shape[-1]
    return np.asarray(np.sort(scores)[..., count // 4 : count - count // 4].mean(-1))


def _percentiles(resampled: Array) -> Interval:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)
