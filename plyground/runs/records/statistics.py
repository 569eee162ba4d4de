"""95% confidence intervals. docs/statistics.md has their sources and measured coverage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plyground.core.game import Array

Interval = tuple[float, float]
Values = Sequence[float] | Array

Z = 1.959963984540054
#: Fewer training runs too often miss a kind of run, such as one that fails, to give an interval.
LEAST_RUNS = 10


@dataclass(frozen=True)
class Scale:
    """What the scores of a run say about the scores that could have come up."""

    #: The range that the scores span, with zero.
    low: float
    high: float
    #: Wins, draws and losses, or successes and failures: no score can be outside the range.
    is_closed: bool = False
    #: Scores pile up on a value, as when games are cut short, and hide how a rare game may differ.
    is_piled: bool = False

    @classmethod
    def of(
        cls, scores: Values, two_player: bool = False, cut: bool = False, counts: bool = False
    ) -> "Scale":
        """`counts` says that a score of 1 is a count of something, and no success."""
        seen = set(scores)
        if counts and seen <= {0, 1}:
            return cls(0, 2, is_piled=True)
        if seen <= {-1, 0, 1}:
            return cls(-1 if two_player or -1 in seen else 0, 1, is_closed=True)
        return cls(min(0, *seen), max(0, *seen), is_piled=cut)

    def mean(self, scores: Values) -> Interval | None:
        return self.clip(self._interval(scores, self.low, self.high))

    def difference(self, differences: Values) -> Interval | None:
        return self._interval(differences, self.low - self.high, self.high - self.low)

    def clip(self, bounds: Interval | None) -> Interval | None:
        """Keep a mean in a closed range, and from being negative where no score is."""
        if bounds is None:
            return None
        floor = self.low if self.is_closed or self.low == 0 else -math.inf
        return float(max(bounds[0], floor)), min(bounds[1], 1.0 if self.is_closed else math.inf)

    def clip_difference(self, bounds: Interval | None) -> Interval | None:
        reach = self.high - self.low if self.is_closed else math.inf
        return bounds and (float(max(bounds[0], -reach)), float(min(bounds[1], reach)))

    def _interval(self, values: Values, low: float, high: float) -> Interval | None:
        if len(values) < 2:
            return None
        if self.is_closed or math.isclose(min(values), max(values)):
            return bounded_interval(values, low, high)
        skewed = skewed_interval(values)
        return hull(skewed, bounded_interval(values, low, high)) if self.is_piled else skewed


def mean_interval(scores: Values, cut: bool = False) -> Interval | None:
    """The interval that suits these scores. One score gives none."""
    return Scale.of(scores, cut=cut).mean(scores)


def runs_interval(scores: Values, floor: float = 0) -> Interval | None:
    """For the mean of training runs' scores. Too few runs give none.

    Even ten may all miss a failure, so the low end allows for an unseen run that scores `floor`.
    """
    if len(scores) < LEAST_RUNS:
        return None
    mean, floor, top = float(np.mean(scores)), min(floor, *scores), max(scores)
    low, high = skewed_interval(scores) if min(scores) < top else (mean, mean)
    return min(low, bounded_interval(scores, floor, top)[0] if floor < top else low), high


def range_of(values: Values) -> Interval:
    return float(min(values)), float(max(values))


def student_margin(values: Values) -> float:
    """Half the width of Student's interval."""
    from scipy.special import stdtrit  # scipy.stats takes a second to import.

    return float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values)))


def skewed_interval(values: Values) -> Interval:
    """Student's interval, stretched on the side of the longer tail by Johnson's correction."""
    count, mean, spread = len(values), float(np.mean(values)), float(np.std(values, ddof=1))
    margin, error = student_margin(values), spread / math.sqrt(count)
    skewness = float(np.mean(((np.asarray(values) - mean) / spread) ** 3))
    skewness *= count**2 / ((count - 1) * (count - 2)) if count > 2 else 0
    # A small sample often misses its tail, so assume about a log-normal one, away from zero.
    assumed = 4 * spread * mean / float(np.mean(np.abs(values))) ** 2
    shift = error * (2 * (margin / error) ** 2 + 1) / (6 * math.sqrt(count))
    low, high = min(0, skewness, assumed), max(0, skewness, assumed)
    return mean - margin + shift * low, mean + margin + shift * high


def bounded_interval(values: Values, low: float = 0, high: float = 1, worth: float = 1) -> Interval:
    """For the mean of values in a range: `rate_interval`, with as many trials as they are worth.

    `worth` is the part of an independent value that each one is.
    """
    shares = (np.asarray(values, float) - low) / (high - low)
    trials = worth * effective_trials(shares, len(shares))
    least, most = rate_interval(float(shares.mean()) * trials, trials)
    return float(low + least * (high - low)), float(low + most * (high - low))


def effective_trials(shares: Array, count: int) -> float:
    """How many coin flips `count` values are worth, if they are spread from 0 to 1 as these are.

    Values between the ends, such as draws, vary less than coin flips, and so count for more.
    Imagined values at both ends keep a short run of equal ones from counting for too much.
    """
    total = count + Z**2
    centre = (count * shares.mean() + Z**2 / 2) / total
    variance = (count * (shares**2).mean() + Z**2 / 2) / total - centre**2
    return float(count * centre * (1 - centre) / variance)


def clustered_interval(
    values: Values, clusters: Values, low: float, high: float, has_tail: bool = False
) -> Interval | None:
    """For the mean of values in a range, of which those in one cluster may go together.

    They count as fewer by the design effect and the lost degrees of freedom (Korn and Graubard,
    1998). One imagined cluster of equal values keeps a run of few events from hiding that effect.
    """
    from scipy.special import stdtrit

    _, members, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    count, mean = len(values), float(np.mean(values))
    errors = (np.asarray(values, float) - mean) / (high - low)
    together = (np.bincount(members, errors) ** 2).sum() + Z**2 / 2 * (sizes**2).sum() / count
    effect = max(1.0, together / ((errors**2).sum() + Z**2 / 2))
    worth = float((stdtrit(count - 1, 0.975) / stdtrit(len(sizes) - 1, 0.975)) ** 2 / effect)
    bounds = bounded_interval(values, low, high, worth)
    if has_tail and errors.min() < errors.max():
        least, most = (mean + (end - mean) / math.sqrt(worth) for end in skewed_interval(values))
        bounds = hull(bounds, (max(low, least), most))
    return bounds


def rate_interval(successes: float, trials: float) -> Interval:
    """Wilson's interval, stretched where it would miss on one side more than 4% of the time."""
    return _least_rate(successes, trials), 1 - _least_rate(trials - successes, trials)


def _least_rate(successes: float, trials: float) -> float:
    from scipy.special import betaincinv

    if successes <= 0:
        return 0.0
    error = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    wilson = (successes + Z**2 / 2 - error) / (trials + Z**2)
    clopper_pearson = float(betaincinv(successes, trials - successes + 1, 0.04))
    return max(0.0, min(wilson, clopper_pearson))


def widened(bounds: Interval | None, mean: float, *margins: Interval | None) -> Interval | None:
    """Add independent errors to each side of an interval."""
    if bounds is None or None in margins:
        return None
    downs, ups = zip(*filter(None, margins), strict=True)
    return mean - math.hypot(mean - bounds[0], *downs), mean + math.hypot(bounds[1] - mean, *ups)


def around(value: float, bounds: Interval | None) -> Interval | None:
    """The interval of some of the games, stretched if need be to the value for all of them."""
    return bounds and hull(bounds, (value, value))


def hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])
