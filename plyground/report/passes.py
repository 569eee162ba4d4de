"""Pass rates in a report, and what `pass_rates` returns."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from plyground.report import figures, tables
from plyground.report.document import Document, Plot
from plyground.report.markup import notebook_html
from plyground.report.results import short_repr
from plyground.report.tables import Listing
from plyground.runs.records.comparison import PolicySummary
from plyground.runs.records.passes import PassRate, PassRatesRecord, PolicyPasses

Entries = Sequence[PolicyPasses | PolicySummary]

_FAILED = "A policy that raised in any trial has no rates, since the others are no fair sample."
_REPEATS = "Trials that repeated a deterministic one, from the same start, count once in intervals."


class PassRates(PassRatesRecord):
    """What `pass_rates` returns. Print it for the table; index it by label and then by kind.

    `result["runs/td"][4]` has `tried`, `passed`, `rate` and `ci95`.
    """

    def __str__(self) -> str:
        return tables.listings_text(_title(self), [_listing(self)], _notes(self))

    def _repr_html_(self) -> str:
        return notebook_html(_title(self), [_listing(self)], _notes(self))

    def __repr__(self) -> str:
        rates = {p.spec: " ".join(_percent(one.rate) for one in p.passes) for p in self.policies}
        return short_repr(self, "passed", rates)


def passes_report(folder: Path) -> Document:
    result = PassRates._read(folder)
    return Document(
        kind="Pass rates",
        title=tables.env_title(result.env, result.env_kwargs),
        summary=f"Every policy played from the same {_basis(result)}.",
        table=_listing(result),
        notes=_notes(result),
        plots=[plot for plot in [passes_plot(result.policies)] if plot],
        listings=[tables.failures_listing(result.failures)] if result.failures else [],
        facts=tables.sources(result.policies) | result.versions,
    )


def passes_table(entries: Entries) -> tables.Table:
    unit = next((one.unit for policy in entries for one in policy.passes), "kind")
    rows = [[policy.spec, *_cells(one)] for policy, one in _rows(entries)]
    return [["policy", unit, "tried", "died", "passed", "95% interval"], *rows]


def _rows(entries: Entries) -> list[tuple[PolicyPasses | PolicySummary, PassRate | None]]:
    """A policy that raised has a row with no rate."""
    return [(p, one) for p in entries for one in ([None] if p.failed else p.passes)]


def explanation(entries: Entries) -> str:
    """What a stretch is, for a reader who has not met the word."""
    unit = next((one.unit for policy in entries for one in policy.passes), "")
    if unit == "large tiles":
        return (
            "A stretch is the part of a game that builds one more 1024 tile, and is passed if the "
            "policy survives it. Large tiles are those of 1024 or more that are already in the way."
        )
    text = "A stretch is one stage of a game, and is passed if the policy gets through it."
    return text + f" Stretches are grouped by their number of {unit}." * bool(unit)


def passes_plot(entries: Entries, inks: Mapping[str, str] = {}) -> Plot | None:
    """`inks` has the colours that these policies have in other figures."""
    if not (entries := [policy for policy in entries if policy.passes]):
        return None
    kinds = sorted({one.kind for policy in entries for one in policy.passes})

    def draw(canvas: figures.Canvas) -> None:
        axes, lines = canvas.axes(3.1), []
        for index, policy in enumerate(entries):
            shift = 0.3 * ((index + 0.5) / len(entries) - 0.5)
            ink = inks.get(policy.spec, figures.colour(index))
            places = [one.kind + shift for one in policy.passes]
            for place, one in zip(places, policy.passes, strict=True):
                axes.plot([place, place], [100 * end for end in one.ci95], color=ink, lw=1.2)
            rates, style = [100 * one.rate for one in policy.passes], figures.marker(index)
            lines += axes.plot(places, rates, style + "-", color=ink, ms=4.5, lw=0.8, clip_on=False)
        canvas.legend(lines, [policy.spec for policy in entries])
        axes.set(xticks=kinds, xlim=(kinds[0] - 0.5, kinds[-1] + 0.5), ylim=(0, 102))
        axes.set_xlabel(f"Number of {entries[0].passes[0].unit}")
        figures.number_axis(axes, "y", "Stretches passed (%)")

    caption = f"The share of stretches passed, with its 95% interval. {explanation(entries)}"
    return Plot("passes", "Pass rates", caption, draw)


def _listing(result: PassRates) -> Listing:
    table = passes_table(result.policies)
    owners = [policy for policy, _ in _rows(result.policies)]
    table[0].append("ms/move")
    for row, policy in zip(table[1:], owners, strict=True):
        row.append(tables.milliseconds(policy.ms_per_move))
    tables.add_counts(table, owners, {"failed": "failed"})
    return Listing("Results", table)


def _title(result: PassRates) -> str:
    return f"{tables.env_title(result.env, result.env_kwargs)}, {_basis(result)}"


def _basis(result: PassRates) -> str:
    starts = f"starts in {Path(result.starts).name}" if result.starts else "made-up starts"
    return f"{starts}, with seeds from {result.seed:,}"


def _notes(result: PassRates) -> list[str]:
    notes = [explanation(result.policies), *[_FAILED] * bool(result.failures)]
    notes += [_REPEATS] * any(one.repeats for policy in result.policies for one in policy.passes)
    if not result.starts:
        notes.append(
            "Made-up starts have one layout, which a policy may not be used to. For starts from "
            "its own games, record them and give the recording as --starts."
        )
    if result.seconds_per_move:
        notes.append(tables.budget_note(result.seconds_per_move))
    return notes + result.notes


def _cells(one: PassRate | None) -> list[str]:
    if one is None:
        return ["-"] * 5
    counts = [str(one.kind), f"{one.tried:,}", f"{one.tried - one.passed:,}"]
    return [*counts, _percent(one.rate), tables.fine_percents(one.ci95)]


def _percent(share: float) -> str:
    return ">99.99%" if 0.9999 < share < 1 else f"{share:.2%}"
