"""Tables of text, which the terminal and the reports share: their cells, and a comparison's."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len

from plyground.runs.records.aggregates import interquartile_mean, probability_of_improvement
from plyground.runs.records.comparison import ComparisonRecord, PolicySummary
from plyground.runs.records.failures import Failure
from plyground.runs.records.statistics import LEAST_RUNS, Interval, Values, range_of, rate_interval
from plyground.util.text import printable

#: A header, and then the rows.
Table = list[list[str]]

BEST, CLOSE = "★", "☆"
MOST_FAILURES = 20
RANGE = "range of runs"
FEW_RUNS_NOTE = (
    f"Under {LEAST_RUNS} training runs give no interval, since they too often miss a kind of run, "
    "such as one that fails. Their range goes from the lowest run to the highest."
)

_GROUP_NOTE = f"The intervals of {LEAST_RUNS} or more runs cover the luck of training too."
SIDE_BY_SIDE_NOTE = (
    "ms/move is the time of one move alone. moves/s is the throughput of a policy that was asked "
    "about many positions at once."
)
_NOTES = {
    "side_by_side": SIDE_BY_SIDE_NOTE,
    "forfeits": "A forfeit is a game lost by an illegal move.",
    "failed": "A policy that raised in any game has no mean, median, rate or paired difference, "
    "since the games that it finished are no fair sample. Nor has its group.",
    "repeats": "A repeat is a deterministic game that an earlier seed had played. Intervals count "
    "each such game once, and one game gives none.",
    "truncated": "A game that was cut short counts with the score that it had then.",
}
_FAULT_COLUMNS = {
    "repeats": "repeats",
    "illegal_moves": "illegal moves",
    "forfeits": "forfeits",
    "failed": "failed",
    "truncated": "cut short",
}
_TILE_COLUMNS = 4
#: From this many rows, the best is hard to find by eye.
_LONG = 4


@dataclass
class Listing:
    title: str
    table: Table
    #: How many columns, from the left, hold text and not numbers.
    labels: int = 1
    note: str = ""
    #: BEST or CLOSE, by the index of a row.
    marks: Mapping[int, str] = field(default_factory=dict)


def number(value: float | None, scale: float | None = None) -> str:
    """With about four significant digits of `scale`, which by default is the value itself."""
    if value is None:
        return "-"
    size = abs(scale or value)
    return f"{value:z,.{max(0, min(4, 3 - math.floor(math.log10(size)))) if size else 0}f}"


def interval(bounds: Interval | None, scale: float | None = None) -> str:
    if bounds is None or bounds[0] == bounds[1]:  # Version 0.1.0 stored a point for equal scores.
        return "-"
    scale = scale or max(map(abs, bounds))
    return f"[{number(bounds[0], scale)}, {number(bounds[1], scale)}]"


def span(bounds: Interval | None, scale: float | None = None) -> str:
    """A range of runs, which must not look like an interval."""
    return f"{number(bounds[0], scale)} to {number(bounds[1], scale)}" if bounds else "-"


def add_ranges(table: Table, ranges: Sequence[Interval | None], scale: float) -> None:
    """If there are ranges of runs, put them after the intervals, or in the place of none."""
    if not any(ranges):
        return
    at = table[0].index("95% interval")
    has_intervals = any(row[at] != "-" for row in table[1:])
    for row, cell in zip(table, [RANGE, *(span(own, scale) for own in ranges)], strict=True):
        row[at : at + 1] = [row[at]] * has_intervals + [cell]


def percents(bounds: Interval | None) -> str:
    """Rounded outwards, so that the interval of many games never shrinks to a point."""
    if bounds is None:
        return "-"
    low, high = (round(100 * bound, 6) for bound in bounds)
    return f"[{math.floor(low)}, {math.ceil(high)}]"


def fine_percents(bounds: Interval | None) -> str:
    """The same to two decimals, for rates near 0 or 1."""
    if bounds is None:
        return "-"
    return f"[{math.floor(1e4 * bounds[0]) / 100:.2f}, {math.ceil(1e4 * bounds[1]) / 100:.2f}]"


def budget_note(seconds_per_move: float) -> str:
    return f"Planners had {1e3 * seconds_per_move:g} ms a move unless told otherwise."


def add_counts(table: Table, rows: Sequence[object], columns: Mapping[str, str]) -> None:
    """Add a column for each of these attributes of the rows that is not all zeros."""
    for attribute, title in columns.items():
        if any(counts := [getattr(row, attribute) for row in rows]):
            for cells, cell in zip(table, [title, *(f"{n:,}" for n in counts)], strict=True):
                cells.append(cell)


def add_throughput(table: Table, rows: Sequence[Any]) -> None:
    """Add a column of moves a second, if any of these policies played side by side."""
    if any(rates := [row.moves_per_second for row in rows]):
        for cells, cell in zip(table, ["moves/s", *map(number, rates)], strict=True):
            cells.append(cell)


def milliseconds(ms: float | None) -> str:
    return number(ms) if ms is None or ms >= 99.5 else f"{ms:.2g}" if ms >= 1e-4 else "<0.0001"


def env_title(env: str, arguments: Mapping[str, Any]) -> str:
    return env + "".join(f" {name}={value}" for name, value in arguments.items())


def telling_tiles(policies: Sequence[PolicySummary], most: int = _TILE_COLUMNS) -> list[str]:
    """The few largest tiles that any policy reached."""
    reached = {tile for policy in policies for tile, rate in policy.tile_rates.items() if rate}
    return sorted(reached, key=lambda tile: (len(tile), tile))[-most:]


def tile_interval(policy: PolicySummary, tile: str) -> Interval | None:
    """Also for a tile beyond those that the policy lists, which it never reached."""
    if tile in policy.tile_rates or not policy.tile_ci95:
        return policy.tile_ci95.get(tile)
    return rate_interval(0, policy.games - policy.repeats if policy.runs == 1 else policy.runs)


def _tile_rate(policy: PolicySummary, tile: str) -> str:
    return "-" if policy.mean is None else f"{policy.tile_rates.get(tile, 0):.0%}"


def tiles_table(policies: Sequence[PolicySummary], tiles: Sequence[str]) -> Table:
    def cell(policy: PolicySummary, tile: str) -> str:
        bounds = tile_interval(policy, tile)
        return _tile_rate(policy, tile) + f" {percents(bounds)}" * bool(bounds)

    return [["policy", *tiles], *([p.spec, *(cell(p, tile) for tile in tiles)] for p in policies)]


def tile_listings(policies: Sequence[PolicySummary]) -> list[Listing]:
    """The intervals of the main table's tile rates, if they have any."""
    if not any(policy.tile_ci95 for policy in policies):
        return []
    table = tiles_table(policies, telling_tiles(policies))
    return [Listing("Tile rates, with 95% intervals", table)]


def summary_table(comparison: ComparisonRecord) -> Table:
    policies, tiles = comparison.policies, telling_tiles(comparison.policies)
    scale = max(abs(policy.mean or 0) for policy in policies)
    table = [["policy", "games", "mean", "95% interval", "median", *tiles, "ms/move"]]
    for policy in policies:
        table.append(
            [
                *(policy.spec, f"{policy.games:,}", number(policy.mean, scale)),
                *(interval(policy.ci95, scale), number(policy.median, scale)),
                *(_tile_rate(policy, tile) for tile in tiles),
                milliseconds(policy.ms_per_move),
            ]
        )
    add_throughput(table, policies)
    add_ranges(table, [policy.run_range for policy in policies], scale)
    if any(policy.runs > 1 for policy in policies):
        for row, runs in zip(table, ["runs", *(p.runs for p in policies)], strict=True):
            row.insert(1, str(runs))
    add_counts(table, policies, _FAULT_COLUMNS)
    return table


def notes(comparison: ComparisonRecord) -> list[str]:
    """What goes under the table, wherever that is printed."""
    policies = comparison.policies
    found = [note for name, note in _NOTES.items() if any(getattr(p, name) for p in policies)]
    if comparison.max_moves and any(policy.truncated for policy in policies):
        found.append(f"The limit was {comparison.max_moves:,} moves.")
    runs = [policy.runs for policy in policies if policy.runs > 1]
    of_groups = dict.fromkeys(FEW_RUNS_NOTE if n < LEAST_RUNS else _GROUP_NOTE for n in runs)
    return [*of_groups, *found, *comparison.notes]


def results_listing(comparison: ComparisonRecord) -> Listing:
    note, marks = "", {}
    if telling_tiles(comparison.policies):
        note += " A tile's column is the share of games that reached it."
    means = {p.spec: p.mean for p in comparison.policies if p.mean is not None}
    if len(means) >= _LONG:
        top = max(means.values())
        best = {label for label, mean in means.items() if mean == top}
        unclear = [p for p in comparison.pairs if not p.ci95 or p.ci95[0] <= 0 <= p.ci95[1]]
        close = {label for p in unclear if {p.a, p.b} & best for label in (p.a, p.b)} - best
        mark = dict.fromkeys(best, BEST) | dict.fromkeys(close, CLOSE)
        marks = {n: mark[p.spec] for n, p in enumerate(comparison.policies, 1) if p.spec in mark}
        note += (
            f" {BEST} has the highest mean"
            + f", and {CLOSE} is not clearly behind it" * bool(close)
            + "."
        )
    return Listing("Results", summary_table(comparison), 1, note.strip(), marks)


def across_runs(
    scores: Mapping[str, Values], basis: str, intervals: Mapping[str, Interval | None] = {}
) -> list[Listing]:
    """From each method's score in each run. `intervals` are wider ones for the IQM, if known."""
    if not (scores := {name: own for name, own in scores.items() if len(own) > 1}):
        return []
    iqms = {name: interquartile_mean(own) for name, own in scores.items()}
    scale = max(abs(iqm.value) for iqm in iqms.values())
    middles = [["method", "runs", "IQM", "95% interval"]]
    for name, iqm in iqms.items():
        bounds = interval(intervals.get(name, iqm.ci95), scale)
        middles.append([name, str(len(scores[name])), number(iqm.value, scale), bounds])
    add_ranges(middles, [range_of(own) for own in scores.values()], scale)
    middle = f"The mean of the middle half of the runs, or of all if under four. {basis}"
    listings = [Listing("Interquartile mean", middles, 1, middle)]
    if few := {name: sorted(own) for name, own in scores.items() if len(own) < LEAST_RUNS}:
        rows = [[name, "; ".join(number(n, scale) for n in own)] for name, own in few.items()]
        listings.insert(0, Listing("The runs", [["method", "each run's score"], *rows], 2, basis))
    ranked = {name: scores[name] for name in sorted(iqms, key=lambda name: -iqms[name].value)}
    return listings + [_improvements(ranked, intervals)] * (len(ranked) > 1)


def _improvements(
    scores: Mapping[str, Values], intervals: Mapping[str, Interval | None]
) -> Listing:
    table = [["method", "against", "probability", "pairs of runs", "95% interval"]]
    rated = {
        name for name, own in scores.items() if len(own) >= LEAST_RUNS and intervals.get(name, True)
    }
    for a, b in itertools.combinations(scores, 2):
        gain, pairs = (
            probability_of_improvement(scores[a], scores[b]),
            len(scores[a]) * len(scores[b]),
        )
        bounds = percents(gain.ci95 if {a, b} <= rated else None)
        table.append([a, b, f"{gain.value:.0%}", f"{gain.value * pairs:,g} of {pairs:,}", bounds])
    note = "How often a run of one outscores a run of the other, a tie counting half."
    return Listing(
        "Probability of improvement", [row[: 4 + (len(rated) > 1)] for row in table], 2, note
    )


def pairs_table(comparison: ComparisonRecord) -> Table:
    """Each pair with the higher mean first."""
    scale = max(abs(policy.mean or 0) for policy in comparison.policies)
    few = {policy.spec for policy in comparison.policies if 1 < policy.runs < LEAST_RUNS}
    table = [["policy", "against", "ahead by", "95% interval", ""]]
    pairs = [pair.leader_first() for pair in comparison.pairs]
    for pair in pairs:
        a, b, bounds = pair.a, pair.b, pair.ci95
        verdict = "" if bounds and bounds[0] > 0 else "not clear"
        verdict += ": too few runs" * bool({a, b} & few)
        table.append([a, b, number(pair.difference, scale), interval(bounds, scale), verdict])
    add_ranges(table, [pair.run_range for pair in pairs], scale)
    return table


def failures_listing(failures: Sequence[Failure]) -> Listing:
    rows = [[f.policy, f.error, str(f.seed), str(f.move)] for f in failures[:MOST_FAILURES]]
    table = [["policy", "error", "seed", "move"], *rows]
    return Listing("Failed games", table, 2, "results.json lists them all.")


def sources(policies: Sequence[Any]) -> dict[str, str]:
    """The spec behind each label that is not its spec."""
    return {p.spec: p.source for p in policies if p.source and p.source != p.spec}


def table_text(table: Table, labels: int = 1) -> str:
    """Aligned columns: the first `labels` to the left, and the rest to the right."""
    rows = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width * bool(name) for name, width in zip(rows[0], widths, strict=True)])
    lines = []
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [c + gaps[i] if i < labels else gaps[i] + c for i, c in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def listings_text(title: str, listings: Sequence[Listing], notes: Sequence[str]) -> str:
    """For a terminal. The title stands for the first table's, and the notes go under that."""
    main, *others = listings
    best = "; ".join(main.table[row][0] for row, mark in main.marks.items() if mark == BEST)
    lines = [f"The highest mean: {best}"] * bool(best) + list(notes)
    parts = [
        printable(title),
        table_text(main.table, main.labels),
        "\n".join(map(printable, lines)),
    ]
    for one in others:
        parts += [one.title, table_text(one.table, one.labels), printable(one.note)]
    return "\n\n".join(filter(None, parts))
