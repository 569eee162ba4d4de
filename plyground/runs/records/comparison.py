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
from plyground.runs.records.statistics import Interval, Scale, rate_interval
from plyground.runs.records.stored import GAMES_FILE, Record, find_policy, read_csv, write_csv
from plyground.util.files import PathLike

_COLUMNS = ("policy", "seed", "score", "moves", "seconds")
#: Columns that games.csv has only if some game needs them.
_RARE_COLUMNS = ("illegal_moves", "forfeited", "side_by_side")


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
    #: How many of its moves were illegal, and whether that lost it a two-player game.
    illegal_moves: int = 0
    forfeited: bool = False
    #: Whether `seconds` is its share of the time of batches.
    side_by_side: bool = False
    #: The stretch in which it ended, if the game has those. games.csv leaves it out.
    stretch: int | None = field(default=None, compare=False)

    @property
    def task(self) -> tuple[str, int]:
        return self.policy, self.seed


@dataclass
class PolicySummary:
    """One policy's row of a `Comparison`. An interval is a pair, low and high."""

    #: The policy's label, which is its spec unless it was given another.
    spec: str
    games: int
    #: None if no game finished, as are the next three.
    mean: float | None
    #: The mean's 95% interval. None also if only one game finished.
    ci95: Interval | None
    median: float | None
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
    #: Two-player games that an illegal move lost.
    forfeits: int = 0
    #: Games in which the policy raised. They count in nothing else.
    failed: int = 0
    #: Whether `ms_per_move` is a share of the time of batches, and not that of a move alone.
    side_by_side: bool = False
    #: How often it got through each kind of stretch, if any policy left the first.
    passes: list[PassRate] = field(default_factory=list)


@dataclass
class Pair:
    """The mean of a's score less b's, over the seeds that both finished."""

    a: str
    b: str
    difference: float
    ci95: Interval | None

    def leader_first(self) -> "Pair":
        if self.difference >= 0:
            return self
        bounds = (-self.ci95[1], -self.ci95[0]) if self.ci95 else None
        return Pair(self.b, self.a, -self.difference, bounds)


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
    #: Whether a game can be lost to an opponent, though none may have been.
    two_player: bool = False

    def __post_init__(self) -> None:
        """Work out the intervals and the count of failures from the games."""
        games = games_by_policy(self.games)
        for policy in self.policies:
            policy.failed = sum(failure.policy == policy.spec for failure in self.failures)
            if (own := games[policy.spec]) and len(own) == policy.games:
                policy.ci95 = self.scale(own).mean([game.score for game in own])
                policy.tile_ci95 = {
                    tile: rate_interval(round(rate * len(own)), len(own))
                    for tile, rate in policy.tile_rates.items()
                }
        whole = {policy.spec for policy in self.policies if len(games[policy.spec]) == policy.games}
        for pair in self.pairs:
            a, b = games[pair.a], games[pair.b]
            if {pair.a, pair.b} <= whole:
                pair.ci95 = self.scale(a + b).difference(seed_differences(a, b))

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
        rows = (
            [
                *(game.policy, game.seed, game.score, game.moves, f"{game.seconds:.6g}"),
                *(game.statistics.get(name, "") for name in own),
                int(game.truncated),
                *(int(getattr(game, name)) for name in rare),
            ]
            for game in self.games
        )
        write_csv(folder / GAMES_FILE, [*_COLUMNS, *own, "truncated", *rare], rows, labels=(0,))
        super().write(folder)

    @classmethod
    def _read(cls, folder: PathLike) -> Self:
        stored = super()._read(folder)
        return replace(stored, games=read_csv(Path(folder) / GAMES_FILE, _COLUMNS, _parse_game))

    @classmethod
    def _upgraded(cls, stored: dict[str, Any]) -> dict[str, Any]:
        has_opponent = isinstance(given := stored.get("env_kwargs"), dict) and "opponent" in given
        return {"two_player": stored.get("env") == "Isolation-v0" or has_opponent} | stored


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
        ms_per_move=1e3 * sum(g.seconds for g in games) / max(1, sum(g.moves for g in games)),
        truncated=sum(game.truncated for game in games),
        tile_rates={str(2**e): float(np.mean(tiles >= 2**e)) for e in range(2, top.bit_length())},
        illegal_moves=sum(game.illegal_moves for game in games),
        forfeits=sum(game.forfeited for game in games),
        side_by_side=any(game.side_by_side for game in games),
        **extra,
    )


def passes_in(games: Sequence[GameRecord], stretches: Stretches | None) -> list[PassRate]:
    """Nothing if a game does not say where it ended, as in a journal of an earlier release."""
    if not stretches or any(game.stretch is None for game in games):
        return []
    passed = (stretches.kind(number) for game in games for number in range(game.stretch or 0))
    # Stalling on illegal moves is a way to die, and meeting a limit is not.
    dead = [game for game in games if game.illegal_moves or not game.truncated]
    died = ((stretches.kind(game.stretch or 0), False) for game in dead)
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
    illegal = int(numbers.pop("illegal_moves", 0))
    return GameRecord(label, seed, score, moves, seconds, cut, numbers, illegal, forfeited, shared)


def _number(text: str) -> float:
    number = float(text)
    if not np.isfinite(number):
        raise ValueError(text)
    return int(number) if number.is_integer() else number
