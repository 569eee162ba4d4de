"""What `grade` returns, and its report."""

import math
from collections.abc import Sequence
from pathlib import Path

from plyground.report import figures, tables
from plyground.report.document import Document, Plot
from plyground.report.markup import notebook_html
from plyground.report.results import short_repr
from plyground.report.tables import Listing
from plyground.runs.records.grading import GradingRecord, Mark

_MARK_COLUMNS = ["positions", "mistakes", "95% interval", "regret", "95% interval"]
_NOTES = {
    "side_by_side": tables.SIDE_BY_SIDE_NOTE.replace("Games were played", "Moves were chosen"),
    "illegal_moves": "An illegal move is a mistake, with the regret of the worst legal move.",
    "failed": "Positions in which a policy raised are left out of every other figure.",
}


class Grading(GradingRecord):
    """What `grade` returns. Print it for the tables; index it by label or position.

    Each of its `policies` has `mistake_rate`, `mistake_ci95`, `regret` and `regret_ci95`, and the
    same for each of the file's `sets`. `pairs` has the differences in the mistake rate.
    """

    def __str__(self) -> str:
        return tables.listings_text(_title(self), _listings(self), _notes(self))

    def _repr_html_(self) -> str:
        return notebook_html(_title(self), _listings(self), _notes(self))

    def __repr__(self) -> str:
        rates = {one.spec: _percent(one.mistake_rate) for one in self.policies}
        return short_repr(self, "mistakes", rates)


def grading_report(folder: Path) -> Document:
    result = Grading._read(folder)
    main, *listings = _listings(result)
    if result.failures:
        rows = [[f.policy, f.error, str(f.seed)] for f in result.failures[: tables.MOST_FAILURES]]
        table = [["policy", "error", "position"], *rows]
        listings.append(Listing("Failures", table, 2, "results.json lists them all."))
    return Document(
        kind="Grading",
        title=tables.env_title(result.env, result.env_kwargs),
        summary=f"Every policy moved in the same {_basis(result)}.",
        table=main,
        notes=_notes(result),
        plots=[_plot(result)] if any(policy.positions for policy in result.policies) else [],
        listings=listings,
        facts=tables.sources(result.policies) | {"seed": str(result.seed)} | result.versions,
    )


def _title(result: Grading) -> str:
    return f"{tables.env_title(result.env, result.env_kwargs)}, {_basis(result)}"


def _basis(result: Grading) -> str:
    if result.file:
        return f"{result.positions:,} positions of {Path(result.file).name}"
    return f"{result.positions:,} solved positions, from games with seeds from {result.seed:,}"


def _notes(result: Grading) -> list[str]:
    worse = "win, draw or loss" if result.by_outcome else "exact value"
    units = "the units of the file's scores" if result.file else "the game's points"
    notes = [
        f"A mistake is a move whose {worse} is worse than the best move's. Regret is what a move "
        f"gives up on average, in {units}."
    ]
    if not result.file:
        notes.append("Each position is from a game of its own, and offers a mistake.")
    elif result.games < result.positions:
        notes.append(f"The intervals allow for the positions coming from {result.games:,} games.")
    if result.seconds_per_move:
        notes.append(tables.budget_note(result.seconds_per_move))
    notes += [note for name, note in _NOTES.items() if any(vars(p)[name] for p in result.policies)]
    return notes + result.notes


def _listings(result: Grading) -> list[Listing]:
    policies = result.policies
    scale = max(policy.regret or 0 for policy in policies)
    table = [["policy", *_MARK_COLUMNS, "ms/move"]]
    for one in policies:
        time = tables.milliseconds(one.ms_per_move) + "*" * one.side_by_side
        table.append([one.spec, *_cells(one, scale), time])
    tables.add_counts(table, policies, {"illegal_moves": "illegal moves", "failed": "failed"})
    listings = [Listing("Results", table)]
    if names := policies[0].sets:
        rows = [[n or "-", p.spec, *_cells(p.sets[n], scale)] for n in names for p in policies]
        listings.append(Listing("By set", [["set", "policy", *_MARK_COLUMNS], *rows], 2))
    if result.pairs:
        table = [["policy", "against", "fewer mistakes by", "95% interval", ""]]
        for pair in (pair.leader_first() for pair in result.pairs):
            verdict = "" if pair.ci95 and pair.ci95[0] > 0 else "not clear"
            table.append(
                [
                    pair.b,
                    pair.a,
                    _percent(pair.difference),
                    tables.fine_percents(pair.ci95),
                    verdict,
                ]
            )
        listings.append(Listing("Paired differences, on the same positions", table, 2))
    return listings


def _cells(mark: Mark, scale: float) -> list[str]:
    rate = [_percent(mark.mistake_rate), tables.fine_percents(mark.mistake_ci95)]
    regret = [tables.number(mark.regret, scale), tables.interval(mark.regret_ci95, scale)]
    return [f"{mark.positions:,}", *rate, *regret]


def _percent(share: float | None) -> str:
    return "-" if share is None else "<0.01%" if 0 < share < 5e-5 else f"{share:.2%}"


def _plot(result: Grading) -> Plot:
    policies = [policy for policy in result.policies if policy.positions]
    sets = {name or "-": [p.sets[name] for p in policies] for name in policies[0].sets}
    rows: list[tuple[str, Sequence[Mark]]] = [*sets.items(), ("all", policies)]
    labels = [policy.spec for policy in policies]

    def draw(canvas: figures.Canvas) -> None:
        names = canvas.shorten([name for name, _ in rows] if sets else labels)
        axes, dots = canvas.rows(names, 0.14 + 0.11 * len(policies) if sets else 0), []
        for index in range(len(policies)):
            ink, offset = figures.colour(index), 0.7 * ((index + 0.5) / len(policies) - 0.5)
            for row, (_, marks) in enumerate(rows):
                y, mark = row + offset if sets else index, marks[index]
                rate = 100 * (math.nan if mark.mistake_rate is None else mark.mistake_rate)
                if mark.mistake_ci95:
                    axes.plot([100 * end for end in mark.mistake_ci95], (y, y), color=ink, lw=1.6)
                dot = axes.plot(rate, y, figures.marker(index), color=ink, ms=4.5, clip_on=False)
            dots += dot
        axes.set_xlim(left=0)
        figures.number_axis(axes, "x", "Mistakes (%)")
        if sets:
            canvas.legend(dots, labels)

    caption = (
        "The share of moves that were mistakes, with its 95% interval. Further left is better."
    )
    return Plot("mistakes", "Mistake rate", caption, draw)
