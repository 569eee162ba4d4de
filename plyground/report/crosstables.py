"""A tournament as tables of text, which the terminal and the reports share."""

import itertools

from plyground.report.tables import (
    SIDE_BY_SIDE_NOTE,
    Listing,
    add_counts,
    add_throughput,
    interval,
    milliseconds,
    number,
    percents,
)
from plyground.runs.records.ratings import is_bounded
from plyground.runs.records.statistics import Interval
from plyground.runs.records.tournament import Standing, TournamentRecord

_COUNTS = {"repeats": "repeats", "failed": "failed", "truncated": "cut short"}
_MOST_ENTRANTS_FOR_ALL_LEADS = 5


def rules_text(result: TournamentRecord) -> str:
    start = "deals" if result.has_chance else "games"
    start = f"{result.opening_moves}-move random openings" if result.opening_moves else start
    seats = "from both seats" if result.players == 2 else f"rotated through {result.players} seats"
    text = f"{start} from seed {result.seed}, each {seats}"
    text += f", {1e3 * result.seconds_per_move:g} ms a move" if result.seconds_per_move else ""
    return text + (f", at most {result.max_moves:,} more moves" if result.max_moves else "")


def ranked(result: TournamentRecord) -> list[Standing]:
    """The highest rating first, or else the most points."""
    keys = {o.spec: o.rating if result.is_rated else o.mean_points for o in result.policies}
    return sorted(result.policies, key=lambda o: (keys[o.spec] is None, -(keys[o.spec] or 0)))


def has_winners(result: TournamentRecord) -> bool:
    """Not so in a co-operative game, in which all score alike."""
    return result.is_duel or any(len(set(game.points)) > 1 for game in result.games)


def points_scale(result: TournamentRecord) -> float:
    """What sets the decimals of points: their intervals, since means may all be near zero."""
    ends = (end for one in result.policies for end in one.points_ci95 or [one.mean_points or 0])
    return 10 * max(map(abs, ends), default=0)


def standings(result: TournamentRecord) -> Listing:
    rows, scale = ranked(result), points_scale(result)
    columns = [["policy", *(one.spec for one in rows)], ["games", *(f"{o.games:,}" for o in rows)]]
    points = [
        ["mean points", *(number(one.mean_points, scale) for one in rows)],
        ["points' 95% interval", *(interval(one.points_ci95, scale) for one in rows)],
    ]
    name, whose = ("score", "") if result.is_rated else ("share of wins", "share's ")
    wins = [
        [name, *("-" if one.score is None else f"{one.score:.1%}" for one in rows)],
        [f"{whose}95% interval", *(percents(one.ci95) for one in rows)],
    ]
    if result.is_rated:
        columns += [["won-drawn-lost", *map(_record, rows)], *wins, ["Elo", *map(_rating, rows)]]
        columns += points * result.has_margins
        columns += [["timeouts", *(str(one.timeouts) for one in rows)]]
        columns += [["illegal", *(str(one.illegal_moves) for one in rows)]]
    else:
        columns += points + wins * has_winners(result)
    columns.append(["ms/move", *(milliseconds(one.ms_per_move) for one in rows)])
    columns.append(["slowest", *(milliseconds(one.slowest_ms) for one in rows)])
    table = [list(row) for row in zip(*columns, strict=True)]
    add_throughput(table, rows)
    fouls = {} if result.is_rated else {"timeouts": "timeouts", "illegal_moves": "illegal"}
    add_counts(table, rows, fouls | _COUNTS)
    note = "A draw scores half. Ratings average zero. Intervals are 95%."
    return Listing("Standings", table, note=note * result.is_rated)


def _record(one: Standing) -> str:
    return "-" if one.failed else f"{one.wins}-{one.draws - one.truncated}-{one.losses}"


def _rating(one: Standing) -> str:
    if one.rating is None or not one.rating_ci95:
        return "-"
    return "{:+} [{:+}, {:+}]".format(*map(round, (one.rating, *one.rating_ci95)))


def _meaning(result: TournamentRecord) -> list[str]:
    """What the figures of a tournament with no ratings are."""
    found = []
    if has_winners(result):
        found.append(
            "The most points win a game, and those who tie share the win. A fair share is "
            f"{1 / result.players:.1%}."
        )
    elif any(one.mean_points is not None for one in result.policies):
        found.append(
            "All the players scored alike in every game, so no one won, and a policy's points are "
            "those of its tables. To try each with the same partners, name those with --opponent."
        )
    if result.is_duel:
        found.append("There is no Elo: it counts wins, and here some wins are worth more.")
    if any(len(set(game.policies)) < result.players for game in result.games):
        found.append("Where a policy had several seats at a table, its figures are for one seat.")
    if result.forfeits and not result.is_duel:
        found.append(
            "After a late or illegal move, that seat moves at random, has no share in the win, "
            "and gets no more than the worst score of random games."
        )
    return found


def notes(result: TournamentRecord) -> list[str]:
    """What goes under the standings, wherever they are printed."""
    found = [] if result.is_rated else _meaning(result)
    found += [SIDE_BY_SIDE_NOTE] * any(one.side_by_side for one in result.policies)
    if result.is_rated and not is_bounded(result.points()):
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
        effect = "counts with the points that it had then, and all its players share the win."
        if result.is_rated:
            effect = (
                "is not among the drawn. It scores half, which pulls scores towards 50% and "
                "ratings towards zero."
            )
        found.append(f"A game that was cut short, at {limit}, {effect}")
    return [*found, *result.notes]


def sides(result: TournamentRecord) -> tuple[list[str], list[str]]:
    """The rows and columns of a cross table: entrants and opponents, if only those met."""
    labels = [one.spec for one in result.policies]
    place = {label: n for n, label in enumerate(labels)}
    met = [(pair.a, pair.b) for pair in result.pairs]
    met += [(one.a, one.b) for one in result.meetings if place[one.a] < place[one.b]]
    entrants, opponents = {a for a, _ in met}, {b for _, b in met}
    if len(labels) <= 2 or entrants & opponents or not entrants:
        return labels, labels
    return [a for a in labels if a in entrants], [b for b in labels if b in opponents]


def pair_scores(result: TournamentRecord) -> dict[tuple[str, str], tuple[float, Interval]]:
    """What each scored against each other that it met."""
    scores = {(pair.a, pair.b): (pair.score, pair.ci95) for pair in result.pairs}
    return scores | {(b, a): (1 - s, (1 - hi, 1 - lo)) for (a, b), (s, (lo, hi)) in scores.items()}


def cross_listing(result: TournamentRecord) -> Listing:
    cells = {
        pair: f"{s:.0%} {percents(bounds)}" for pair, (s, bounds) in pair_scores(result).items()
    }
    return _crossed(result, "Each row's score, with its 95% interval", cells)


def head_to_head(result: TournamentRecord) -> list[Listing]:
    """How each policy did against each other, by wins or by points or both."""
    listings, scale = [cross_listing(result)] if result.is_rated else [], points_scale(result)
    if result.meetings and result.players == 2:
        cells = {
            (one.a, one.b): f"{number(one.mean_points, scale)} {interval(one.points_ci95, scale)}"
            for one in result.meetings
        }
        listings.append(_crossed(result, "Each row's mean points, with its 95% interval", cells))
    elif result.meetings and has_winners(result):
        listings.append(_leads(result, scale))
    return listings


def _leads(result: TournamentRecord, scale: float) -> Listing:
    """With many entrants, each against the next that it met in the standings."""
    place = {one.spec: n for n, one in enumerate(ranked(result))}
    met = sorted(result.meetings, key=lambda one: (place[one.a], place[one.b]))
    met = [one for one in met if place[one.a] < place[one.b]]
    if len(place) > _MOST_ENTRANTS_FOR_ALL_LEADS:
        met = [next(own) for _, own in itertools.groupby(met, lambda one: one.a)]
    table = [["policy", "against", "games", "ahead by", "95% interval", ""]]
    for one in met:
        is_clear = one.lead_ci95 and not one.lead_ci95[0] <= 0 <= one.lead_ci95[1]
        lead = number(one.lead, scale), interval(one.lead_ci95, scale)
        table.append([one.a, one.b, f"{one.games:,}", *lead, "" if is_clear else "not clear"])
    return Listing("Leads in points, in the games that both played", table, 2)


def _crossed(result: TournamentRecord, title: str, cells: dict[tuple[str, str], str]) -> Listing:
    """Each row against each column. Columns go by the policies' numbers."""
    numbers = {one.spec: n for n, one in enumerate(result.policies, 1)}
    rows, columns = sides(result)
    table = [["policy", *(f"against {numbers[label]}" for label in columns)]]
    table += [[f"{numbers[a]} {a}", *(cells.get((a, b), "-") for b in columns)] for a in rows]
    key = "; ".join(f"{numbers[label]} is {label}" for label in columns if label not in rows)
    return Listing(title, table, note=key and f"{key}.")


def forfeits_listing(result: TournamentRecord, most: int) -> Listing:
    table = [["policy", "against", "reason", "seed", "seat", "move"]]
    for one in result.forfeits[:most]:
        where = map(str, (one.seed, one.seat, one.move + 1))
        table.append([one.policy, one.opponent, f"{one.reason}: {one.detail}", *where])
    unlisted = len(result.forfeits) - most
    return Listing(
        "Forfeits", table, 3, f"{unlisted:,} more are in results.json and --json." * (unlisted > 0)
    )
