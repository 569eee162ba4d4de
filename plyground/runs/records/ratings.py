"""Elo ratings that best explain a table of results, by the Bradley-Terry model."""

import math

import numpy as np

from plyground.core.game import Array
from plyground.runs.records.statistics import Interval

_ELO_PER_LOGIT = 400 / math.log(10)
#: How far one pairing can move a gap, in logits. A clean sweep alone would set no limit.
_LONGEST_SHIFT = 6.0


def fit_ratings(points: Array) -> Array:
    """Each player's rating, with a mean of 0.

    `points[i, j]` is what i scored against j. Each pair that met is given one more game, a draw,
    which keeps the rating of a player who never lost finite.
    """
    return _ELO_PER_LOGIT * _fit(points + 0.5 * (points + points.T > 0))[0]


def rating_intervals(points: Array, at_best: Array, luck: Array) -> list[Interval]:
    """Each rating's 95% interval.

    Each pairing in turn moves to each end of its interval. The shifts that this gives a rating
    add in squares, upwards and downwards apart. `at_best` is `points` at the tops of those
    intervals, and `luck[i, j, k]` is what i scored against j from opening k, less the average.
    """
    met = points + points.T > 0
    # One draw for each player, since one for each pair pulls a large field together.
    padded = points + 0.5 * met / met.sum(1).max()
    strengths, weights, covariance = _fit(padded)
    a, b = np.nonzero(met)
    games, gap = (padded + padded.T)[a, b], strengths[a] - strengths[b]
    gain = games * at_best[a, b] / (points + points.T)[a, b] - padded[a, b]
    variance = covariance[a, a] + covariance[b, b] - 2 * covariance[a, b]
    others = np.maximum(0, 1 / variance - weights[a, b])  # How firmly the rest hold this gap.
    shift = np.zeros(len(a))
    for step in _LONGEST_SHIFT / 2.0 ** np.arange(1, 40):  # Bisect for the gap that explains it.
        tried = shift + step
        explained = games * (_expected(gap + tried) - _expected(gap)) + others * tried
        shift = np.where(explained < gain, tried, shift)
    moves = (covariance[:, a] - covariance[:, b]) * shift / variance
    stretch = _shared_luck(covariance, luck)
    down, up = (stretch * np.linalg.norm(np.maximum(0, side), axis=1) for side in (-moves, moves))
    ratings = fit_ratings(points)
    lows = np.minimum(ratings, _ELO_PER_LOGIT * (strengths - down))
    highs = np.maximum(ratings, _ELO_PER_LOGIT * (strengths + up))
    return list(zip(lows.tolist(), highs.tolist(), strict=True))


def _shared_luck(covariance: Array, luck: Array) -> Array:
    """How many times further each rating strays because all pairings play the same openings."""
    a, b = np.triu_indices(len(luck), 1)
    together = ((covariance @ luck.sum(1)) ** 2).sum(1)
    apart = (covariance[:, a] - covariance[:, b]) ** 2 @ (luck[a, b] ** 2).sum(1)
    ratios: Array = np.sqrt(np.maximum(1, together / np.maximum(apart, 1e-30)))
    return ratios


def is_bounded(points: Array) -> bool:
    """Whether a chain of points leads from each player to each other, which limits every gap."""
    from scipy.sparse.csgraph import connected_components

    return not len(points) or bool(connected_components(points, connection="strong")[0] == 1)


def _expected(gap: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-gap)))


def _fit(points: Array) -> tuple[Array, Array, Array]:
    """The strengths in logits, each pairing's information, and the strengths' covariance."""
    games, strengths = points + points.T, np.zeros(len(points))
    for _ in range(200):  # Newton's method, with short steps so that it cannot overshoot far.
        expected = _expected(strengths[:, None] - strengths[None, :])
        weights = games * expected * (1 - expected)
        covariance = np.linalg.pinv(np.diag(weights.sum(1)) - weights, 1e-12, hermitian=True)
        step = covariance @ (points - games * expected).sum(1)
        strengths += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    return strengths, weights, covariance
