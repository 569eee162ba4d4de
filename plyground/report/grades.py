"""What `grade` returns, and its report."""

import math
from collections.abc import Sequence
from pathlib import Path

from plyground.report import figures, tables
from plyground.report.boards import Board, Gallery, TableLine
from plyground.report.document import Document, Plot
from plyground.report.exploitability import exploitability_report
from plyground.report.markup import notebook_html
from plyground.report.results import short_repr
from plyground.report.tables import Listing
from plyground.runs.records.comparison import Pair
from plyground.runs.records.exploitability import MEASURE
from plyground.runs.records.grading import CostlyMove, Grade, GradingRecord
from plyground.runs.records.stored import read_results

_NOTES = {
    "side_by_side": tables.SIDE_BY_SIDE_NOTE,
    "illegal_moves": "An illegal move is a mistake, with the regret of the worst legal move.",
    "failed": "A policy that raised in any position has no rate, regret or paired difference, "
    "since the other positions are no fair sample.",
}


class Grading(GradingRecord):
    """What `grade` returns. Print it for the tables; index it by label or position.

    Each of its `policies` has `mistake_rate`, `mistake_ci95`, `regret` and `regret_ci95`, and the
    same for each of the file's `sets`. `pairs` has the differences in the mistake rate, and
    `regret_pairs` those in regret. `units` says what regret is measured in, and `costliest` has
    each policy's moves of most regret.
    """

    def __str__(self) -> str:
        return tables.listings_text(_title(self), _listings(self), _notes(self))

    def _repr_html_(self) -> str:
        return notebook_html(_title(self), _listings(self), _notes(self))

    def __repr__(self) -> str:
        if self.of_scores:
            return short_repr(
                self, "regret", {p.spec: tables.number(p.regret) for p in self.policies}
            )
        rates = {one.spec: _percent(one.mistake_rate) for one in self.policies}
        return short_repr(self, "mistakes", rates)


def grading_report(folder: Path) -> Document:
    if read_results(folder).get("measure") == MEASURE:
        return exploitability_report(folder)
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
        plots=[plot for measure in _measures(result) if (plot := _plot(result, measure))],
        listings=listings,
        gallery=_gallery(result),
        facts=tables.sources(result.policies) | {"seed": str(result.seed)} | result.versions,
    )


def _title(result: Grading) -> str:
    return f"{tables.env_title(result.env, result.env_kwargs)}, {_basis(result)}"


def _basis(result: Grading) -> str:
    judged = f", valued by {result.reference}" if result.reference else ""
    if result.file:
        return f"{result.positions:,} positions of {Path(result.file).name}{judged}"
    kind = "positions" if judged else "solved positions"
    return f"{result.positions:,} {kind}, from games with seeds from {result.seed:,}{judged}"


def _notes(result: Grading) -> list[str]:
    worse = "win, draw or loss" if result.by_outcome else "exact value"
    worse = "value to the reference" if result.reference else worse
    notes = [
        f"A mistake is a move whose {worse} is worse than the best move's. Regret is what a move "
        f"gives up on average, in {result.units}."
    ]
    if result.reference:
        notes.append(
            "The reference's values are estimates, and the intervals do not allow for their "
            "errors. A policy that is stronger than the reference has regret too."
        )
    if result.of_scores:
        notes.append(
            "Rank by regret: the mistake rate counts the smallest loss as much as the largest."
        )
    if not result.file:
        notes.append("Each position is from a game of its own, and offers a mistake.")
    elif result.games == 1 < result.positions:
        notes.append("The positions come from one game, which gives no interval.")
    elif result.games < result.positions:
        notes.append(f"The intervals allow for the positions coming from {result.games:,} games.")
    if result.seconds_per_move:
        notes.append(tables.budget_note(result.seconds_per_move))
    notes += [note for name, note in _NOTES.items() if any(vars(p)[name] for p in result.policies)]
    return notes + result.notes


def _gallery(result: Grading) -> Gallery | None:
    groups: dict[str, list[Board]] = {}
    for move in result.costliest:
        heading = f"Regret {tables.number(move.regret)}"
        board = Board.of(result.scene, move.frame, move.player, heading, move.place, _lines(move))
        groups.setdefault(move.policy, []).append(board)
    note = f"Under each board is what each action gives up against the best, in {result.units}."
    return Gallery("Costliest moves", note, groups) if groups else None


def _lines(move: CostlyMove) -> list[TableLine]:
    lines = []
    for one in move.actions:
        role = "played" if one.action == move.action else "best" * (one.regret == 0)
        value = tables.number(one.regret, move.regret) if one.regret else "best"
        lines.append(
            TableLine(one.name, "illegal" if one.regret is None else value, role, one.cell)
        )
    return lines


def _measures(result: Grading) -> tuple[str, ...]:
    """The more telling first."""
    return ("regret", "mistakes") if result.of_scores else ("mistakes", "regret")


def _listings(result: Grading) -> list[Listing]:
    policies, measures = result.policies, _measures(result)
    scale = max(policy.regret or 0 for policy in policies)
    columns = ["positions", *(title for name in measures for title in (name, "95% interval"))]
    table = [["policy", *columns, "ms/move"]]
    for one in policies:
        time = tables.milliseconds(one.ms_per_move)
        table.append([one.spec, *_cells(one, measures, scale), time])
    tables.add_throughput(table, policies)
    tables.add_counts(table, policies, {"illegal_moves": "illegal moves", "failed": "failed"})
    listings = [Listing("Results", table)]
    if names := policies[0].sets:
        rows = [
            [n or "-", p.spec, *_cells(p.sets[n], measures, scale)] for n in names for p in policies
        ]
        listings.append(Listing("By set", [["set", "policy", *columns], *rows], 2))
    if result.regret_pairs if result.of_scores else result.pairs:
        listings.append(
            Listing("Paired differences, on the same positions", _pairs(result, scale), 2)
        )
    return listings


def _pairs(result: Grading, scale: float) -> tables.Table:
    """Each pair with the better policy first."""
    measure = "less regret by" if result.of_scores else "fewer mistakes by"
    table = [["policy", "against", measure, "95% interval", ""]]
    for pair in map(Pair.leader_first, result.regret_pairs if result.of_scores else result.pairs):
        if result.of_scores:
            gap = tables.number(pair.difference, scale), tables.interval(pair.ci95, scale)
        else:
            gap = _percent(pair.difference), tables.fine_percents(pair.ci95)
        table.append([pair.b, pair.a, *gap, "" if pair.ci95 and pair.ci95[0] > 0 else "not clear"])
    return table


def _cells(grade: Grade, measures: Sequence[str], scale: float) -> list[str]:
    cells = {
        "mistakes": (_percent(grade.mistake_rate), tables.fine_percents(grade.mistake_ci95)),
        "regret": (tables.number(grade.regret, scale), tables.interval(grade.regret_ci95, scale)),
    }
    return [f"{grade.positions:,}", *(cell for name in measures for cell in cells[name])]


def _percent(share: float | None) -> str:
    return "-" if share is None else "<0.01%" if 0 < share < 5e-5 else f"{share:.2%}"


def _plot(result: Grading, measure: str) -> Plot | None:
    policies = [policy for policy in result.policies if policy.regret is not None]
    is_regret = measure == "regret"
    if not policies or (is_regret and not result.of_scores):
        return None
    sets = {name or "-": [p.sets[name] for p in policies] for name in policies[0].sets}
    rows: list[tuple[str, Sequence[Grade]]] = [*sets.items(), ("all", policies)]
    labels = [policy.spec for policy in policies]

    def draw(canvas: figures.Canvas) -> None:
        names = canvas.shorten([name for name, _ in rows] if sets else labels)
        axes, dots = canvas.rows(names, 0.14 + 0.11 * len(policies) if sets else 0), []
        for index in range(len(policies)):
            ink, offset = figures.colour(index), 0.7 * ((index + 0.5) / len(policies) - 0.5)
            for row, (_, grades) in enumerate(rows):
                y, grade = row + offset if sets else index, grades[index]
                value = grade.regret if is_regret else grade.mistake_rate
                bounds = grade.regret_ci95 if is_regret else grade.mistake_ci95
                unit = 1 if is_regret else 100
                if bounds:
                    axes.plot([unit * end for end in bounds], (y, y), color=ink, lw=1.6)
                x = unit * (math.nan if value is None else value)
                dot = axes.plot(x, y, figures.marker(index), color=ink, ms=4.5, clip_on=False)
            dots += dot
        axes.set_xlim(left=0)
        figures.number_axis(axes, "x", "Regret a move" if is_regret else "Mistakes (%)")
        if sets:
            canvas.legend(dots, labels)

    shown = (
        "What a move gives up on average" if is_regret else "The share of moves that were mistakes"
    )
    caption = f"{shown}, with its 95% interval. Further left is better."
    return Plot(measure, "Regret" if is_regret else "Mistake rate", caption, draw)
