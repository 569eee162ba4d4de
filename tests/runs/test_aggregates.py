"""The interquartile mean and the probability of improvement, against SciPy and by simulation."""

import itertools

import numpy as np
import pytest
from scipy import stats

from plyground import PlygroundError, interquartile_mean, probability_of_improvement


def chance(a, b):
    return np.mean([stats.mannwhitneyu(x, y).statistic for x, y in zip(a.T, b.T, strict=True)]) / (
        len(a) * len(b)
    )


@pytest.mark.parametrize("shape", [(2, 1), (3, 1), (7, 1), (10, 1), (5, 3)])
def test_the_values_are_scipys(shape):
    draws = np.random.default_rng(0)
    a, b = draws.integers(9, size=shape), draws.integers(9, size=(4, shape[1]))
    assert interquartile_mean(a).value == pytest.approx(stats.trim_mean(a, 0.25, axis=None))
    assert probability_of_improvement(a, b).value == pytest.approx(chance(a, b))


def test_the_bootstrap_resamples_runs_within_each_task():
    a = np.array([[1.0, 10], [2, 14], [4, 15], [9, 30]])
    picks = np.array(list(itertools.product(range(4), repeat=4)))
    every = np.hstack([np.repeat(a[picks, 0], 256, 0), np.tile(a[picks, 1], (256, 1))])
    exact = np.percentile(stats.trim_mean(every, 0.25, axis=1), [1.5, 3.5, 96.5, 98.5])
    low, high = interquartile_mean(a).bootstrap
    assert exact[0] <= low <= exact[1] < exact[2] <= high <= exact[3]

    x, y = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 20))
    theirs = stats.bootstrap(
        (x, y),
        lambda x, y, axis: (x[..., None] > y[..., None, :]).mean((-1, -2)),
        method="percentile",
        random_state=0,
    )
    assert probability_of_improvement(x, y).bootstrap == pytest.approx(
        tuple(theirs.confidence_interval), abs=0.02
    )


def test_a_seed_fixes_the_interval_whatever_the_order_of_the_runs():
    scores = [3.0, 1, 4, 1.5, 9, 2.6, 5, 3.5, 8.9, 7.9]
    assert interquartile_mean(scores) == interquartile_mean(scores[::-1])
    assert interquartile_mean(scores) != interquartile_mean(scores, seed=1)


def test_under_ten_runs_give_an_iqm_no_interval():
    assert interquartile_mean(range(9)).ci95 is None
    assert interquartile_mean(range(10)).ci95[0] < 4.5


def test_three_runs_that_all_win_prove_little():
    found = probability_of_improvement([4, 5, 6], [1, 2, 3])
    assert found.bootstrap == (1, 1)
    assert found.ci95[0] < 0.5


@pytest.mark.parametrize("shape", [(5, 2), (3, 4)])
def test_the_intervals_hold_where_the_bootstrap_does_not(shape):
    draws, held = np.random.default_rng(0), []
    for _ in range(200):
        a, b = draws.normal(10, 1, shape), draws.normal(9, 1, shape)
        iqm, gain = interquartile_mean(a), probability_of_improvement(a, b)
        truths = 10, stats.norm.cdf(0.5**0.5), 10
        bounds = iqm.ci95, gain.ci95, iqm.bootstrap
        held.append([low <= x <= high for (low, high), x in zip(bounds, truths, strict=True)])
    *ours, plain = np.mean(held, axis=0)
    assert min(ours) >= 0.92 > plain


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([1], "two or more"),
        ([1, np.nan], "NaN"),
        ([[1, 2], [3]], "table of numbers"),
        ([[1, 2], [3, 4]], "task"),
    ],
)
def test_bad_scores_are_refused(scores, message):
    with pytest.raises(PlygroundError, match=message):
        probability_of_improvement(scores, [1, 2])
