"""A tournament's games by opening, which is the unit that its intervals count."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from plyground.core.game import Array
from plyground.runs.records.matches import TIMEOUT, Match
from plyground.runs.records.repeats import is_deterministic, seen_before
from plyground.runs.records.statistics import Interval, effective_trials, rate_interval


class Openings:
    """Games from one seed's opening are not independent, and a repeat of them adds nothing.

    Arrays are indexed by a player's place, its opponent's, and then the seed's.
    """

    def __init__(
        self, games: Sequence[Match], place: Mapping[str, int], moves: int, has_chance: bool
    ) -> None:
        seeds = {seed: k for k, seed in enumerate(sorted({game.seed for game in games}))}
        self._scored, self._played = np.zeros((2, len(place), len(place), len(seeds)))
        met = defaultdict[tuple[int, ...], list[Match]](list)
        for game in games:
            first, second, k = place[game.first], place[game.second], seeds[game.seed]
            self._scored[[first, second], [second, first], k] += game.result, 1 - game.result
            self._played[[first, second], [second, first], k] += 1
            met[tuple(sorted((first, second)))].append(game)
        self._counts = self._played > 0
        for (a, b), own in met.items() if not has_chance else ():
            for seed in _repeated_seeds(own, moves):
                self._counts[[a, b], [b, a], seeds[seed]] = False
        #: How many of each pairing's games were repeats.
        self.repeats: Array = (self._played * ~self._counts).sum(2)

    def pairing_interval(self, a: int, b: int) -> Interval:
        return _interval(self._shares(a, b), self._counts[a, b].sum())

    def score_interval(self, a: int) -> Interval:
        """For its score against all its opponents."""
        scored, played = self._scored[a].sum(0), self._played[a].sum(0)
        shares, count = scored[played > 0] / played[played > 0], self._counts[a].any(0).sum()
        score = float(scored.sum() / played.sum())
        squares = _squared_margins(shares, count)
        # A pairing with fewer distinct openings than the others adds the doubt that this leaves.
        for b in np.flatnonzero(self.repeats[a]).tolist():
            own, weight = self._shares(a, b), self._played[a, b].sum() / played.sum()
            extra = _squared_margins(own, self._counts[a, b].sum()) - _squared_margins(own, count)
            squares += weight**2 * np.maximum(0, extra)
        return max(0.0, score - math.sqrt(squares[0])), min(1.0, score + math.sqrt(squares[1]))

    def trials(self) -> Array:
        """How many independent wins or losses each pairing's games are worth."""
        trials = np.zeros(self.repeats.shape)
        for a, b in np.argwhere(self._counts.any(2)).tolist():
            trials[a, b] = effective_trials(self._shares(a, b), self._counts[a, b].sum())
        return trials

    def luck(self) -> Array:
        """What each scored against each other from each opening, less the average."""
        average = self._scored.sum(2) / np.maximum(1, self._played.sum(2))
        return np.asarray((self._scored - average[:, :, None] * self._played) * self._counts)

    def _shares(self, a: int, b: int) -> Array:
        played = self._played[a, b]
        return np.asarray(self._scored[a, b][played > 0] / played[played > 0])


def _repeated_seeds(games: Sequence[Match], moves: int) -> list[int]:
    """The seeds on which one pair only played an earlier seed's games again."""
    # A timeout tells of the machine, and not of randomness in the players.
    timely = (game for game in games if game.ending != TIMEOUT)
    if not is_deterministic(
        ((g.first, *g.actions[:moves]), (g.result, *g.actions)) for g in timely
    ):
        return []
    by_seed = defaultdict[int, set[object]](set)
    for game in games:
        by_seed[game.seed].add((game.first, game.result, *game.actions))
    repeats = seen_before(map(frozenset, by_seed.values()))
    return [seed for seed, repeat in zip(by_seed, repeats, strict=True) if repeat]


def _interval(shares: Array, count: int) -> Interval:
    trials = effective_trials(shares, count)
    return rate_interval(float(shares.mean()) * trials, trials)


def _squared_margins(shares: Array, count: int) -> Array:
    return np.asarray((np.array(_interval(shares, count)) - shares.mean()) ** 2)
