"""Mean points and shares of wins, with intervals that count all the games of a deal as one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from plyground.core.game import Array
from plyground.runs.records.matches import MAX_MOVES, TIMEOUT, Match
from plyground.runs.records.repeats import is_deterministic
from plyground.runs.records.statistics import Interval, Scale, around

Estimate = tuple[float, Interval | None]
_Measure = Callable[[Match], Sequence[float]]
_SHARES = Scale(0, 1, is_closed=True)


class Deals:
    """One seed's games share their cards, dice and opening, and so are one sample."""

    def __init__(self, games: Sequence[Match], opening_moves: int, has_chance: bool) -> None:
        self._games = defaultdict[str, list[Match]](list)
        for game in games:
            for label in dict.fromkeys(game.policies):
                self._games[label].append(game)
        self._repeated = set() if has_chance else _repeated(games, opening_moves)
        points = [own for game in games for own in game.points]
        self._scale = Scale.of(points, cut=any(game.ending == MAX_MOVES for game in games))

    def companions(self, label: str) -> dict[str, list[Match]]:
        """Its games with each other policy that it met."""
        found = defaultdict[str, list[Match]](list)
        for game in self._games[label]:
            for other in set(game.policies) - {label}:
                found[other].append(game)
        return found

    def repeats(self, label: str) -> int:
        return sum(map(self._is_repeat, self._games[label]))

    def win_share(self, label: str) -> Estimate:
        return self._mean(label, self._games[label], lambda game: game.results, _SHARES)

    def points(self, label: str, games: Sequence[Match] = ()) -> Estimate:
        """For each seat that it had, in these games or else in all."""
        return self._mean(label, games or self._games[label], _points, self._scale)

    def lead(self, label: str, other: str, games: Sequence[Match]) -> Estimate:
        """Its mean points less the other's, in games in which both played."""
        deals = self._new_deals(games)
        (ours, own), (theirs, others) = (_sampled(x, games, _points, deals) for x in (label, other))
        bounds = self._scale.clip_difference(
            _holding(self._scale, own, others).difference(own - others)
        )
        return ours - theirs, around(ours - theirs, bounds)

    def _mean(
        self, label: str, games: Sequence[Match], measure: _Measure, scale: Scale
    ) -> Estimate:
        mean, samples = _sampled(label, games, measure, self._new_deals(games))
        bounds = scale.clip(_holding(scale, samples).mean(samples))
        return mean, around(mean, bounds)

    def _new_deals(self, games: Iterable[Match]) -> list[int]:
        return sorted({game.seed for game in games if not self._is_repeat(game)})

    def _is_repeat(self, game: Match) -> bool:
        return (game.policies, game.seed) in self._repeated


def _points(game: Match) -> Sequence[float]:
    return game.points


def _sampled(
    label: str, games: Iterable[Match], measure: _Measure, deals: Sequence[int]
) -> tuple[float, Array]:
    """The mean over all its seats, and each of these deals as one sample of that mean."""
    by_deal = defaultdict[int, list[float]](list)
    for game in games:
        seats = zip(game.policies, measure(game), strict=True)
        by_deal[game.seed] += [value for seated, value in seats if seated == label]
    totals, counts = np.array([(sum(by_deal[seed]), len(by_deal[seed])) for seed in deals]).T
    # A deal in which it had more seats weighs more in the mean, and so in its error.
    centre = totals.sum() / counts.sum()
    samples = centre + (totals - centre * counts) / counts.mean()
    return fmean(value for own in by_deal.values() for value in own), samples


def _holding(scale: Scale, *samples: Array) -> Scale:
    """Weighing may take a sample a little past the range of the scores."""
    low, high = float(np.min(samples)), float(np.max(samples))
    return replace(scale, low=min(scale.low, low), high=max(scale.high, high))


def _repeated(games: Iterable[Match], moves: int) -> set[tuple[tuple[str, ...], int]]:
    """The seats and seed of each game that deterministic policies had played before."""
    by_table = defaultdict[frozenset[str], list[Match]](list)
    for game in games:
        by_table[frozenset(game.policies)].append(game)
    found = set()
    for own in by_table.values():
        # A timeout tells of the machine, and not of randomness in the players.
        timely = (game for game in own if game.ending != TIMEOUT)
        if is_deterministic(((g.policies, *g.actions[:moves]), tuple(g.actions)) for g in timely):
            first: dict[object, int] = {}
            for game in own:
                if first.setdefault((game.policies, *game.actions), game.seed) != game.seed:
                    found.add((game.policies, game.seed))
    return found
