"""A comparison as tables of text, which the terminal and the reports share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from plyground.evaluate.results import Comparison, PolicySummary
from plyground.evaluate.statistics import Interval

#: A header, and then the rows.
Table = list[list[str]]

GROUP_NOTE = (
    "An entry with several runs has its interval across their means, "
    "and its differences are Welch's, unpaired."
)
_TILE_COLUMNS = 4


def number(value: float | None, scale: float | None = None) -> str:
    """With about four significant digits of `scale`, which by default is the value itself."""
    if value is None:
        return "-"
    size = abs(scale or value)
    return f"{value:z,.{max(0, min(4, 3 - math.floor(math.log10(size)))) if size else 0}f}"


def interval(bounds: Interval | None, scale: float | None = None) -> str:
    if bounds is None:
        return "-"
    scale = scale or max(map(abs, bounds))
    return f"[{number(bounds[0], scale)}, {number(bounds[1], scale)}]"


def milliseconds(ms: float | None) -> str:
    return number(ms) if ms is None or ms >= 99.5 else f"{ms:.2g}" if ms >= 1e-4 else "<0.0001"


def env_title(env: str, arguments: Mapping[str, Any]) -> str:
    return env + "".join(f" {name}={value}" for name, value in arguments.items())


def telling_tiles(policies: Sequence[PolicySummary]) -> list[str]:
    """The few largest tiles that any policy reached."""
    reached = {tile for policy in policies for tile, rate in policy.tile_rates.items() if rate}
    return sorted(reached, key=lambda tile: (len(tile), tile))[-_TILE_COLUMNS:]


def summary_table(comparison: Comparison) -> Table:
    policies, tiles = comparison.policies, telling_tiles(comparison.policies)
    scale = max(abs(policy.mean or 0) for policy in policies)
    table = [["policy", "games", "mean", "95% interval", "median", *tiles, "ms/move"]]
    for policy in policies:
        table.append(
            [
                *(policy.spec, f"{policy.games:,}", number(policy.mean, scale)),
                *(interval(policy.ci95, scale), number(policy.median, scale)),
                *(f"{policy.tile_rates.get(tile, 0):.0%}" for tile in tiles),
                milliseconds(policy.ms_per_move),
            ]
        )
    if any(policy.runs > 1 for policy in policies):
        for row, runs in zip(table, ["runs", *(p.runs for p in policies)], strict=True):
            row.insert(1, str(runs))
    if any(policy.truncated for policy in policies):
        for row, cell in zip(table, ["cut short", *(p.truncated for p in policies)], strict=True):
            row.append(str(cell))
    return table


def pairs_table(comparison: Comparison) -> Table:
    """Each pair with the higher mean first."""
    scale = max(abs(policy.mean or 0) for policy in comparison.policies)
    table = [["policy", "against", "ahead by", "95% interval", ""]]
    for pair in (pair.leader_first() for pair in comparison.pairs):
        a, b, bounds = pair.a, pair.b, pair.ci95
        verdict = "" if bounds and bounds[0] > 0 else "not clear"
        table.append([a, b, number(pair.difference, scale), interval(bounds, scale), verdict])
    return table


def printable(text: str) -> str:
    """A user's text with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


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


def comparison_text(comparison: Comparison) -> str:
    title = env_title(comparison.env, comparison.env_kwargs)
    parts = [printable(f"{title}, seeds from {comparison.seed}")]
    parts.append(table_text(summary_table(comparison)))
    if comparison.pairs:
        parts += ["Paired differences, on the same seeds", table_text(pairs_table(comparison), 2)]
    if any(policy.runs > 1 for policy in comparison.policies):
        parts.append(GROUP_NOTE)
    return "\n\n".join(parts)
