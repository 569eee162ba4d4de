"""The report of a tournament."""

import sys
from itertools import zip_longest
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
        listings=crosstables.head_to_head(result),
        notes=crosstables.notes(result),
        replays=_replays(result, folder),
        facts=tables.sources(result.policies) | result.versions,
    )
    if ranked := [one for one in crosstables.ranked(result) if one.score is not None]:
        document.plots = [_ratings(ranked), _cross(result)] if result.is_rated else []
        document.plots += [_points(ranked)] if result.meetings else []
        if not result.is_rated and crosstables.has_winners(result):
            document.plots.append(_wins(ranked, result.players))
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


def _points(ranked: list[Standing]) -> Plot:
    def draw(canvas: Canvas) -> None:
        axes = canvas.rows(canvas.shorten([one.spec for one in ranked]))
        means, bounds = [o.mean_points or 0 for o in ranked], [o.points_ci95 for o in ranked]
        figures.interval_rows(axes, means, bounds, [colour(0)] * len(ranked))
        figures.number_axis(axes, "x", "Points a game")

    return Plot("points", "Mean points", "Each policy's mean, with its 95% interval.", draw)


def _wins(ranked: list[Standing], players: int) -> Plot:
    def draw(canvas: Canvas) -> None:
        axes = canvas.rows(canvas.shorten([one.spec for one in ranked]))
        axes.axvline(100 / players, color=figures.GREY, linewidth=1, linestyle="--")
        bounds = [one.ci95 and (100 * one.ci95[0], 100 * one.ci95[1]) for one in ranked]
        shares = [100 * (one.score or 0) for one in ranked]
        figures.interval_rows(axes, shares, bounds, [colour(0)] * len(ranked))
        figures.number_axis(axes, "x", "Share of wins (%)")

    caption = f"With 95% intervals. The dashed line is a fair share, one game in {players}."
    return Plot("wins", "Share of wins", caption, draw)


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
    """Two games of each policy, kept in replays.json for when the rules are not here."""
    try:
        arguments = game_arguments(result.env, result.env_kwargs)
        game = make_game(stored_env(result.env, arguments, folder), **arguments)
        replays = [
            _replay(game, result, match, seat, title)
            for one in result.policies
            for title, (match, seat) in _telling_games(result, one.spec).items()
        ]
    except PlygroundError as error:
        print(f"The replays are not drawn again. {printable(str(error))}", file=sys.stderr)
        return read_replays(folder)
    with report_folder(folder):
        write_replays(folder, replays)
    return replays


def _telling_games(result: Tournament, label: str) -> dict[str, tuple[matches.Match, int]]:
    """Its best and worst by points, or its quickest win and loss. Each with the seat it had."""
    own = [(m, n) for m in result.games for n, seated in enumerate(m.policies) if seated == label]
    own.sort(key=lambda one: (one[0].ending != matches.FINISHED, len(one[0].actions)))
    if own and not result.is_rated:
        best, worst = (pick(own, key=lambda one: one[0].points[one[1]]) for pick in (max, min))
        return {"best game": best} | ({} if worst is best else {"worst game": worst})
    quickest = {match.results[seat]: (match, seat) for match, seat in reversed(own)}
    wanted = {"win": 1, "loss": 0} if quickest.keys() - {0.5} else {"game": 0.5}
    return {f"quickest {name}": quickest[won] for name, won in wanted.items() if won in quickest}


def _replay(
    game: AnyGame, result: Tournament, match: matches.Match, seat: int, title: str
) -> Replay:
    recorder = Recorder(game, match.policies[seat], match.seed, seat=seat, shows_all=True)
    for played, action in zip_longest(
        matches.replay(game, match.seed, match.actions), match.actions
    ):
        points = matches.points_in(played)
        if action is None:  # A forfeit changes them.
            points = match.points or tuple(2 * share - 1 for share in match.results)
        recorder.show(played.state, points[seat], points if result.has_margins else ())
        if action is not None:
            recorder.choose(action)
    replay = recorder.replay
    replay.names, replay.opening = list(match.policies), result.opening_moves
    replay.winners = [n for n, share in enumerate(match.results) if share]
    replay.title, replay.finished = title, match.ending != matches.MAX_MOVES
    if game.players == 2:
        replay.opponent = match.policies[1 - seat]
        replay.title += f", against {replay.opponent}"
    replay.ending = _ending(result, match)
    return replay


def _ending(result: Tournament, match: matches.Match) -> str:
    if match.ending == matches.MAX_MOVES:
        return "Cut short by the limit on moves, and scored as a tie"
    did = {matches.TIMEOUT: "ran out of time", matches.ILLEGAL: "chose an illegal move"}
    if match.ending not in did:
        return ""
    if result.is_duel:
        return f"{match.policies[int(match.result)]} {did[match.ending]}"
    return f"A player {did[match.ending]}, and its seat then moved at random"
