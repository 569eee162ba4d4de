"""A tournament's results: the standings, and the files games.csv and results.json."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from plyground.core.game import Array
from plyground.runs.records.deals import Deals
from plyground.runs.records.failures import Failure
from plyground.runs.records.match_rows import read_matches, write_matches
from plyground.runs.records.matches import ILLEGAL, MAX_MOVES, TIMEOUT, Match, RefereedMatch
from plyground.runs.records.openings import Openings
from plyground.runs.records.ratings import fit_ratings, rating_intervals
from plyground.runs.records.statistics import Interval
from plyground.runs.records.stored import GAMES_FILE, Record, find_policy
from plyground.runs.records.timing import Timing, speeds
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike


@dataclass
class Standing:
    """One policy's row of a `Tournament`. An interval is a pair, low and high."""

    #: The policy's label, which is its spec unless it was given another.
    spec: str
    games: int
    #: Counted for each seat that it had. A win that it shared is a draw.
    wins: int
    draws: int
    losses: int
    #: Its share of wins, a tie sharing one. None if the policy raised in any game.
    score: float | None
    ci95: Interval | None
    #: In Elo points, with a mean of 0. None for a game that Elo does not fit.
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
    #: The game's own points, for each seat that it had.
    mean_points: float | None = None
    points_ci95: Interval | None = None


@dataclass
class Pairing:
    """How a did against b, from both seats of a two-player, zero-sum game."""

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
class Meeting:
    """How a scored in the games in which b also had a seat."""

    a: str
    b: str
    games: int
    mean_points: float
    points_ci95: Interval | None
    #: Its points less b's.
    lead: float
    lead_ci95: Interval | None


@dataclass
class Forfeit:
    """A game that `policy` lost by a "timeout" or an "illegal" move, after `move` moves."""

    policy: str
    #: With more than two seats, the labels of all the others.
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
    players: int = 2
    #: As the game has them.
    points_per_player: bool = False
    hidden_information: bool = False
    meetings: list[Meeting] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Work out the scores, ratings and intervals from the games of those that never raised."""
        for one in self.policies:
            one.failed = sum(self._blames(failure, one.spec) for failure in self.failures)
            if one.failed:
                one.score = one.ci95 = one.rating = one.rating_ci95 = None
                one.mean_points = one.points_ci95 = None
        failed = {one.spec for one in self.policies if one.failed}
        self.pairs = [pair for pair in self.pairs if not {pair.a, pair.b} & failed]
        games = [game for game in self.games if failed.isdisjoint(game.policies)]
        if not self.games or (self.is_duel and len(games) != sum(p.games for p in self.pairs)):
            return
        results = _results_by_policy(games)
        played = Counter(label for game in games for label in set(game.policies))
        cut = Counter(x for game in games if game.ending == MAX_MOVES for x in set(game.policies))
        for one in (one for one in self.policies if not one.failed):
            vars(one).update(_record(results[one.spec]), games=played[one.spec])
            one.ci95 = one.rating = one.rating_ci95 = one.mean_points = one.points_ci95 = None
            one.truncated = cut[one.spec]
        self.meetings = []
        if games:
            self._average(games, [one for one in self.policies if played[one.spec]])
        if games and self.is_duel:
            self._rate(games)

    @property
    def is_duel(self) -> bool:
        """Whether its game is for two, of whom one loses what the other gains."""
        return self.players == 2 and not self.points_per_player

    @cached_property
    def has_margins(self) -> bool:
        """Whether the points say more than who won."""
        varied = any(abs(own) not in (0, 1) for game in self.games for own in game.points)
        return not self.is_duel or (varied and all(game.points for game in self.games))

    @property
    def is_rated(self) -> bool:
        """Elo counts wins. Where players bet, the one who wins most often may lose the most."""
        return self.is_duel and not (self.hidden_information and self.has_margins)

    def _blames(self, failure: Failure, label: str) -> bool:
        """A crash that does not show whose turn it was names all the players."""
        if any(failure.policy == one.spec for one in self.policies):
            return failure.policy == label
        return f" or {label} or " in f" or {failure.policy} or "

    def _average(self, games: Sequence[Match], standings: Sequence[Standing]) -> None:
        deals = Deals(games, self.opening_moves, self.has_chance)
        for one in standings if not self.is_duel else ():
            (one.score, one.ci95), one.repeats = deals.win_share(one.spec), deals.repeats(one.spec)
        for one in standings if all(game.points for game in games) else ():
            one.mean_points, one.points_ci95 = deals.points(a := one.spec)
            shared = deals.companions(a) if self.has_margins else {}
            for b in (other.spec for other in standings if other.spec in shared):
                figures = *deals.points(a, shared[b]), *deals.lead(a, b, shared[b])
                self.meetings.append(Meeting(a, b, len(shared[b]), *figures))

    def _rate(self, games: Sequence[Match]) -> None:
        place = self._places()
        openings = Openings(games, place, self.opening_moves, self.has_chance)
        for pair in self.pairs:
            pair.ci95 = openings.pairing_interval(place[pair.a], place[pair.b])
            pair.repeats = int(openings.repeats[place[pair.a], place[pair.b]])
        for label, n in place.items():
            one = self[label]
            one.ci95, one.repeats = openings.score_interval(n), int(openings.repeats[n].sum())
        if self.is_rated:
            ratings = fit_ratings(points := self.points()).tolist()
            intervals = rating_intervals(points, openings.trials(), openings.luck())
            for label, n in place.items():
                self[label].rating, self[label].rating_ci95 = ratings[n], intervals[n]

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
        write_matches(folder / GAMES_FILE, self.games, self.players)
        super().write(folder)

    @classmethod
    def _read(cls, folder: PathLike) -> Self:
        stored, path = super()._read(folder), Path(folder) / GAMES_FILE
        games = read_matches(path, stored.players)
        seated = {label for game in games for label in game.policies}
        if strangers := seated - {one.spec for one in stored.policies}:
            raise PlygroundError(f"{path} and results.json disagree about {min(strangers)!r}.")
        return replace(stored, games=games)


def tally(
    details: Mapping[str, Mapping[str, Any]], played: Sequence[RefereedMatch], is_duel: bool = True
) -> tuple[list[Standing], list[Pairing], list[Forfeit]]:
    """Sum up the games. `details` has each label's own fields of `Standing`.

    Their record adds the points, ratings and intervals.
    """
    against = defaultdict[tuple[str, ...], list[float]](list)
    timings, slowest = defaultdict[str, list[Timing]](list), defaultdict[str, float](float)
    forfeits = []
    for game in played:
        match, labels = game.match, game.match.policies
        for seat, own in enumerate(labels):
            if is_duel:
                against[own, labels[1 - seat]].append(match.results[seat])
            alone = game.seconds_alone[seat] if game.seconds_alone else None
            times = match.seconds[seat], game.side_by_side[seat], alone
            timings[own].append(Timing(game.moves[seat], *times))
            slowest[own] = max(slowest[own], game.slowest[seat])
        for foul in game.fouls:
            others = "; ".join(dict.fromkeys(labels[: foul.seat] + labels[foul.seat + 1 :]))
            forfeits.append(Forfeit(labels[foul.seat], others, match.seed, *foul))

    standings, results = [], _results_by_policy([game.match for game in played])
    for label, own_fields in details.items():
        standing = Standing(
            label, ci95=None, **_record(results[label]), **own_fields, **speeds(timings[label])
        )
        reasons = [forfeit.reason for forfeit in forfeits if forfeit.policy == label]
        standing.timeouts, standing.illegal_moves = reasons.count(TIMEOUT), reasons.count(ILLEGAL)
        if results[label] and not standing.side_by_side:
            standing.slowest_ms = 1e3 * slowest[label]
        standings.append(standing)
    met = (pair for pair in itertools.combinations(details, 2) if against[pair])
    return standings, [Pairing(*pair, **_record(against[pair])) for pair in met], forfeits


def _results_by_policy(games: Sequence[Match]) -> defaultdict[str, list[float]]:
    results = defaultdict[str, list[float]](list)
    for game in games:
        for label, result in zip(game.policies, game.results, strict=True):
            results[label].append(result)
    return results


def _record(results: list[float]) -> dict[str, Any]:
    games, wins, losses = len(results), results.count(1), results.count(0)
    return {
        "games": games,
        "wins": wins,
        "draws": games - wins - losses,
        "losses": losses,
        "score": sum(results) / games if games else None,
    }
