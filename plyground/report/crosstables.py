"""A tournament as tables of text, which the terminal and the reports share."""

from plyground.report.tables import (
    SIDE_BY_SIDE_NOTE,
    Listing,
    add_counts,
    add_throughput,
    milliseconds,
    percents,
)
from plyground.runs.records.ratings import is_bounded
from plyground.runs.records.statistics import Interval
from plyground.runs.records.tournament import TournamentRecord

_RESULT_COLUMNS = ("policy", "games", "won-drawn-lost", "score", "95% interval", "Elo")


def rules_text(result: TournamentRecord) -> str:
    text = (
        f"{result.opening_moves}-move random openings from seed {result.seed}, each from both seats"
    )
    text += f", {1e3 * result.seconds_per_move:g} ms a move" if result.seconds_per_move else ""
    return text + (f", at most {result.max_moves:,} more moves" if result.max_moves else "")


def standings(result: TournamentRecord) -> Listing:
    """The highest rating first."""
    table = [[*_RESULT_COLUMNS, "timeouts", "illegal", "ms/move", "slowest"]]
    ranked = sorted(result.policies, key=lambda one: (one.rating is None, -(one.rating or 0)))
    for one in ranked:
        rating = "-"
        if one.rating is not None and one.rating_ci95:
            rating = "{:+} [{:+}, {:+}]".format(*map(round, (one.rating, *one.rating_ci95)))
        record = f"{one.wins}-{one.draws - one.truncated}-{one.losses}"
        record = "-" if one.failed else record
        score = "-" if one.score is None else f"{one.score:.1%}"
        results = one.spec, f"{one.games:,}", record, score, percents(one.ci95), rating
        times = milliseconds(one.ms_per_move), milliseconds(one.slowest_ms)
        table.append([*results, str(one.timeouts), str(one.illegal_moves), *times])
    add_throughput(table, ranked)
    add_counts(table, ranked, {"repeats": "repeats", "failed": "failed", "truncated": "cut short"})
    return Listing(
        "Standings", table, note="A draw scores half. Ratings average zero. Intervals are 95%."
    )


def notes(result: TournamentRecord) -> list[str]:
    """What goes under the standings, wherever they are printed."""
    found = [SIDE_BY_SIDE_NOTE] * any(one.side_by_side for one in result.policies)
    if not is_bounded(result.points()):
        found.append(
            "Some policies took no point from those above them, so that gap in Elo may be "
            "larger than the intervals show."
        )
    if any(one.failed for one in result.policies):
        found.append(
            "A policy that raised in any game has no score or rating, since the games that it "
            "finished are no fair sample. Its games count in no one else's figures."
        )
    if any(one.repeats for one in result.policies):
        found.append(
            "A repeat is a deterministic game from an opening that came up before. Intervals and "
            "ratings count each such game once. More --opening-moves give more distinct games."
        )
    if any(one.truncated for one in result.policies):
        limit = f"{result.max_moves:,} moves after its opening" if result.max_moves else "the limit"
        found.append(
            f"A game that was cut short, at {limit}, is not among the drawn. It scores half, "
            "which pulls scores towards 50% and ratings towards zero."
        )
    return [*found, *result.notes]


def sides(result: TournamentRecord) -> tuple[list[str], list[str]]:
    """The rows and columns of a cross table: entrants and opponents, if only those met."""
    labels = [one.spec for one in result.policies]
    entrants, opponents = {pair.a for pair in result.pairs}, {pair.b for pair in result.pairs}
    if len(labels) <= 2 or entrants & opponents or not entrants:
        return labels, labels
    return [a for a in labels if a in entrants], [b for b in labels if b in opponents]


def pair_scores(result: TournamentRecord) -> dict[tuple[str, str], tuple[float, Interval]]:
    """What each scored against each other that it met."""
    scores = {(pair.a, pair.b): (pair.score, pair.ci95) for pair in result.pairs}
    return scores | {(b, a): (1 - s, (1 - hi, 1 - lo)) for (a, b), (s, (lo, hi)) in scores.items()}


def cross_listing(result: TournamentRecord) -> Listing:
    """Each row's score against each column. Columns go by the policies' numbers."""
    cells = {
        pair: f"{s:.0%} {percents(bounds)}" for pair, (s, bounds) in pair_scores(result).items()
    }
    numbers = {one.spec: number for number, one in enumerate(result.policies, 1)}
    rows, columns = sides(result)
    table = [["policy", *(f"against {numbers[label]}" for label in columns)]]
    table += [[f"{numbers[a]} {a}", *(cells.get((a, b), "-") for b in columns)] for a in rows]
    key = "; ".join(f"{numbers[label]} is {label}" for label in columns if label not in rows)
    return Listing("Each row's score, with its 95% interval", table, note=key and f"{key}.")


def forfeits_listing(result: TournamentRecord, most: int) -> Listing:
    table = [["policy", "against", "reason", "seed", "seat", "move"]]
    for one in result.forfeits[:most]:
        where = map(str, (one.seed, one.seat, one.move + 1))
        table.append([one.policy, one.opponent, f"{one.reason}: {one.detail}", *where])
    unlisted = len(result.forfeits) - most
    return Listing(
        "Forfeits", table, 3, f"{unlisted:,} more are in results.json and --json." * (unlisted > 0)
    )
