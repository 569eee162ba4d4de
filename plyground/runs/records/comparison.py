"""A comparison's results: the summaries, and the files games.csv and results.json."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from plyground.core.stretches import Stretches
from plyground.runs.records.failures import Failure
from plyground.runs.records.passes import PassRate, pass_rates_of
from plyground.runs.records.repeats import find_repeats, seen_before
from plyground.runs.records.statistics import (
    Interval,
    Scale,
    around,
    range_of,
    rate_interval,
    widened,
)
from plyground.runs.records.stored import (
    GAMES_FILE,
    Record,
    find_policy,
    read_csv,
    read_results,
    write_csv,
)
from plyground.runs.records.timing import Timing, speeds
from plyground.util.files import PathLike

_COLUMNS = ("policy", "seed", "score", "moves", "seconds")
#: Columns that games.csv has only if some game needs them.
_RARE_COLUMNS = ("illegal_moves", "forfeited", "side_by_side", "repeat")


@dataclass(slots=True)
class GameRecord:
    """A row of games.csv, and a line of the journal."""

    policy: str
    seed: int
    score: int | float
    moves: int
    seconds: float
    #: Cut short by a limit on moves or by a run of illegal ones.
    truncated: bool = False
    #: The game's own columns, such as `max_tile`.
    statistics: dict[str, int | float] = field(default_factory=dict)
    #: How many of its moves were illegal, and whether that lost it a game against others.
    illegal_moves: int = 0
    forfeited: bool = False
    #: Whether `seconds` is its share of the time of batches.
    side_by_side: bool = False
    #: The stretch in which it ended, if the game has those. games.csv leaves it out.
    stretch: int | None = field(default=None, compare=False)
    #: Whether it is a deterministic game that an earlier seed played. Intervals leave it out.
    repeat: bool = False
    #: The policy's seat, and a digest of how the game went. games.csv leaves them out.
    seat: int = field(default=0, compare=False)
    digest: int | None = field(default=None, compare=False)
    #: Side by side: the time that its moves would take alone, by a sample of them.
    seconds_alone: float | None = field(default=None, compare=False)
    #: In a game of stretches: whether it was lost, and neither won nor cut. games.csv omits it.
    died: bool | None = field(default=None, compare=False)

    @property
    def task(self) -> tuple[str, int]:
        return self.policy, self.seed


@dataclass
class PolicySummary:
    """One policy's row of a `Comparison`. An interval is a pair, low and high."""

    #: The policy's label, which is its spec unless it was given another.
    spec: str
    games: int
    #: None if the policy raised in any game, since the others are no fair sample. So is `median`.
    mean: float | None
    #: The mean's 95% interval. None also for one distinct game, or a group of under ten runs.
    ci95: Interval | None
    median: float | None
    #: The time that a move takes alone.
    ms_per_move: float | None
    #: Games that a limit stopped.
    truncated: int
    #: The share of games that reached each tile, in 2048.
    tile_rates: dict[str, float] = field(default_factory=dict)
    compiled: bool = False
    #: The spec that makes this policy again, or None if it was a Python object.
    source: str | None = None
    #: For a group, its number of training seeds. `ci95` is then the interval across them.
    runs: int = 1
    tile_ci95: dict[str, Interval] = field(default_factory=dict)
    illegal_moves: int = 0
    #: Games against others that an illegal move lost.
    forfeits: int = 0
    #: Games in which the policy raised. With any, it has no rates and is in no pair.
    failed: int = 0
    #: Whether it played many games at once, so that `ms_per_move` is from a sample of moves.
    side_by_side: bool = False
    #: How often it got through each kind of stretch, if any policy left the first.
    passes: list[PassRate] = field(default_factory=list)
    #: Games that repeated a deterministic game, which intervals count once.
    repeats: int = 0
    #: For a group, the mean of each of its runs.
    run_means: list[float] = field(default_factory=list)
    #: Its throughput, if it played side by side.
    moves_per_second: float | None = None

    @property
    def run_range(self) -> Interval | None:
        """For a group, the lowest and the highest of its runs' means."""
        return range_of(self.run_means) if self.run_means else None

    def withhold(self) -> None:
        """Give no figure that the games in which it did not raise would bias."""
        self.mean = self.median = self.ci95 = None
        self.tile_rates, self.tile_ci95, self.passes = {}, {}, []


@dataclass
class Pair:
    """The mean of a's score less b's, seed by seed."""

    a: str
    b: str
    difference: float
    ci95: Interval | None
    #: If either is a group: the least and the most by which a run of a is ahead of a run of b.
    run_range: Interval | None = None

    def leader_first(self) -> "Pair":
        return self if self.difference >= 0 else self.reversed()

    def reversed(self) -> "Pair":
        bounds, runs = (own and (-own[1], -own[0]) for own in (self.ci95, self.run_range))
        return Pair(self.b, self.a, -self.difference, bounds, runs)


@dataclass
class ComparisonRecord(Record):
    KIND = "compare"

    env: str
    env_kwargs: dict[str, Any]
    seed: int
    versions: dict[str, str]
    policies: list[PolicySummary]
    pairs: list[Pair]
    max_moves: int | None = None
    seconds_per_move: float | None = None
    failures: list[Failure] = field(default_factory=list)
    games: list[GameRecord] = field(default_factory=list, repr=False)
    #: The labels of the training seeds that `grouped` shows as one entry, by its name.
    groups: dict[str, list[str]] = field(default_factory=dict)
    #: What a reader must know to trust the numbers.
    notes: list[str] = field(default_factory=list)
    #: Whether one opponent gains what the policy loses, though it may have lost no game.
    two_player: bool = False
    players: int = 1

    def __post_init__(self) -> None:
        """Work out the intervals and the count of failures from the games."""
        self.players = 2 if self.two_player else self.players
        games = games_by_policy(self.games)
        for policy in self.policies:
            policy.failed = sum(failure.policy == policy.spec for failure in self.failures)
            if policy.failed:
                policy.withhold()
        for policy in self.policies:
            if policy.mean is not None and len(own := games[policy.spec]) == policy.games > 0:
                self._add_intervals(policy, policy.mean, [game for game in own if not game.repeat])
        failed = {policy.spec for policy in self.policies if policy.failed}
        self.pairs = [pair for pair in self.pairs if not {pair.a, pair.b} & failed]
        whole = {policy.spec for policy in self.policies if len(games[policy.spec]) == policy.games}
        for pair in self.pairs:
            a, b = games[pair.a], games[pair.b]
            if {pair.a, pair.b} <= whole:
                pair.ci95 = self.difference_interval(a, b)

    def difference_interval(
        self, a: Sequence[GameRecord], b: Sequence[GameRecord]
    ) -> Interval | None:
        """For the luck of these games, in the mean of a's scores less b's."""
        scale, difference = self.scale([*a, *b]), float(np.mean(seed_differences(a, b)))
        a, b = without_repeated_seeds(a, b)
        bounds = around(difference, scale.difference(seed_differences(a, b)))
        # One game from each seat says little, however many the other policy has. With one player,
        # a deterministic game's score is exact.
        for games, is_b in ((a, False), (b, True)):
            (distinct,) = without_repeated_seeds(games)
            if self.players > 1 and len(distinct) < len(games):
                scores = list(seed_scores(distinct).values())
                mean, own = float(np.mean(scores)), scale.mean(scores)
                margins = own and (mean - own[0], own[1] - mean)
                bounds = widened(bounds, difference, margins and margins[::-1] if is_b else margins)
        return scale.clip_difference(bounds)

    def _add_intervals(self, policy: PolicySummary, mean: float, games: list[GameRecord]) -> None:
        policy.repeats = policy.games - len(games)
        policy.ci95 = around(mean, self.scale(games).mean([game.score for game in games]))
        policy.tile_ci95 = {
            tile: rate_interval(rate * len(games), len(games))
            for tile, rate in policy.tile_rates.items()
        }

    def scale(self, games: Sequence[GameRecord]) -> Scale:
        """The kind of score that these of its games have."""
        cut = any(game.truncated for game in games)
        # A score that is also the game's statistic, as lines are in Tetris, counts something.
        counts = all(game.score in game.statistics.values() for game in games)
        counts = counts or any((one.mean or 0) > 1 for one in self.policies)
        return Scale.of([game.score for game in games], self.two_player, cut, counts)

    def __getitem__(self, policy: str | int) -> PolicySummary:
        return find_policy(self.policies, policy)

    def scores(self, policy: str | int) -> list[float]:
        """One policy's scores, in the order of the seeds."""
        label = self[policy].spec
        return [game.score for game in self.games if game.policy == label]

    def write(self, folder: Path) -> None:
        own = list(dict.fromkeys(name for game in self.games for name in game.statistics))
        rare = [name for name in _RARE_COLUMNS if any(getattr(g, name) for g in self.games)]
        timed = ["seconds_alone"] * any(game.seconds_alone for game in self.games)
        rows = (
            [
                *(game.policy, game.seed, game.score, game.moves, f"{game.seconds:.6g}"),
                *(game.statistics.get(name, "") for name in own),
                int(game.truncated),
                *(int(getattr(game, name)) for name in rare),
                *([f"{game.seconds_alone:.6g}" if game.seconds_alone else ""] if timed else []),
            ]
            for game in self.games
        )
        header = [*_COLUMNS, *own, "truncated", *rare, *timed]
        write_csv(folder / GAMES_FILE, header, rows, labels=(0,))
        super().write(folder)

    @classmethod
    def _read(cls, folder: PathLike) -> Self:
        stored = super()._read(folder)
        games = read_csv(Path(folder) / GAMES_FILE, _COLUMNS, _parse_game)
        if read_results(folder)["format"] == 1:  # It does not mark them.
            mark_repeats(games, stored.two_player, stored.env_kwargs)
        return replace(stored, games=games)

    @classmethod
    def _upgraded(cls, stored: dict[str, Any]) -> dict[str, Any]:
        has_opponent = isinstance(given := stored.get("env_kwargs"), dict) and "opponent" in given
        return {"two_player": stored.get("env") == "Isolation-v0" or has_opponent} | stored


def mark_repeats(
    games: Iterable[GameRecord], two_player: bool, env_kwargs: Mapping[str, Any]
) -> None:
    """Set `repeat` in each game."""
    for own in games_by_policy(games).values():
        if all(game.digest is not None for game in own):
            repeats = find_repeats((game.seat, (game.digest, game.score)) for game in own)
        else:
            repeats = _repeats_by_result(own, two_player, env_kwargs.get("opponent", "random"))
        for game, repeat in zip(own, repeats, strict=True):
            game.repeat = repeat


def _repeats_by_result(games: Sequence[GameRecord], two_player: bool, opponent: Any) -> list[bool]:
    """For games stored in format 1, which kept neither their seats nor their moves."""
    results = [(game.score, game.moves, *game.statistics.values()) for game in games]
    # A limit makes different games end alike.
    may_differ = opponent == "random" if two_player else any(game.truncated for game in games)
    if may_differ or len(set(results)) > 1 + two_player:
        return [False] * len(games)
    return seen_before(results)


def without_repeated_seeds(*entries: Sequence[GameRecord]) -> list[list[GameRecord]]:
    """Each entry's games, less the seeds on which all of them only repeated an earlier game."""
    seeds = {game.seed for games in entries for game in games if not game.repeat}
    return [[game for game in games if game.seed in seeds] for games in entries]


def summarize(label: str, games: Sequence[GameRecord], **extra: Any) -> PolicySummary:
    """A policy's summary, but for the intervals, which its record adds."""
    if not games:
        return PolicySummary(label, 0, None, None, None, None, 0, **extra)
    scores = [game.score for game in games]
    tiles = np.array([game.statistics.get("max_tile", 0) for game in games])
    top = max(int(tiles.max()), 2048) if tiles.any() else 0
    return PolicySummary(
        spec=label,
        games=len(games),
        mean=float(np.mean(scores)),
        ci95=None,
        median=float(np.median(scores)),
        truncated=sum(game.truncated for game in games),
        tile_rates={str(2**e): float(np.mean(tiles >= 2**e)) for e in range(2, top.bit_length())},
        illegal_moves=sum(game.illegal_moves for game in games),
        forfeits=sum(game.forfeited for game in games),
        **speeds(Timing(g.moves, g.seconds, g.side_by_side, g.seconds_alone) for g in games),
        **extra,
    )


def passes_in(games: Sequence[GameRecord], stretches: Stretches | None) -> list[PassRate]:
    """Nothing if a game does not say where it ended, as in a journal of an earlier release."""
    if not stretches or any(game.died is None for game in games):
        return []
    games = [game for game in games if not game.repeat]
    passed = (stretches.kind(number) for game in games for number in range(game.stretch or 0))
    died = ((stretches.kind(game.stretch or 0), False) for game in games if game.died)
    return pass_rates_of(itertools.chain(((kind, True) for kind in passed), died), stretches.unit)


def paired_differences(games: Mapping[str, Sequence[GameRecord]]) -> list[Pair]:
    """Each pair that finished a seed in common. Their record adds the intervals."""
    return [
        Pair(a, b, float(np.mean(shared)), None)
        for a, b in itertools.combinations(games, 2)
        if (shared := seed_differences(games[a], games[b]))
    ]


def seed_differences(a: Iterable[GameRecord], b: Iterable[GameRecord]) -> list[float]:
    ours, theirs = seed_scores(a), seed_scores(b)
    return [score - theirs[seed] for seed, score in ours.items() if seed in theirs]


def seed_scores(games: Iterable[GameRecord]) -> dict[int, float]:
    """The score on each seed. For the runs of a group, it is their mean."""
    scores = defaultdict[int, list[float]](list)
    for game in games:
        scores[game.seed].append(game.score)
    return {seed: sum(own) / len(own) for seed, own in scores.items()}


def games_by_policy(games: Iterable[GameRecord]) -> defaultdict[str, list[GameRecord]]:
    found = defaultdict[str, list[GameRecord]](list)
    for game in games:
        found[game.policy].append(game)
    return found


def _parse_game(row: dict[str, str]) -> GameRecord:
    label = row.pop("policy").removeprefix("'")
    seed, moves = int(row.pop("seed")), int(row.pop("moves"))
    numbers = {name: _number(text) for name, text in row.items() if text != ""}
    score, seconds = numbers.pop("score"), numbers.pop("seconds")
    flags = "truncated", "forfeited", "side_by_side"
    cut, forfeited, shared = (bool(numbers.pop(name, 0)) for name in flags)
    illegal, repeat = int(numbers.pop("illegal_moves", 0)), bool(numbers.pop("repeat", 0))
    row_start = label, seed, score, moves, seconds, cut
    later: dict[str, Any] = {"repeat": repeat, "seconds_alone": numbers.pop("seconds_alone", None)}
    return GameRecord(*row_start, numbers, illegal, forfeited, shared, **later)


def _number(text: str) -> float:
    number = float(text)
    if not np.isfinite(number):
        raise ValueError(text)
    return int(number) if number.is_integer() else number
