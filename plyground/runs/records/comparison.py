"""A comparison's results: the summaries, and the files games.csv and results.json."""

import csv
import importlib.metadata
import io
import itertools
import json
import platform
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from plyground.evaluate.playing import Failure, GameRecord
from plyground.runs.records.statistics import Interval, Scale, rate_interval
from plyground.util.errors import PlygroundError, brief, unknown
from plyground.util.files import PathLike, read_text, write_text

FORMAT = 1
RESULTS_FILE, GAMES_FILE = "results.json", "games.csv"
MAX_RESULTS_BYTES = 1 << 30
_COLUMNS = ("policy", "seed", "score", "moves", "seconds")
#: Columns that games.csv has only if some game needs them.
_FAULT_COLUMNS = ("illegal_moves", "forfeited")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


@dataclass
class PolicySummary:
    #: The policy's label, which is its spec unless it was given another.
    spec: str
    games: int
    #: These are None if no game finished, and the interval also if only one did.
    mean: float | None
    ci95: Interval | None
    median: float | None
    ms_per_move: float | None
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
class Comparison:
    """What `compare` returns. Print it for the table; index it by label or position."""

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
        counts = self.env == "Tetris-v0" or any((one.mean or 0) > 1 for one in self.policies)
        return Scale.of([game.score for game in games], self.two_player, cut, counts)

    def __getitem__(self, policy: str | int) -> PolicySummary:
        if isinstance(policy, int):
            return self.policies[policy]
        by_label = {summary.spec: summary for summary in self.policies}
        if policy not in by_label:
            raise unknown("policy", policy, by_label)
        return by_label[policy]

    def __str__(self) -> str:
        from plyground.report.tables import comparison_text

        return comparison_text(self.grouped())

    def grouped(self) -> "Comparison":
        """The same results with each group as one entry, as tables and figures show them."""
        from plyground.runs.records.groups import collapse

        return collapse(self) if self.groups else self

    def scores(self, policy: str | int) -> list[float]:
        """One policy's scores, in the order of the seeds."""
        label = self[policy].spec
        return [game.score for game in self.games if game.policy == label]

    def to_dict(self) -> dict[str, Any]:
        """What results.json holds."""
        fields = {name: value for name, value in vars(self).items() if name != "games"}
        for name in ("policies", "pairs", "failures"):
            fields[name] = [asdict(item) for item in fields[name]]
        if self.groups:
            grouped = self.grouped().to_dict()
            fields["grouped"] = {name: grouped[name] for name in ("policies", "pairs")}
        plain: dict[str, Any] = json.loads(json.dumps({"format": FORMAT, **fields}, default=repr))
        return plain

    def write(self, folder: Path) -> None:
        own = list(dict.fromkeys(name for game in self.games for name in game.statistics))
        faults = [name for name in _FAULT_COLUMNS if any(getattr(g, name) for g in self.games)]
        rows = (
            [
                *(game.policy, game.seed, game.score, game.moves, f"{game.seconds:.6g}"),
                *(game.statistics.get(name, "") for name in own),
                int(game.truncated),
                *(int(getattr(game, name)) for name in faults),
            ]
            for game in self.games
        )
        write_csv(folder / GAMES_FILE, [*_COLUMNS, *own, "truncated", *faults], rows, labels=(0,))
        write_text(folder / RESULTS_FILE, json.dumps(self.to_dict(), indent=2) + "\n")


def summarize(label: str, games: Sequence[GameRecord], **extra: Any) -> PolicySummary:
    """A policy's summary, but for the intervals, which its `Comparison` adds."""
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
        **extra,
    )


def paired_differences(games: Mapping[str, Sequence[GameRecord]]) -> list[Pair]:
    """Each pair that finished a seed in common. Their `Comparison` adds the intervals."""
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


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("plyground", "gymnasium", "numba", "numpy"):
        try:
            found[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            found[name] = "unknown"
    return found


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], labels: Sequence[int] = ()
) -> None:
    """In the `labels` columns, an apostrophe stops a spreadsheet reading text as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{cell}" if column in labels and str(cell).startswith(_FORMULA_STARTS) else cell
            for column, cell in enumerate(row)
        )
    write_text(path, text.getvalue())


def read_json(path: Path, newest: int = FORMAT) -> dict[str, Any]:
    """A results file's keys, after checking its format version."""
    text = read_text(path, MAX_RESULTS_BYTES)
    try:
        stored = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise PlygroundError(f"{path} is not a results file: {error}.") from None
    if stored.get("format") not in range(1, newest + 1):
        raise PlygroundError(
            f"{path} has format {brief(stored.get('format'))}, and this plyground reads up to "
            f"format {newest}. If the file is newer, upgrade plyground."
        )
    return stored


def load_results(folder: PathLike) -> Comparison:
    """The comparison that `compare` wrote to this folder."""
    path = Path(folder) / RESULTS_FILE
    stored = read_json(path)
    try:
        comparison = pydantic.TypeAdapter(Comparison).validate_python(stored)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise PlygroundError(f"{path} is not a comparison: {place}: {problem['msg']}.") from None
    if "two_player" not in stored:  # Version 0.1.0 wrote it.
        comparison.two_player = (
            comparison.env == "Isolation-v0" or "opponent" in comparison.env_kwargs
        )
    return replace(comparison, games=_read_games(Path(folder) / GAMES_FILE))


def _read_games(path: Path) -> list[GameRecord]:
    rows = csv.DictReader(io.StringIO(read_text(path, MAX_RESULTS_BYTES)))
    try:
        return [_parse_game(row) for row in rows]
    except (KeyError, ValueError, TypeError, AttributeError, csv.Error) as error:
        raise PlygroundError(
            f"{path}, line {rows.line_num}, is not as compare wrote it ({error!r}). "
            f"It needs the comma-separated columns {', '.join(_COLUMNS)}."
        ) from None


def _parse_game(row: dict[str, str]) -> GameRecord:
    label = row.pop("policy").removeprefix("'")
    seed, moves = int(row.pop("seed")), int(row.pop("moves"))
    numbers = {name: _number(text) for name, text in row.items() if text != ""}
    score, seconds = numbers.pop("score"), numbers.pop("seconds")
    truncated, forfeited = (bool(numbers.pop(name, 0)) for name in ("truncated", "forfeited"))
    illegal = int(numbers.pop("illegal_moves", 0))
    return GameRecord(label, seed, score, moves, seconds, truncated, numbers, illegal, forfeited)


def _number(text: str) -> float:
    number = float(text)
    if not np.isfinite(number):
        raise ValueError(text)
    return int(number) if number.is_integer() else number
