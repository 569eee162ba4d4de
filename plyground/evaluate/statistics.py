"""Confidence intervals."""

from collections.abc import Sequence

import numpy as np

from plyground.envs.game import Array

Interval = tuple[float, float]


def mean_interval(values: Sequence[float] | Array) -> Interval | None:
    """Student's 95% interval for the mean. One value gives none."""
    from scipy.special import stdtrit  # scipy.stats takes a second to import.

    if len(values) < 2:
        return None
    mean = float(np.mean(values))
    error = float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / np.sqrt(len(values)))
    return mean - error, mean + error


def rate_interval(successes: float, trials: int) -> Interval:
    """Wilson's 95% interval for a rate, which stays honest at 0 and 1."""
    z_squared = 1.959963984540054**2
    centre = (successes + z_squared / 2) / (trials + z_squared)
    variance = successes * (trials - successes) / trials + z_squared / 4
    error = (z_squared * variance) ** 0.5 / (trials + z_squared)
    return max(0.0, centre - error), min(1.0, centre + error)
