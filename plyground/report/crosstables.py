"""A tournament as tables of text, which the terminal and the reports share."""

from plyground.report.tables import SIDE_BY_SIDE_NOTE, Table, add_counts, percents, table_text
from plyground.runs.records.ratings import is_bounded
from plyground.runs.records.tournament import TournamentRecord
from plyground.util.text import printable

_FORFEITS_SHOWN = 20


def _milliseconds(ms: float | None) -> str:
    return "-" if ms is None else f"{ms:,.0f}" if ms >= 10 else f"{ms:.2g}" if ms >= 1e-3 else "0"


def standings_table(result: TournamentRecord) -> Table:
    """The highest rating first."""
    table = [
        [
            *("policy", "games", "won-drawn-lost", "score", "95% interval", "Elo"),
            *("timeouts", "illegal", "ms/move", "slowest"),
        ]
    ]
    ranked = sorted(result.policies, key=lambda one: (one.rating is None, -(one.rating or 0)))
    for one in ranked:
        rating = "-"
        if one.rating is not None and one.rating_ci95:
            rating = "{:+} [{:+}, {:+}]".format(*map(round, (one.rating, *one.rating_ci95)))
        table.append(
            [
                *(one.spec, f"{one.games:,}", f"{one.wins}-{one.draws}-{one.losses}"),
                *("-" if one.score is None else f"{one.score:.1%}", percents(one.ci95), rating),
                *(str(one.timeouts), str(one.illegal_moves)),
                *(
                    _milliseconds(ms) + "*" * one.side_by_side
                    for ms in (one.ms_per_move, one.slowest_ms)
                ),
            ]
        )
    add_counts(table, ranked, {"failed": "failed", "truncated": "cut short"})
    return table


def notes(result: TournamentRecord) -> list[str]:
    """What goes under the standings, wherever they are printed."""
    found = [SIDE_BY_SIDE_NOTE] * any(one.side_by_side for one in result.policies)
    if not is_bounded(result.points()):
        found.append(
            "Some policies took no point from those above them, so that gap in Elo may be "
            "larger than the intervals show."
        )
    if any(one.failed for one in result.policies):
        found.append("Failed games, in which a policy raised, are left out of every other figure.")
    if any(one.truncated for one in result.policies):
        found.append("A game that was cut short is a draw.")
    return [*found, *result.notes]


def cross_table(result: TournamentRecord) -> Table:
    """Each row's score against each column. Columns go by the rows' numbers.

    A column that would only repeat a row from the other side, as in a gauntlet, is left out.
    """
    cells = {}
    for pair in result.pairs:
        low, high = pair.ci95
        cells[pair.a, pair.b] = f"{pair.score:.0%} {percents(pair.ci95)}"
        cells[pair.b, pair.a] = f"{1 - pair.score:.0%} {percents((1 - high, 1 - low))}"
    numbers = {one.spec: str(number) for number, one in enumerate(result.policies, 1)}
    challengers = {pair.a for pair in result.pairs}
    is_gauntlet = len(numbers) > 2 and not challengers & {pair.b for pair in result.pairs}
    columns = [label for label in numbers if label in challengers or not is_gauntlet]
    table = [["policy", *(f"against {numbers[label]}" for label in columns)]]
    for label, number in numbers.items():
        table.append([f"{number} {label}", *(cells.get((label, other), "-") for other in columns)])
    return table


def forfeits_table(result: TournamentRecord) -> Table:
    table = [["policy", "against", "reason", "seed", "seat", "move"]]
    for one in result.forfeits:
        where = map(str, (one.seed, one.seat, one.move + 1))
        table.append([one.policy, one.opponent, f"{one.reason}: {one.detail}", *where])
    return table


def tournament_text(result: TournamentRecord) -> str:
    arguments = "".join(f" {name}={value}" for name, value in result.env_kwargs.items())
    limit = f", {1e3 * result.seconds_per_move:g} ms a move" if result.seconds_per_move else ""
    parts = [
        printable(
            f"{result.env}{arguments}, {result.opening_moves}-move random openings from seed "
            f"{result.seed}, each from both seats{limit}"
        ),
        table_text(standings_table(result)),
        "\n".join(map(printable, notes(result))),
        "Each row's score, with its 95% interval",
        table_text(cross_table(result)),
    ]
    if result.forfeits:
        parts += ["Forfeits", table_text(forfeits_table(result)[: _FORFEITS_SHOWN + 1], 3)]
    if (unlisted := len(result.forfeits) - _FORFEITS_SHOWN) > 0:
        parts.append(f"{unlisted:,} more are in results.json and --json.")
    return "\n\n".join(filter(None, parts))
