"""Elo ratings that best explain a table of results, by the Bradley-Terry model."""

import math

import numpy as np

from plyground.core.game import Array
from plyground.runs.records.statistics import Interval, Z

_ELO_PER_LOGIT = 400 / math.log(10)
_MOST_STEPS = 200


def fit_ratings(points: Array) -> Array:
    """Each player's rating, with a mean of 0.

    `points[i, j]` is what i scored against j. Each pair that met is given one more game, a draw,
    which keeps the rating of a player who never lost finite.
    """
    return _ELO_PER_LOGIT * _fit(points + 0.5 * (points + points.T > 0), np.zeros(len(points)))


def rating_intervals(points: Array, trials: Array, luck: Array) -> list[Interval]:
    """Each rating's 95% interval: the values that its profile likelihood does not rule out.

    `trials[i, j]` is how many independent wins or losses the games of i and j are worth, and
    `luck[i, j, k]` is what i scored against j from opening k, less the average.
    """
    met, ratings = points + points.T > 0, fit_ratings(points)
    # One draw for each player, since one for each pair pulls a large field together.
    draw = 0.5 * met / met.sum(1).max()
    start = _fit(points + draw, ratings / _ELO_PER_LOGIT)
    upsets, intervals = _fewest_upsets(points, ratings), []
    for player, effect in enumerate(_design_effects(points, trials, luck, start)):
        # With under half a point across some gap, the likelihood would hardly limit it.
        counted = points / effect + draw * max(0.0, 1 - 2 * upsets / effect)
        best = _fit(counted, start)
        low, high = (_ELO_PER_LOGIT * _furthest(counted, best, player, sign) for sign in (-1, 1))
        # The rating itself has a draw for each pair, which pulls it towards the middle.
        pulled, inward = (points + 0.5 * met) / effect, 1 if ratings[player] < 0 else -1
        end = _ELO_PER_LOGIT * _furthest(pulled, ratings / _ELO_PER_LOGIT, player, inward)
        low, high = min(low, end), max(high, end)
        intervals.append((min(float(ratings[player]), low), max(float(ratings[player]), high)))
    return intervals


def _design_effects(points: Array, trials: Array, luck: Array, strengths: Array) -> list[float]:
    """For each rating, how many games count as one independent win or loss."""
    a, b = np.triu_indices(len(points), 1)
    of_pairings = (points + points.T)[a, b] / np.maximum(trials[a, b], 1e-30)
    weights, effects = _weights(points, strengths), []
    for covariance in np.linalg.inv(_information(weights)) - 1 / len(points):
        leverage = (covariance[a] - covariance[b]) ** 2
        effect = np.average(of_pairings, weights=leverage * weights[a, b])
        # All pairings play the same openings, so their errors may move together.
        together = ((covariance @ luck.sum(1)) ** 2).sum()
        apart = leverage @ (luck[a, b] ** 2).sum(1)
        effects.append(float(effect + max(0.0, together - apart) / (leverage @ weights[a, b])))
    return effects


def _fewest_upsets(points: Array, ratings: Array) -> float:
    """The fewest points that those below some place in the ranking took from those above it."""
    order = np.argsort(ratings)
    ranked = points[np.ix_(order, order)]
    return is_bounded(points) * min(float(ranked[:n, n:].sum()) for n in range(1, len(points)))


def is_bounded(points: Array) -> bool:
    """Whether a chain of points leads from each player to each other, which limits every gap."""
    from scipy.sparse.csgraph import connected_components

    return not len(points) or bool(connected_components(points, connection="strong")[0] == 1)


def _fit(points: Array, start: Array) -> Array:
    """The likeliest strengths, in logits."""
    strengths = start.copy()
    for _ in range(_MOST_STEPS):  # Newton's method, in short steps so that it cannot overshoot far.
        information = _information(_weights(points, strengths))
        step = np.linalg.solve(information, _gradient(points, strengths))
        strengths += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    return strengths


def _furthest(points: Array, best: Array, player: int, sign: int) -> float:
    """How far one strength can go before the log-likelihood must fall by 1.92.

    Each step goes to the answer for a quadratic log-likelihood (Venzon and Moolgavkar, 1988).
    """
    target, strengths = _log_likelihood(points, best) - Z**2 / 2, best.copy()
    direction = sign * (np.eye(len(best))[player] - 1 / len(best))
    for count in range(_MOST_STEPS):
        gradient = _gradient(points, strengths)
        information = _information(_weights(points, strengths))
        uphill, outward = np.linalg.solve(information, np.array([gradient, direction]).T).T
        spare = 2 * (_log_likelihood(points, strengths) - target) + gradient @ uphill
        step = uphill + math.sqrt(max(0.0, spare) / (direction @ outward)) * outward
        # The limit shrinks, so that steps over a flat stretch cannot go to and fro for ever.
        strengths += step / max(1.0, np.abs(step).max() * (1 + count / 10))
        if np.abs(step).max() < 1e-4:
            break
    return float(strengths[player])


def _expected(strengths: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(strengths[None, :] - strengths[:, None])))


def _log_likelihood(points: Array, strengths: Array) -> float:
    return float((points * np.log(_expected(strengths))).sum())


def _gradient(points: Array, strengths: Array) -> Array:
    return np.asarray((points - (points + points.T) * _expected(strengths)).sum(1))


def _weights(points: Array, strengths: Array) -> Array:
    """What each pairing tells of the gap between its players."""
    expected = _expected(strengths)
    return np.asarray((points + points.T) * expected * expected.T)


def _information(weights: Array) -> Array:
    """Fisher's, plus a constant that keeps the strengths' mean where it is."""
    return np.asarray(np.diag(weights.sum(1)) - weights + 1 / len(weights))
