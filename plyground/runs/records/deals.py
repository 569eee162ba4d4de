"""Mean points and shares of wins, with intervals that count all the games of a deal as one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from plyground.runs.records.matches import MAX_MOVES, TIMEOUT, Match
from plyground.runs.records.repeats import is_deterministic
from plyground.runs.records.statistics import Interval, Scale, around

Estimate = tuple[float, Interval | None]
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
        """Its mean points less the other's, deal by deal, in games in which both played."""
        ours, theirs = (_by_deal(one, games, _points) for one in (label, other))
        leads = {seed: np.mean(ours[seed]) - np.mean(theirs[seed]) for seed in ours}
        lead = float(np.mean(list(leads.values())))
        bounds = self._scale.difference([leads[seed] for seed in self._new_deals(games)])
        return lead, around(lead, self._scale.clip_difference(bounds))

    def _mean(
        self,
        label: str,
        games: Sequence[Match],
        measure: Callable[[Match], Sequence[float]],
        scale: Scale,
    ) -> Estimate:
        by_deal, new = _by_deal(label, games, measure), self._new_deals(games)
        mean = float(np.mean([value for own in by_deal.values() for value in own]))
        if len(new) < 2:
            return mean, None
        totals, seats = np.array([(sum(by_deal[seed]), len(by_deal[seed])) for seed in new]).T
        # A deal in which it had more seats weighs more in the mean, and so in its error.
        centre = totals.sum() / seats.sum()
        weighted = centre + (totals - centre * seats) / seats.mean()
        low, high = min(scale.low, weighted.min()), max(scale.high, weighted.max())
        bounds = scale.clip(replace(scale, low=low, high=high).mean(weighted))
        return mean, around(mean, bounds and (float(bounds[0]), float(bounds[1])))

    def _new_deals(self, games: Iterable[Match]) -> list[int]:
        return sorted({game.seed for game in games if not self._is_repeat(game)})

    def _is_repeat(self, game: Match) -> bool:
        return (game.policies, game.seed) in self._repeated


def _points(game: Match) -> Sequence[float]:
    return game.points


def _by_deal(
    label: str, games: Iterable[Match], measure: Callable[[Match], Sequence[float]]
) -> dict[int, list[float]]:
    found = defaultdict[int, list[float]](list)
    for game in games:
        seats = zip(game.policies, measure(game), strict=True)
        found[game.seed] += [value for seated, value in seats if seated == label]
    return found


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
