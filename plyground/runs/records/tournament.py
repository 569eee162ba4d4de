"""A tournament's results: the standings, and the files games.csv and results.json."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from plyground.core.game import Array
from plyground.runs.records.failures import Failure
from plyground.runs.records.matches import ILLEGAL, MAX_MOVES, TIMEOUT, Match, RefereedMatch
from plyground.runs.records.ratings import fit_ratings, rating_intervals
from plyground.runs.records.statistics import Interval, bounded_interval
from plyground.runs.records.stored import GAMES_FILE, Record, find_policy, read_csv, write_csv
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike

_COLUMNS = (
    *("first", "second", "seed", "result", "ending", "moves"),
    *("first_seconds", "second_seconds", "actions"),
)


@dataclass
class Standing:
    """One policy's row of a `Tournament`. An interval is a pair, low and high."""

    #: The policy's label, which is its spec unless it was given another.
    spec: str
    games: int
    wins: int
    draws: int
    losses: int
    #: The share of the points, a draw being half. None if no game finished.
    score: float | None
    ci95: Interval | None
    #: In Elo points, with a mean of 0.
    rating: float | None = None
    rating_ci95: Interval | None = None
    timeouts: int = 0
    illegal_moves: int = 0
    ms_per_move: float | None = None
    slowest_ms: float | None = None
    compiled: bool = False
    #: The spec that makes this policy again, or None if it was a Python object.
    source: str | None = None
    #: Games in which the policy raised. They count in nothing else.
    failed: int = 0
    #: Games that reached `max_moves`, which are among the draws.
    truncated: int = 0
    #: Whether its times are shares of the time of batches, and not those of moves alone.
    side_by_side: bool = False


@dataclass
class Pairing:
    """How a did against b, from both seats."""

    a: str
    b: str
    games: int
    wins: int
    draws: int
    losses: int
    score: float
    ci95: Interval = (0.0, 1.0)


@dataclass
class Forfeit:
    """A game that `policy` lost by a "timeout" or an "illegal" move, after `move` moves."""

    policy: str
    opponent: str
    seed: int
    seat: int
    move: int
    reason: str
    detail: str


@dataclass
class TournamentRecord(Record):
    KIND = "tournament"

    env: str
    env_kwargs: dict[str, Any]
    seed: int
    versions: dict[str, str]
    seconds_per_move: float | None
    margin: float | None
    opening_moves: int
    max_moves: int | None
    policies: list[Standing]
    pairs: list[Pairing]
    forfeits: list[Forfeit] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    games: list[Match] = field(default_factory=list, repr=False)
    #: What a reader must know to trust the numbers.
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Work out the intervals, and the counts of failed and cut games, from the games."""
        cut = [label for g in self.games if g.ending == MAX_MOVES for label in (g.first, g.second)]
        for one in self.policies:
            one.failed = sum(failure.policy == one.spec for failure in self.failures)
        if not self.games or len(self.games) != sum(pair.games for pair in self.pairs):
            return
        place = self._places()
        scored, played = _by_opening(self.games, place)
        for pair in self.pairs:
            cell = place[pair.a], place[pair.b]
            pair.ci95 = _score_interval(scored[cell], played[cell])
        average = scored.sum(2, keepdims=True) / np.maximum(1, played.sum(2, keepdims=True))
        luck = scored - average * played
        ratings = rating_intervals(self.points(), self.points(at_best=True), luck)
        for label, n in place.items():
            one = self[label]
            one.ci95 = _score_interval(scored[n].sum(0), played[n].sum(0))
            one.rating_ci95, one.truncated = ratings[n], cut.count(label)

    def _places(self) -> dict[str, int]:
        return {one.spec: n for n, one in enumerate(one for one in self.policies if one.games)}

    def points(self, at_best: bool = False) -> Array:
        """What each rated policy scored against each other, or the top of its interval for that."""
        place = self._places()
        points = np.zeros((len(place), len(place)))
        for pair in self.pairs:
            low, high = pair.ci95 if at_best else (pair.score, pair.score)
            a, b = place[pair.a], place[pair.b]
            points[a, b], points[b, a] = pair.games * high, pair.games * (1 - low)
        return points

    def __getitem__(self, policy: str | int) -> Standing:
        return find_policy(self.policies, policy)

    def write(self, folder: Path) -> None:
        rows = (
            [
                *(game.first, game.second, game.seed, f"{game.result:g}", game.ending),
                *(len(game.actions), *(f"{seconds:.6g}" for seconds in game.seconds)),
                " ".join(map(str, game.actions)),
            ]
            for game in self.games
        )
        write_csv(folder / GAMES_FILE, _COLUMNS, rows, labels=(0, 1))
        super().write(folder)

    @classmethod
    def _read(cls, folder: PathLike) -> Self:
        stored, path = super()._read(folder), Path(folder) / GAMES_FILE
        try:
            return replace(stored, games=read_csv(path, _COLUMNS, _parse_match))
        except KeyError as error:
            raise PlygroundError(f"{path} and results.json disagree about {error}.") from None


def tally(
    details: Mapping[str, Mapping[str, Any]], played: Sequence[RefereedMatch]
) -> tuple[list[Standing], list[Pairing], list[Forfeit]]:
    """Sum up the games. `details` has each label's own fields of `Standing`.

    Their record adds the intervals.
    """
    against = defaultdict[tuple[str, str], list[float]](list)
    timings = defaultdict[str, list[tuple[float, int, float]]](list)
    forfeits, shared = [], set()
    for game in played:
        match = game.match
        labels = match.first, match.second
        for seat, result in enumerate((match.result, 1 - match.result)):
            own, other = labels[seat], labels[1 - seat]
            against[own, other].append(result)
            timings[own].append((match.seconds[seat], game.moves[seat], game.slowest[seat]))
            shared |= {own} if game.side_by_side[seat] else set()
            if result == 0 and match.ending in (TIMEOUT, ILLEGAL):
                where = match.seed, seat, len(match.actions)
                forfeits.append(Forfeit(own, other, *where, match.ending, game.detail))

    standings = []
    for label, own_fields in details.items():
        results = [result for other in details for result in against[label, other]]
        standing = Standing(label, ci95=None, **_record(results), **own_fields)
        standing.side_by_side = label in shared
        reasons = [forfeit.reason for forfeit in forfeits if forfeit.policy == label]
        standing.timeouts, standing.illegal_moves = reasons.count(TIMEOUT), reasons.count(ILLEGAL)
        if results:
            seconds, moves, slowest = zip(*timings[label], strict=True)
            standing.ms_per_move = 1e3 * sum(seconds) / max(1, sum(moves))
            standing.slowest_ms = 1e3 * max(slowest)
        standings.append(standing)
    if rated := [standing for standing in standings if standing.games]:
        points = np.array([[sum(against[a.spec, b.spec]) for b in rated] for a in rated], float)
        for standing, rating in zip(rated, fit_ratings(points).tolist(), strict=True):
            standing.rating = rating
    met = (pair for pair in itertools.combinations(details, 2) if against[pair])
    return standings, [Pairing(*pair, **_record(against[pair])) for pair in met], forfeits


def _record(results: list[float]) -> dict[str, Any]:
    games = len(results)
    return {
        "games": games,
        "wins": results.count(1),
        "draws": results.count(0.5),
        "losses": results.count(0),
        "score": sum(results) / games if games else None,
    }


def _by_opening(games: Sequence[Match], place: Mapping[str, int]) -> tuple[Array, Array]:
    """At `[i, j, k]`, the points and the games that i had against j from opening k."""
    openings = {seed: k for k, seed in enumerate(sorted({game.seed for game in games}))}
    scored, played = np.zeros((2, len(place), len(place), len(openings)))
    for game in games:
        first, second, k = place[game.first], place[game.second], openings[game.seed]
        scored[[first, second], [second, first], k] += game.result, 1 - game.result
        played[[first, second], [second, first], k] += 1
    return scored, played


def _score_interval(scored: Array, played: Array) -> Interval:
    """Games from one opening are not independent, so each opening counts once."""
    low, high = bounded_interval(scored[played > 0] / played[played > 0])
    score = float(scored.sum() / played.sum())  # Failed games can leave the openings uneven.
    return min(low, score), max(high, score)


def _parse_match(row: dict[str, str]) -> Match:
    if (result := float(row["result"])) not in (0, 0.5, 1):
        raise ValueError(f"result {result}")
    return Match(
        row["first"].removeprefix("'"),
        row["second"].removeprefix("'"),
        int(row["seed"]),
        result,
        row["ending"],
        [int(action) for action in row["actions"].split()],
        (float(row["first_seconds"]), float(row["second_seconds"])),
    )
