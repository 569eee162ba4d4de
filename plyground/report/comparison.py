"""The report of a comparison."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pydantic
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from plyground.report import figures, tables
from plyground.report.document import Document, Listing, Plot
from plyground.report.figures import GREY, INK, colour, short
from plyground.report.results import Comparison, load_results
from plyground.runs.records import replays
from plyground.runs.records.comparison import PolicySummary
from plyground.runs.records.failures import Failure
from plyground.runs.records.groups import Groups, resolve_groups
from plyground.runs.records.stored import MAX_RESULTS_BYTES
from plyground.util.errors import PlygroundError
from plyground.util.files import read_json

_MARKERS = "osD^v"
_MOST_DOTS = 200
_MOST_TILES = 9
_MOST_ENTRIES_FOR_ALL_PAIRS = 4
_MOST_FAILURES = 20

#: An entry that finished a game, and its colour.
Entries = Sequence[tuple[PolicySummary, str]]


def comparison_report(folder: Path, groups: Groups | None) -> Document:
    stored = load_results(folder)
    if not stored.policies:
        raise PlygroundError(f"The comparison in {folder} has no policies.")
    if groups is not None:
        stored.groups = resolve_groups(groups, [policy.spec for policy in stored.policies])
    result = stored.grouped()
    note = "Intervals are 95%."
    if tables.telling_tiles(result.policies):
        note += " A tile's column is the share of games that reached it."
    games = max(policy.games for policy in stored.policies)
    document = Document(
        kind="Comparison",
        title=tables.env_title(result.env, result.env_kwargs),
        summary=f"Every policy played the same {games:,} seeds, from {result.seed:,}.",
        table=Listing("Results", tables.summary_table(result), note=note),
        notes=tables.notes(result),
        replays=read_replays(folder),
        facts={p.spec: p.source for p in stored.policies if p.source and p.source != p.spec},
    )
    limits = {"seconds a move": result.seconds_per_move, "moves at most": result.max_moves}
    document.facts |= {name: f"{value:,}" for name, value in limits.items() if value}
    document.facts |= result.versions
    entries = [(p, colour(i)) for i, p in enumerate(result.policies) if result.scores(i)]
    if entries:
        drawn = _strength(entries), _scores(result, entries), _tiles(entries), _pairs(result)
        document.plots = [plot for plot in drawn if plot]
    if result.pairs:
        document.listings.append(Listing("Paired differences", tables.pairs_table(result), 2))
    if stored.groups:
        document.listings.append(Listing("Each run", tables.summary_table(stored)))
    if failures := result.failures:
        document.summary += f" {len(failures):,} game(s) failed, and are left out of the figures."
        document.listings.append(failures_listing(failures))
    return document


def failures_listing(failures: Sequence[Failure]) -> Listing:
    rows = [[f.policy, f.error, str(f.seed), str(f.move)] for f in failures[:_MOST_FAILURES]]
    table = [["policy", "error", "seed", "move"], *rows]
    return Listing("Failed games", table, 2, "results.json lists them all.")


def read_replays(folder: Path) -> list[replays.Replay]:
    path = folder / replays.REPLAYS_FILE
    if not path.exists():
        return []
    stored = read_json(path, MAX_RESULTS_BYTES, replays.FORMAT).get("replays")
    try:
        read = pydantic.TypeAdapter(list[replays.Replay]).validate_python(stored)
        if all(len(one.frames) == len(one.scores) == len(one.actions) + 1 for one in read):
            return read
    except pydantic.ValidationError:
        pass
    raise PlygroundError(f"{path} is damaged. Delete it to draw the report without replays.")


def _strength(entries: Entries) -> Plot | None:
    timed = [(p, ink) for p, ink in entries if p.ms_per_move and p.mean is not None]
    if len(timed) < 2:
        return None
    figure, axes = figures.new_axes(3.5)
    points = [(p.ms_per_move or 0.0, p.mean or 0.0) for p, _ in timed]
    log = figures.spans_decades([mean for _, mean in points]) and all(
        not p.ci95 or p.ci95[0] > 0 for p, _ in timed
    )
    dots = []
    for (policy, ink), (ms, mean) in zip(timed, points, strict=True):
        axes.plot([ms, ms], policy.ci95 or (mean, mean), color=ink, linewidth=1.5)
        dots += axes.plot(ms, mean, "o", color=ink, markersize=6, markeredgecolor="white", mew=0.6)
    times = [ms for ms, _ in points]
    margin = max(2.0, (max(times) / min(times)) ** 0.1)
    axes.set_xlim(min(times) / margin, max(times) * margin)
    axes.margins(y=0.12)
    figures.number_axis(axes, "x", "Milliseconds a move", log=True)
    figures.number_axis(axes, "y", "Mean score", log)
    labels = [(short(policy.spec, 30), figures.darker(ink)) for policy, ink in timed]
    if not _label_points(axes, points, labels):
        for index, dot in enumerate(dots):
            dot.set_marker(_MARKERS[index % len(_MARKERS)])
        names = [short(policy.spec, 32) for policy, _ in timed]
        figure.legend(dots, names, loc="outside lower center", ncols=2, fontsize=8)
        figure.set_figheight(3.4 + 0.14 * len(timed))
    caption = "Mean score with its 95% interval. Higher and further left is better."
    return Plot("strength", "Strength against time", caption, figure)


def _label_points(
    axes: Axes, points: Sequence[tuple[float, float]], labels: Sequence[tuple[str, str]]
) -> bool:
    """Put each label in a free place beside its point, or none if there is no room for all."""
    axes.figure.draw_without_rendering()  # type: ignore[union-attr]
    frame, scale = axes.get_window_extent(), axes.figure.dpi / 72
    taken = [line.get_window_extent().padded(2) for line in axes.lines]
    for point, (label, ink) in zip(points, labels, strict=True):
        text = axes.annotate(label, point, (0, 0), textcoords="offset points", size=8, color=ink)
        text.set(ha="center", va="center", in_layout=False)
        box = text.get_window_extent()
        across, up = box.width / 2 + 7 * scale, box.height / 2 + 6 * scale
        sides = [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (1, -1), (-1, 1), (-1, -1)]
        offsets = [(x * across, y * up) for x, y in sides]
        # Above or below an interval, and flush with the point where the frame is near.
        offsets += [
            (x * (across - 14 * scale), y * up * far)
            for far in (1, 1.5)
            for x in (0, 1, -1)
            for y in (1, -1)
        ]

        def cost(offset: tuple[float, float], box: Bbox = box) -> float:
            moved = box.translated(*offset)
            outside = moved.width * moved.height - _overlap(moved, frame)
            return round(3 * outside + sum(_overlap(moved, other) for other in taken))

        x, y = min(offsets, key=cost)
        if cost((x, y)) > 0.03 * box.width * box.height:
            for placed in list(axes.texts):
                placed.remove()
            return False
        text.xyann = x / scale, y / scale
        taken.append(box.translated(x, y).padded(2))
    return True


def _overlap(a: Bbox, b: Bbox) -> float:
    shared = Bbox.intersection(a, b)
    return float(shared.width * shared.height) if shared else 0.0


def _scores(result: Comparison, entries: Entries) -> Plot:
    figure, axes = figures.new_axes(0.9 + 0.46 * len(entries))
    jitter = np.random.default_rng(0)
    scores = [np.sort(result.scores(policy.spec)) for policy, _ in entries]
    for row, ((policy, ink), own) in enumerate(zip(entries, scores, strict=True)):
        dots = own[np.linspace(0, len(own) - 1, min(len(own), _MOST_DOTS)).round().astype(int)]
        heights = row + jitter.uniform(-0.2, 0.2, len(dots))
        axes.plot(dots, heights, "o", color=ink, markersize=2.8, mew=0, alpha=0.5)
        low, median, high = np.percentile(own, [25, 50, 75])
        top, bottom = row - 0.3, row + 0.3
        axes.plot([low, high, high, low, low], [top, top, bottom, bottom, top], color=INK, lw=0.7)
        axes.plot([median, median], [top, bottom], color=INK, lw=1.6, solid_capstyle="butt")
        axes.plot(policy.mean or 0, row, "D", color="white", mec=INK, markersize=4.5)
    figures.label_rows(axes, [short(policy.spec) for policy, _ in entries])
    log = figures.spans_decades([float(np.median(own)) for own in scores])
    figures.number_axis(axes, "x", "Score", log and min(own[0] for own in scores) > 0)
    caption = "A dot for each game, a box for the quartiles and median, and a diamond for the mean."
    if max(map(len, scores)) > _MOST_DOTS:
        caption += f" Beyond {_MOST_DOTS} games, the dots are evenly spaced quantiles."
    return Plot("scores", "Score distributions", caption, figure)


def _tiles(entries: Entries) -> Plot | None:
    rates = [policy.tile_rates for policy, _ in entries]
    reached = {tile for own in rates for tile, rate in own.items() if rate}
    tiles = sorted(reached, key=lambda tile: (len(tile), tile))[-_MOST_TILES:]
    if not tiles:
        return None
    while len(tiles) > 4 and all(own.get(tiles[1]) == 1 for own in rates):
        del tiles[0]  # One column that every game reached says enough.
    shares = np.array([[own.get(tile, 0.0) for tile in tiles] for own in rates])
    labels = [short(policy.spec, 22) for policy, _ in entries]
    bounds = [[tables.tile_interval(policy, tile) for tile in tiles] for policy, _ in entries]
    figure, axes = figures.share_grid(labels, tiles, shares, "Blues", shares > 0.55, bounds)
    axes.set_xlabel("Tile")
    caption = "The share of games that reached each tile, and its 95% interval."
    return Plot("tiles", "Tile rates", caption, figure)


def _pairs(result: Comparison) -> Plot | None:
    ranked = sorted(result.policies, key=lambda policy: -(policy.mean or 0))
    rank = {policy.spec: place for place, policy in enumerate(ranked)}
    is_few = len(ranked) <= _MOST_ENTRIES_FOR_ALL_PAIRS
    pairs = [pair.leader_first() for pair in result.pairs]
    pairs = [p for p in pairs if p.a in rank and p.b in rank]
    pairs = [p for p in pairs if is_few or abs(rank[p.a] - rank[p.b]) == 1]
    pairs.sort(key=lambda pair: (rank[pair.a], rank[pair.b]))
    if not pairs:
        return None
    figure = figures.interval_plot(
        [f"{short(pair.a, 34, 1)}\n− {short(pair.b, 34, 1)}" for pair in pairs],
        [pair.difference for pair in pairs],
        [pair.ci95 for pair in pairs],
        "Difference in mean score",
        [colour(0) if pair.ci95 and pair.ci95[0] > 0 else GREY for pair in pairs],
        reference=0,
    )
    caption = "Each pair" if is_few else "Each policy against the next best"
    caption += ", with a 95% interval. Grey where the interval includes zero."
    return Plot("differences", "Paired differences", caption, figure)
