"""The report of a comparison."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from plyground.report import figures, snapshots, strength, tables
from plyground.report.document import Document, Plot
from plyground.report.figures import GREY, INK, Canvas
from plyground.report.passes import explanation, passes_plot, passes_table
from plyground.report.results import (
    Comparison,
    group_listings,
    load_results,
    opponent_name,
    opponent_text,
)
from plyground.report.series import Series, find_series
from plyground.report.tables import Listing
from plyground.runs.records import replays
from plyground.runs.records.comparison import PolicySummary
from plyground.runs.records.groups import Groups, resolve_groups
from plyground.util.errors import PlygroundError

_MOST_DOTS = 200
_MOST_TILES = 8
_MOST_ENTRIES_FOR_ALL_PAIRS = 4


def comparison_report(folder: Path, groups: Groups | None) -> Document:
    stored = load_results(folder)
    if not stored.policies:
        raise PlygroundError(f"The comparison in {folder} has no policies.")
    if groups is not None:
        stored.groups = resolve_groups(groups, [policy.spec for policy in stored.policies])
    training = snapshots.snapshot_series(stored, result := stored.grouped())
    games = max(policy.games for policy in stored.policies)
    summary = f"Every policy played the same {games:,} seeds, from {result.seed:,}"
    summary += f", for at most {result.max_moves:,} moves" if result.max_moves else ""
    summary += "."
    summary += f" {opponent_text(result)}" * (result.players > 1)
    if result.seconds_per_move:
        summary += f" {tables.budget_note(result.seconds_per_move)}"
    # The median of the games that a policy finished would be no fair sample either.
    failed = {policy.spec for policy in stored.policies if policy.failed}
    shown = [replay for replay in replays.read_replays(folder) if replay.policy not in failed]
    document = Document(
        kind="Comparison",
        title=tables.env_title(result.env, result.env_kwargs),
        summary=summary,
        table=tables.results_listing(result),
        notes=tables.notes(result),
        plots=_plots(stored, result, training),
        listings=group_listings(stored),
        replays=[_explained(replay, stored) for replay in shown],
        facts=tables.sources(stored.policies) | result.versions,
    )
    document.listings[:0] = tables.tile_listings(result.policies)
    if training:
        document.listings[:0] = snapshots.snapshot_listings(result, training)
        document.spreadsheets["snapshots.csv"] = snapshots.snapshot_rows(result, training)
    if result.pairs:
        pairs = tables.pairs_table(snapshots.with_telling_pairs(result, training))
        document.listings.append(Listing("Paired differences", pairs, 2))
    if any(policy.passes for policy in stored.policies):
        note = f"{explanation(stored.policies)} One that a limit cut short is left out."
        document.listings.append(Listing("Pass rates", passes_table(stored.policies), 1, note))
    if stored.groups:
        document.listings.append(Listing("Each run", tables.summary_table(stored)))
    if failures := result.failures:
        document.summary += f" {len(failures):,} game(s) failed."
        document.listings.append(tables.failures_listing(failures))
    return document


def _plots(stored: Comparison, result: Comparison, training: list[Series]) -> list[Plot]:
    if not (entries := [policy for policy in result.policies if policy.mean is not None]):
        return []
    members = {one.spec: stored.groups.get(one.spec, [one.spec]) for one in entries}
    specs = {name: [stored[run].source or run for run in runs] for name, runs in members.items()}
    earlier = {label for one in training for label in list(one.values)[:-1]}
    series = find_series({name: own for name, own in specs.items() if name not in earlier})
    lines = strength.lines_of(entries, [*training, *series])
    inks = strength.inks_of(lines)
    inks |= {run: inks[name] for name, runs in members.items() for run in runs}
    drawn = [snapshots.snapshots_plot(entries, lines, training, inks)]
    latest = [policy for policy in entries if policy.spec not in earlier]
    drawn += [strength.strength_plot(latest, lines), strength.scaling_plot(latest, lines, series)]
    drawn += [_scores(result, entries, inks), _tiles(entries), passes_plot(stored.policies, inks)]
    drawn.append(_pairs(result))
    return [plot for plot in drawn if plot]


def _explained(replay: replays.Replay, stored: Comparison) -> replays.Replay:
    """With what the results know of it."""
    replay.opponent = opponent_name(stored) * (stored.players > 1)
    game = next(
        (g for g in stored.games if (g.policy, g.seed) == (replay.policy, replay.seed)), None
    )
    if not game:
        return replay
    if game.forfeited:
        replay.ending = f"{game.policy} forfeits by an illegal move"
        replay.finished = False  # Or the page would name a winner by the points.
    elif game.truncated and replay.first_move + len(replay.actions) == game.moves:
        is_ours = game.moves == stored.max_moves
        replay.ending = (
            f"Cut short by {f'the limit of {game.moves:,} moves' if is_ours else 'the env'}"
        )
    if replay.title == "median game":
        if game.score != (median := stored[game.policy].median):
            replay.note = "This is the better of the two middle games. "
            replay.note += f"The median, {median:,.10g}, is halfway between them."
        for name in (name for name, runs in stored.groups.items() if game.policy in runs):
            replay.note += f" The table's median is of all the runs of {name} together."
    return replay


def _scores(result: Comparison, entries: Sequence[PolicySummary], inks: Mapping[str, str]) -> Plot:
    scores = [np.sort(result.scores(policy.spec)) for policy in entries]

    def draw(canvas: Canvas) -> None:
        axes = canvas.rows(canvas.shorten([policy.spec for policy in entries]), 0.42)
        jitter = np.random.default_rng(0)
        for row, (policy, own) in enumerate(zip(entries, scores, strict=True)):
            dots = own[figures.evenly(len(own), _MOST_DOTS)]
            heights = row + jitter.uniform(-0.2, 0.2, len(dots))
            axes.plot(dots, heights, "o", color=inks[policy.spec], markersize=2.8, mew=0, alpha=0.5)
            low, median, high = np.percentile(own, [25, 50, 75])
            top, bottom = row - 0.3, row + 0.3
            axes.plot(
                [low, high, high, low, low], [top, top, bottom, bottom, top], color=INK, lw=0.7
            )
            axes.plot([median, median], [top, bottom], color=INK, lw=1.6, solid_capstyle="butt")
            axes.plot(policy.mean or 0, row, "D", color="white", mec=INK, markersize=4.5)
        log = figures.spans_decades([float(np.median(own)) for own in scores])
        figures.number_axis(axes, "x", "Score", log and min(own[0] for own in scores) > 0)

    caption = "A dot for each game, a box for the quartiles and median, and a diamond for the mean."
    if max(map(len, scores)) > _MOST_DOTS:
        caption += f" Beyond {_MOST_DOTS} games, the dots are evenly spaced quantiles."
    return Plot("scores", "Score distributions", caption, draw)


def _tiles(entries: Sequence[PolicySummary]) -> Plot | None:
    rates = [policy.tile_rates for policy in entries]
    if not (tiles := tables.telling_tiles(entries, _MOST_TILES)):
        return None
    while len(tiles) > 4 and all(own.get(tiles[1]) == 1 for own in rates):
        del tiles[0]  # One column that every game reached says enough.
    shares = np.array([[own.get(tile, 0.0) for tile in tiles] for own in rates])
    bounds = [[tables.tile_interval(policy, tile) for tile in tiles] for policy in entries]

    def draw(canvas: Canvas) -> None:
        axes = canvas.rows(canvas.shorten([policy.spec for policy in entries]), 0.36)
        figures.share_grid(axes, tiles, shares, "Blues", shares > 0.55, bounds)
        axes.set_xlabel("Tile")

    caption = "The share of games that reached each tile"
    caption += ", and its 95% interval." if any(policy.tile_ci95 for policy in entries) else "."
    return Plot(
        "tiles", "Tile rates", caption, draw, Listing("", tables.tiles_table(entries, tiles))
    )


def _pairs(result: Comparison) -> Plot | None:
    entries = (policy for policy in result.policies if policy.mean is not None)
    ranked = sorted(entries, key=lambda policy: -(policy.mean or 0))
    rank = {policy.spec: place for place, policy in enumerate(ranked)}
    is_few = len(ranked) <= _MOST_ENTRIES_FOR_ALL_PAIRS
    pairs = [pair.leader_first() for pair in result.pairs]
    pairs = [p for p in pairs if p.a in rank and p.b in rank]
    pairs = [p for p in pairs if is_few or abs(rank[p.a] - rank[p.b]) == 1]
    pairs.sort(key=lambda pair: (rank[pair.a], rank[pair.b]))
    if not pairs:
        return None

    def draw(canvas: Canvas) -> None:
        short = dict(zip(rank, canvas.shorten(list(rank)), strict=True))
        axes = canvas.rows([f"{short[pair.a]}\n− {short[pair.b]}" for pair in pairs])
        axes.axvline(0, color=GREY, linewidth=1)
        inks = [INK if pair.ci95 and pair.ci95[0] > 0 else GREY for pair in pairs]
        for row, pair in enumerate(pairs):
            if pair.run_range and not pair.ci95:
                figures.draw_runs(axes, pair.run_range, (row, row), GREY)
        figures.interval_rows(axes, [p.difference for p in pairs], [p.ci95 for p in pairs], inks)
        figures.number_axis(axes, "x", "Difference in mean")

    caption = "Each pair" if is_few else "Each policy against the next best"
    caption += ", with a 95% interval. Grey where the interval includes zero."
    if any(pair.run_range and not pair.ci95 for pair in pairs):
        caption += " With too few runs for an interval, a dotted line is the range over the runs."
    return Plot("differences", "Paired differences", caption, draw)
