"""A tournament's results: the standings, and the files games.csv and results.json."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from plyground.core.game import Array
from plyground.runs.records.failures import Failure
from plyground.runs.records.matches import ILLEGAL, MAX_MOVES, TIMEOUT, Match, RefereedMatch
from plyground.runs.records.openings import Openings
from plyground.runs.records.ratings import fit_ratings, rating_intervals
from plyground.runs.records.statistics import Interval
from plyground.runs.records.stored import GAMES_FILE, Record, find_policy, read_csv, write_csv
from plyground.runs.records.timing import Timing, speeds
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
    #: The share of the points, a draw being half. None if the policy raised in any game.
    score: float | None
    ci95: Interval | None
    #: In Elo points, with a mean of 0.
    rating: float | None = None
    rating_ci95: Interval | None = None
    timeouts: int = 0
    illegal_moves: int = 0
    #: The time that a move takes alone, and the longest, if every move was timed so.
    ms_per_move: float | None = None
    slowest_ms: float | None = None
    compiled: bool = False
    #: The spec that makes this policy again, or None if it was a Python object.
    source: str | None = None
    #: Games in which the policy raised. With any, its games count in no one's record or rating.
    failed: int = 0
    #: Games that reached `max_moves`, which are among the draws.
    truncated: int = 0
    #: Whether it played many games at once, so that `ms_per_move` is from a sample of moves.
    side_by_side: bool = False
    #: Games that repeated a deterministic game, which intervals and ratings count once.
    repeats: int = 0
    #: Its throughput, if it played side by side.
    moves_per_second: float | None = None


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
    repeats: int = 0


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
    #: Whether the rules have chance, so that games which look alike are still samples of their own.
    has_chance: bool = False

    def __post_init__(self) -> None:
        """Work out the scores, ratings and intervals from the games of those that never raised."""
        for one in self.policies:
            one.failed = sum(self._blames(failure, one.spec) for failure in self.failures)
            if one.failed:
                one.score = one.ci95 = one.rating = one.rating_ci95 = None
        failed = {one.spec for one in self.policies if one.failed}
        self.pairs = [pair for pair in self.pairs if not {pair.a, pair.b} & failed]
        games = [game for game in self.games if not {game.first, game.second} & failed]
        if not self.games or len(games) != sum(pair.games for pair in self.pairs):
            return
        results = defaultdict[str, list[float]](list)
        for game in games:
            results[game.first].append(game.result)
            results[game.second].append(1 - game.result)
        cut = Counter(x for g in games if g.ending == MAX_MOVES for x in (g.first, g.second))
        for one in (one for one in self.policies if not one.failed):
            vars(one).update(_record(results[one.spec]), truncated=cut[one.spec])
            one.ci95 = one.rating = one.rating_ci95 = None
        if games:
            self._rate(games)

    def _blames(self, failure: Failure, label: str) -> bool:
        """A crash that does not show whose turn it was names both players."""
        if failure.policy == label or label not in failure.policy:
            return failure.policy == label
        others = [one.spec for one in self.policies]
        return any(failure.policy in (f"{label} or {b}", f"{b} or {label}") for b in others)

    def _rate(self, games: Sequence[Match]) -> None:
        place = self._places()
        openings = Openings(games, place, self.opening_moves, self.has_chance)
        for pair in self.pairs:
            pair.ci95 = openings.pairing_interval(place[pair.a], place[pair.b])
            pair.repeats = int(openings.repeats[place[pair.a], place[pair.b]])
        points = self.points()
        ratings = fit_ratings(points).tolist()
        intervals = rating_intervals(points, openings.trials(), openings.luck())
        for label, n in place.items():
            one = self[label]
            one.ci95, one.repeats = openings.score_interval(n), int(openings.repeats[n].sum())
            one.rating, one.rating_ci95 = ratings[n], intervals[n]

    def _places(self) -> dict[str, int]:
        met = {label for pair in self.pairs for label in (pair.a, pair.b)}
        return {one.spec: n for n, one in enumerate(o for o in self.policies if o.spec in met)}

    def points(self) -> Array:
        """What each rated policy scored against each other, with repeated games counted once."""
        place = self._places()
        points = np.zeros((len(place), len(place)))
        for pair in self.pairs:
            a, b, games = place[pair.a], place[pair.b], pair.games - pair.repeats
            points[a, b], points[b, a] = games * pair.score, games * (1 - pair.score)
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

    Their record adds the ratings and intervals.
    """
    against = defaultdict[tuple[str, str], list[float]](list)
    timings, slowest = defaultdict[str, list[Timing]](list), defaultdict[str, float](float)
    forfeits = []
    for game in played:
        match = game.match
        labels = match.first, match.second
        for seat, result in enumerate((match.result, 1 - match.result)):
            own, other = labels[seat], labels[1 - seat]
            against[own, other].append(result)
            alone = game.seconds_alone[seat] if game.seconds_alone else None
            times = match.seconds[seat], game.side_by_side[seat], alone
            timings[own].append(Timing(game.moves[seat], *times))
            slowest[own] = max(slowest[own], game.slowest[seat])
            if result == 0 and match.ending in (TIMEOUT, ILLEGAL):
                where = match.seed, seat, len(match.actions)
                forfeits.append(Forfeit(own, other, *where, match.ending, game.detail))

    standings = []
    for label, own_fields in details.items():
        results = [result for other in details for result in against[label, other]]
        standing = Standing(
            label, ci95=None, **_record(results), **own_fields, **speeds(timings[label])
        )
        reasons = [forfeit.reason for forfeit in forfeits if forfeit.policy == label]
        standing.timeouts, standing.illegal_moves = reasons.count(TIMEOUT), reasons.count(ILLEGAL)
        if results and not standing.side_by_side:
            standing.slowest_ms = 1e3 * slowest[label]
        standings.append(standing)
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
