"""What `compare`, `tournament` and `tune` return: their records, which here learn to print."""

import re
from typing import Any, Self

from plyground.policies.grammar import name_of
from plyground.report import crosstables, tables
from plyground.report.markup import notebook_html
from plyground.report.snapshots import snapshot_listings, snapshot_series, with_telling_pairs
from plyground.report.tables import Listing
from plyground.runs.records.comparison import ComparisonRecord
from plyground.runs.records.groups import collapse, iqm_interval, run_means
from plyground.runs.records.tournament import TournamentRecord
from plyground.runs.records.tuning import TuningRecord
from plyground.util.errors import brief
from plyground.util.files import PathLike
from plyground.util.text import printable

_FORFEITS_SHOWN, _IN_A_REPR = 20, 4

#: A title, tables, and the notes on the first of those.
_Shown = tuple[str, list[Listing], list[str]]


class Comparison(ComparisonRecord):
    """What `compare` returns. Print it for the table; index it by label or position.

    `policies` has a `PolicySummary` for each policy, `pairs` a `Pair` for each two, and `games` the
    rows of games.csv. Read `notes` and `failures` before you trust the numbers. `env`,
    `env_kwargs`, `seed` and `versions` say what was played.
    """

    def __str__(self) -> str:
        return tables.listings_text(*_comparison_tables(self))

    def _repr_html_(self) -> str:
        return notebook_html(*_comparison_tables(self))

    def __repr__(self) -> str:
        means = {one.spec: tables.number(one.mean) for one in self.grouped().policies}
        return short_repr(self, "mean", means)

    def grouped(self) -> Self:
        """The same results with each group as one entry, as tables and figures show them."""
        return collapse(self) if self.groups else self

    def to_dict(self) -> dict[str, Any]:
        """What results.json holds."""
        if not self.groups:
            return super().to_dict()
        grouped = self.grouped().to_dict()
        return super().to_dict() | {"grouped": {key: grouped[key] for key in ("policies", "pairs")}}


class Tournament(TournamentRecord):
    """What `tournament` returns. Print it for the tables; index it by label or position.

    `policies` has a `Standing` for each policy. In a two-player, zero-sum game, `pairs` has how
    each `a` did against each `b`, in `wins`, `draws`, `losses`, `score` and `ci95`. Where points
    say more than who won, `meetings` has a `Meeting` for each two that shared a table. `games` has
    the rows of games.csv, and `forfeits` those lost by time or an illegal move. Read `notes` and
    `failures` before you trust the numbers.
    """

    def __str__(self) -> str:
        return tables.listings_text(*_tournament_tables(self))

    def _repr_html_(self) -> str:
        return notebook_html(*_tournament_tables(self))

    def __repr__(self) -> str:
        if not self.is_rated:
            means = {one.spec: tables.number(one.mean_points) for one in self.policies}
            return short_repr(self, "mean points", means)
        scores = {
            one.spec: "-" if one.score is None else f"{one.score:.0%}" for one in self.policies
        }
        return short_repr(self, "score", scores)


class Tuning(TuningRecord):
    """What `tune` returns. `spec` is the tuned policy, for `make_policy` and `compare`.

    `weights` has the winner's weight for each feature. Its `games`, `mean`, `ci95`, `median` and
    `truncated` are on fresh seeds. `trials`, `generations`, `seconds` and `stopped_by` describe the
    search.
    """

    def __str__(self) -> str:
        cut_short = f", {self.truncated:,} cut short" if self.truncated else ""
        mean, bounds = tables.number(self.mean), tables.interval(self.ci95, self.mean)
        return (
            f"{self.method}: {self.trials:,} trials in {self.generations:,} generation(s) and "
            f"{self.seconds:,.1f} s (stop: {self.stopped_by}).\n"
            f"The winner's mean {self.objective} on {self.games:,} fresh seeds: "
            f"{mean}, 95% interval {bounds}{cut_short}.\n"
            f"{printable(self.spec)}"
        )

    def _repr_html_(self) -> str:
        return notebook_html(tables.env_title(self.env, self.env_kwargs), winner_listings(self), [])

    def __repr__(self) -> str:
        return short_repr(self, f"mean {self.objective}", {self.spec: tables.number(self.mean)})


def opponent_name(result: ComparisonRecord) -> str:
    opponent = name_of(result.env_kwargs.get("opponent") or "random")
    # A function or an object is stored as its repr.
    stored = re.fullmatch(r"<(?:function )?\S*?(\w+)(?: object)? at 0x\w+>", opponent)
    return stored[1] if stored else opponent


def opponent_text(result: ComparisonRecord) -> str:
    """Whom the policies of a comparison played, if anyone, and what their scores mean."""
    if result.players == 1:
        return ""
    seat = result.env_kwargs.get("seat")
    seat = seat if seat is not None else "random" if result.players == 2 else "rotate"
    seats = {"random": "from a seat that the seed picks", "rotate": "from each seat in turn"}
    whom = f"the opponent {opponent_name(result)}"
    if result.players > 2:
        whom = f"with {opponent_name(result)} in the other {result.players - 1} seats"
    text = f"Each policy played {whom}, {seats.get(seat, f'as player {seat}')}. "
    if not result.two_player:
        return text + "A score is the policy's own points."
    if {game.score for game in result.games} <= {-1, 0, 1}:
        return text + "A score is 1 for a win, 0 for a draw and -1 for a loss."
    return text + "A score is the policy's points, which its opponent loses."


def group_listings(stored: Comparison) -> list[Listing]:
    """Of the groups that are snapshots of the same runs, only the last."""
    series = snapshot_series(stored, stored.grouped()) if stored.groups else []
    earlier = {label for one in series for label in list(one.values)[:-1]}
    means = {name: run_means(stored, name) for name in stored.groups if name not in earlier}
    intervals = {name: iqm_interval(stored, name) for name, own in means.items() if own}
    return tables.across_runs(means, "Each run counts with its mean on these games.", intervals)


def winner_listings(result: Tuning) -> list[Listing]:
    header = ["policy", "games", f"mean {result.objective}", "95% interval", "median", "cut short"]
    row = [result.spec, f"{result.games:,}", tables.number(result.mean)]
    row += [tables.interval(result.ci95, result.mean), tables.number(result.median, result.mean)]
    note = "Played on fresh seeds. The best score of the search itself is partly luck."
    note += f" Games stopped at {result.max_moves:,} moves." if result.max_moves else ""
    weights = [[name, f"{weight:.6g}"] for name, weight in result.weights.items()]
    return [
        Listing("The winner", [header, [*row, f"{result.truncated:,}"]], note=note),
        Listing("The winner's weights", [["feature", "weight"], *weights]),
    ]


def _comparison_tables(stored: Comparison) -> _Shown:
    series = snapshot_series(stored, result := stored.grouped())
    listings = [tables.results_listing(result), *snapshot_listings(result, series)]
    listings += tables.tile_listings(result.policies)
    if result.pairs:
        pairs = tables.pairs_table(with_telling_pairs(result, series))
        listings.append(Listing("Paired differences, on the same seeds", pairs, 2))
    about = [opponent_text(result)] * (result.players > 1)
    title = f"{tables.env_title(result.env, result.env_kwargs)}, seeds from {result.seed}"
    return title, listings + group_listings(stored), about + tables.notes(result)


def _tournament_tables(result: Tournament) -> _Shown:
    listings = [crosstables.standings(result), *crosstables.head_to_head(result)]
    if result.forfeits:
        listings.append(crosstables.forfeits_listing(result, _FORFEITS_SHOWN))
    title = f"{tables.env_title(result.env, result.env_kwargs)}, {crosstables.rules_text(result)}"
    return title, listings, crosstables.notes(result)


def short_repr(result: Any, measure: str, cells: dict[str, str]) -> str:
    shown = [f"{brief(label)} {cell}" for label, cell in list(cells.items())[:_IN_A_REPR]]
    shown += [f"and {len(cells) - len(shown):,} more"] * (len(cells) > len(shown))
    return f"<{type(result).__name__} on {result.env}, {measure}: {', '.join(shown)}>"


def load_results(folder: PathLike) -> Comparison:
    """The comparison that `compare` wrote to this folder."""
    return Comparison._read(folder)


def load_tournament(folder: PathLike) -> Tournament:
    """The tournament that `tournament` wrote to this folder."""
    return Tournament._read(folder)


def load_tuning(folder: PathLike) -> Tuning:
    return Tuning._read(folder)
