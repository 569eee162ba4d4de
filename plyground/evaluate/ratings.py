"""Elo ratings that best explain a table of results, by the Bradley-Terry model."""

import math

import numpy as np

from plyground.envs.game import Array

_ELO_PER_LOGIT = 400 / math.log(10)
_Z_95 = 1.959963984540054


def fit_ratings(points: Array) -> tuple[Array, Array]:
    """Each player's rating, with a mean of 0, and half the width of its 95% interval.

    `points[i, j]` is what i scored against j. Each pair that met is given one more game, a draw,
    which keeps the rating of a player who never lost finite.
    """
    points = points + 0.5 * (points + points.T > 0)
    games, strengths = points + points.T, np.zeros(len(points))
    for _ in range(200):  # Newton's method, with short steps so that it cannot overshoot far.
        expected = 1 / (1 + np.exp(strengths[None, :] - strengths[:, None]))
        weights = games * expected * (1 - expected)
        covariance = np.linalg.pinv(np.diag(weights.sum(1)) - weights, 1e-12, hermitian=True)
        step = covariance @ (points - games * expected).sum(1)
        strengths += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-10:
            break
    errors = np.sqrt(np.abs(np.diag(covariance)))
    return _ELO_PER_LOGIT * strengths, _ELO_PER_LOGIT * _Z_95 * errors
