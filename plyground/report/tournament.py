"""The report of a tournament."""

import sys
from pathlib import Path

import numpy as np

from plyground.core.game import AnyGame
from plyground.envs.registry import game_arguments, make_game
from plyground.policies.stored import stored_env
from plyground.report import crosstables, figures, tables
from plyground.report.document import Document, Plot
from plyground.report.figures import Canvas, colour
from plyground.report.results import Tournament, load_tournament
from plyground.runs.folder import report_folder
from plyground.runs.records import matches
from plyground.runs.records.replays import Recorder, Replay, read_replays, write_replays
from plyground.runs.records.tournament import Standing
from plyground.util.errors import PlygroundError
from plyground.util.text import printable

_MOST_FORFEITS = 50


def tournament_report(folder: Path) -> Document:
    result = load_tournament(folder)
    document = Document(
        kind="Tournament",
        title=tables.env_title(result.env, result.env_kwargs),
        summary=f"{len(result.games):,} games: {crosstables.rules_text(result)}.",
        table=crosstables.standings(result),
        listings=[crosstables.cross_listing(result)],
        notes=crosstables.notes(result),
        replays=_replays(result, folder),
        facts=tables.sources(result.policies) | result.versions,
    )
    rated = [one for one in result.policies if one.rating is not None]
    if ranked := sorted(rated, key=lambda one: -(one.rating or 0)):
        document.plots = [_ratings(ranked), _cross(result)]
    if result.forfeits:
        document.listings.append(crosstables.forfeits_listing(result, _MOST_FORFEITS))
    if result.failures:
        document.listings.append(tables.failures_listing(result.failures))
    return document


def _ratings(ranked: list[Standing]) -> Plot:
    def draw(canvas: Canvas) -> None:
        axes = canvas.rows(canvas.shorten([one.spec for one in ranked]))
        ratings, bounds = [one.rating or 0 for one in ranked], [one.rating_ci95 for one in ranked]
        figures.interval_rows(axes, ratings, bounds, [colour(0)] * len(ranked))
        figures.number_axis(axes, "x", "Elo rating")

    return Plot("ratings", "Ratings", "Each rating with its 95% interval.", draw)


def _cross(result: Tournament) -> Plot:
    numbers = {one.spec: f"({n})" for n, one in enumerate(result.policies, 1)}  # As in the table.
    (rows, columns), listing = crosstables.sides(result), crosstables.cross_listing(result)
    scores = {pair: score for pair, (score, _) in crosstables.pair_scores(result).items()}
    shares = np.array([[scores.get((a, b), np.nan) for b in columns] for a in rows])

    def draw(canvas: Canvas) -> None:
        short = dict(zip(numbers, canvas.shorten(list(numbers)), strict=True))
        canvas.figure.set_figwidth(max(figures.WIDTH, 2.2 + 0.34 * len(columns)))
        axes = canvas.rows([f"{short[label]} {numbers[label]}" for label in rows], 0.36)
        heads = [numbers[label] for label in columns]
        figures.share_grid(axes, heads, shares, "RdBu", abs(shares - 0.5) > 0.27)
        key = (f"{numbers[b]} {short[b]}".replace("\n", "") for b in columns if b not in rows)
        axes.set_xlabel("\n".join(["Opponent", *key]), size=8)

    caption = f"Each row's score against each column. {listing.note}"
    return Plot("cross", "Head to head", caption, draw, listing)


def _replays(result: Tournament, folder: Path) -> list[Replay]:
    """Each policy's quickest win and loss, kept in replays.json for when the rules are not here."""
    try:
        arguments = game_arguments(result.env, result.env_kwargs)
        game = make_game(stored_env(result.env, arguments, folder), **arguments)
        replays = []
        for one in result.policies:
            wanted = {"win": 1, "loss": 0} if one.wins or one.losses else {"game": 0.5}
            for title, score in wanted.items():
                if own := [m for m in result.games if (one.spec, score) in _sides(m)]:
                    quickest = min(
                        own, key=lambda m: (m.ending != matches.FINISHED, len(m.actions))
                    )
                    replays.append(_replay(game, result, quickest, one.spec, f"quickest {title}"))
    except PlygroundError as error:
        print(f"The replays are not drawn again. {printable(str(error))}", file=sys.stderr)
        return read_replays(folder)
    with report_folder(folder):
        write_replays(folder, replays)
    return replays


def _sides(match: matches.Match) -> list[tuple[str, float]]:
    return [(match.first, match.result), (match.second, 1 - match.result)]


def _replay(
    game: AnyGame, result: Tournament, match: matches.Match, label: str, title: str
) -> Replay:
    seat = int(label != match.first)
    recorder = Recorder(game, label, match.seed, finds_replies=False)
    *states, last = matches.replay(game, match.seed, match.actions)
    for state, action in zip(states, match.actions, strict=True):
        recorder.show(state, 0)
        recorder.choose(action)
    recorder.show(last, 2 * _sides(match)[seat][1] - 1)
    replay, loser = recorder.replay, _sides(match)[int(match.result)][0]
    replay.seat, replay.opponent = seat, _sides(match)[1 - seat][0]
    replay.title = f"{title}, against {replay.opponent}"
    replay.opening, replay.finished = result.opening_moves, match.ending != matches.MAX_MOVES
    replay.ending = {
        matches.TIMEOUT: f"{loser} ran out of time",
        matches.ILLEGAL: f"{loser} chose an illegal move",
        matches.MAX_MOVES: "Cut short by the limit on moves, and scored half each",
    }.get(match.ending, replay.ending)
    return replay
