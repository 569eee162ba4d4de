"""The report of a tournament."""

import sys
from pathlib import Path

import numpy as np

from plyground.core.game import AnyGame
from plyground.envs.registry import game_arguments, make_game
from plyground.policies.stored import stored_env
from plyground.report import crosstables, figures, tables
from plyground.report.comparison import failures_listing, read_replays
from plyground.report.document import Document, Listing, Plot
from plyground.report.figures import colour, short
from plyground.report.results import Tournament, load_tournament
from plyground.runs.records import matches
from plyground.runs.records.replays import Recorder, Replay, write_replays
from plyground.runs.records.tournament import Standing
from plyground.util.errors import PlygroundError
from plyground.util.text import printable

_MOST_FORFEITS = 50


def tournament_report(folder: Path) -> Document:
    result = load_tournament(folder)
    summary = f"{len(result.games):,} games from {result.opening_moves}-move random openings, "
    summary += "each played from both seats"
    if result.seconds_per_move:
        summary += f", at {1e3 * result.seconds_per_move:g} ms a move"
    note = "A draw scores half. Ratings average zero. Intervals are 95%."
    document = Document(
        kind="Tournament",
        title=tables.env_title(result.env, result.env_kwargs),
        summary=f"{summary}.",
        table=Listing("Standings", crosstables.standings_table(result), note=note),
        listings=[Listing("Each pairing, with its interval", crosstables.cross_table(result))],
        notes=crosstables.notes(result),
        replays=_replays(result, folder),
        facts={p.spec: p.source for p in result.policies if p.source and p.source != p.spec},
    )
    document.facts |= {"seed": str(result.seed), **result.versions}
    rated = [one for one in result.policies if one.rating is not None]
    if ranked := sorted(rated, key=lambda one: -(one.rating or 0)):
        document.plots = [_ratings(ranked), _cross(result)]
    if result.forfeits:
        table = crosstables.forfeits_table(result)[: _MOST_FORFEITS + 1]
        document.listings.append(Listing("Forfeits", table, 3, "results.json lists them all."))
    if result.failures:
        document.listings.append(failures_listing(result.failures))
    return document


def _ratings(ranked: list[Standing]) -> Plot:
    figure = figures.interval_plot(
        [short(one.spec) for one in ranked],
        [one.rating or 0 for one in ranked],
        [one.rating_ci95 for one in ranked],
        "Elo rating",
        [colour(0)] * len(ranked),
    )
    return Plot("ratings", "Ratings", "Each rating with its 95% interval.", figure)


def _cross(result: Tournament) -> Plot:
    players = result.policies  # In the order, and with the numbers, of the cross table.
    scores = {(pair.a, pair.b): pair.score for pair in result.pairs}
    scores |= {(b, a): 1 - score for (a, b), score in scores.items()}
    shares = np.array([[scores.get((a.spec, b.spec), np.nan) for b in players] for a in players])
    numbers = [str(number) for number in range(1, len(players) + 1)]
    labels = [f"{short(one.spec, 22)} ({n})" for one, n in zip(players, numbers, strict=True)]
    columns = [f"({number})" for number in numbers]
    figure, axes = figures.share_grid(labels, columns, shares, "RdBu", abs(shares - 0.5) > 0.27)
    axes.set_xlabel("Opponent")
    return Plot("cross", "Head to head", "Each row's score against each column.", figure)


def _replays(result: Tournament, folder: Path) -> list[Replay]:
    """Each policy's quickest win and loss, kept in replays.json for when the rules are not here."""
    try:
        arguments = game_arguments(result.env_kwargs)
        game = make_game(stored_env(result.env, arguments, folder), **arguments)
        replays = []
        for one in result.policies:
            for title, score in (("win", 1), ("loss", 0)):
                own = [m for m in result.games if (one.spec, score) in _sides(m)]
                if own:
                    quickest = min(own, key=lambda m: (m.ending != "finished", len(m.actions)))
                    replays.append(_replay(game, quickest, one.spec, title))
    except PlygroundError as error:
        print(f"The replays are not drawn again. {printable(str(error))}", file=sys.stderr)
        return read_replays(folder)
    write_replays(folder, replays)
    return replays


def _sides(match: matches.Match) -> list[tuple[str, float]]:
    return [(match.first, match.result), (match.second, 1 - match.result)]


def _replay(game: AnyGame, match: matches.Match, label: str, title: str) -> Replay:
    seat = int(label != match.first)
    recorder = Recorder(game, label, match.seed)
    *states, last = matches.replay(game, match.seed, match.actions)
    for state, action in zip(states, match.actions, strict=True):
        recorder.show(state, 0)
        recorder.choose(action)
    recorder.show(last, 2 * _sides(match)[seat][1] - 1)
    replay = recorder.replay
    replay.title = f"quickest {title}, against {_sides(match)[1 - seat][0]}"
    replay.title += f" ({match.ending})" * (match.ending != "finished")
    replay.seat, replay.finished = seat, True
    return replay
