"""Several training seeds as one entry, with their range and, from ten of them, an interval."""

import copy
import fnmatch
import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from plyground.runs.records.aggregates import interquartile_mean
from plyground.runs.records.comparison import (
    ComparisonRecord,
    GameRecord,
    Pair,
    PolicySummary,
    games_by_policy,
    seed_differences,
    seed_scores,
    summarize,
    without_repeated_seeds,
)
from plyground.runs.records.statistics import (
    Interval,
    Scale,
    around,
    bounded_interval,
    hull,
    runs_interval,
    widened,
)
from plyground.runs.snapshots import split_snapshot
from plyground.util.errors import PlygroundError, brief, unknown

#: Each group's name, and its members' labels or wildcard patterns for them.
Groups = Mapping[str, str | Sequence[str]]
Compared = TypeVar("Compared", bound=ComparisonRecord)


def resolve_groups(groups: Groups, labels: Collection[str]) -> dict[str, list[str]]:
    """Each group's members, by label."""
    resolved: dict[str, list[str]] = {}
    for name, patterns in groups.items():
        matched = set()
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            if not (found := matching(str(pattern), labels)):
                raise unknown(f"member of the group {brief(name)}:", pattern, labels)
            matched.update(found)
        if len(matched) < 2:
            raise PlygroundError(
                f"The group {brief(name)} needs two or more policies, one for each training seed."
            )
        if name in labels and name not in matched:
            raise PlygroundError(f"The group {brief(name)} has the label of a policy. Rename it.")
        if twice := matched.intersection(itertools.chain(*resolved.values())):
            raise PlygroundError(f"{brief(min(twice))} is in two groups.")
        resolved |= _by_snapshot(str(name), [label for label in labels if label in matched])
    return resolved


def _by_snapshot(name: str, members: list[str]) -> dict[str, list[str]]:
    """One run's snapshots are no training seeds, so each point along the runs is a group."""
    runs: dict[str, dict[int, str]] = {}
    for label in members:
        run, steps = split_snapshot(label) or (label, -1)
        runs.setdefault(run, {})[steps] = label
    if len(runs) == len(members):
        return {name: members}
    if len(runs) == 1:
        raise PlygroundError(
            f"The group {brief(name)} has the snapshots of one run, and a group is for several "
            "training seeds. Give them as policies, with no group."
        )
    each = [sorted(own) for own in runs.values()]
    shared = sorted(set(each[0]).intersection(*each))
    points: list[Sequence[int]] = [[steps] * len(runs) for steps in shared]
    # Under a budget of seconds no two runs have the same steps, and they line up in order.
    if len(shared) < 2 and len(set(map(len, each))) == 1:
        points = list(zip(*each, strict=True))
    if not points:
        raise PlygroundError(
            f"The runs of {brief(name)} have different numbers of snapshots, at different steps. "
            "Give them the same budget and `snapshots`, or compare them with no group."
        )
    groups = {}
    for point in points:
        steps_text = " to ".join(f"{steps:,}" for steps in sorted({min(point), max(point)}))
        labels = [own[steps] for own, steps in zip(runs.values(), point, strict=True)]
        groups[f"{name} at {steps_text} steps"] = labels
    return groups


def matching(pattern: str, labels: Collection[str]) -> list[str]:
    if pattern in labels:
        return [pattern]
    return [label for label in labels if fnmatch.fnmatchcase(label, pattern)]


def collapse(comparison: Compared) -> Compared:
    """The comparison with each group in the place of its first member."""
    entry_of = {label: name for name, labels in comparison.groups.items() for label in labels}
    grouped = copy.copy(comparison)
    grouped.groups, grouped.policies, grouped.pairs = {}, [], []
    grouped.games = [replace(g, policy=entry_of.get(g.policy, g.policy)) for g in comparison.games]
    games = games_by_policy(grouped.games)
    for name in dict.fromkeys(entry_of.get(p.spec, p.spec) for p in comparison.policies):
        is_group = name in comparison.groups
        grouped.policies.append(
            _pool(comparison, name, games[name]) if is_group else comparison[name]
        )
    paired = {(p.a, p.b): p for p in comparison.pairs if not {p.a, p.b} & entry_of.keys()}
    for a, b in itertools.combinations([p.spec for p in grouped.policies if p.mean is not None], 2):
        if (a, b) in paired:
            grouped.pairs.append(paired[a, b])
        elif seed_differences(games[a], games[b]):
            grouped.pairs.append(_pair(comparison, a, b, games))
    return grouped


def run_means(comparison: ComparisonRecord, name: str) -> list[float]:
    """The mean score of each of an entry's runs, or nothing if one of them has no mean."""
    means = [comparison[label].mean for label in comparison.groups.get(name, [name])]
    return [] if None in means else [mean for mean in means if mean is not None]


def iqm_interval(comparison: ComparisonRecord, name: str) -> Interval | None:
    """For a group's interquartile mean: the luck of training, and that of the shared games."""
    if not (means := run_means(comparison, name)):
        return None
    members, iqm = set(comparison.groups[name]), interquartile_mean(means)
    games = [game for game in comparison.games if game.policy in members]
    scale, centre = comparison.scale(games), float(np.mean(means))
    if not (iqm.ci95 and (luck := _luck_of_games(scale, games, centre))):
        return None
    down, up = (math.hypot(a - iqm.value, b - centre) for a, b in zip(iqm.ci95, luck, strict=True))
    return scale.clip((iqm.value - down, iqm.value + up))


def _pool(comparison: ComparisonRecord, name: str, games: Sequence[GameRecord]) -> PolicySummary:
    runs = [comparison[label] for label in comparison.groups[name]]
    pooled = summarize(name, games, runs=len(runs), failed=sum(run.failed for run in runs))
    pooled.compiled = all(run.compiled for run in runs)
    pooled.repeats = sum(run.repeats for run in runs)
    if not (games and (means := run_means(comparison, name))):
        pooled.withhold()
        return pooled
    pooled.mean, pooled.run_means = float(np.mean(means)), means
    pooled.ci95 = _interval(comparison.scale(games), games, means)
    for tile in pooled.tile_rates if pooled.ci95 else ():
        hits = [replace(g, score=g.statistics.get("max_tile", 0) >= int(tile)) for g in games]
        rates = [run.tile_rates.get(tile, 0) for run in runs]
        if bounds := _interval(Scale(0, 1, is_closed=True), hits, rates):
            # Runs that agree do not rule out a training seed that reaches other tiles.
            pooled.tile_ci95[tile] = hull(bounds, bounded_interval(rates))
    return pooled


def _pair(
    comparison: ComparisonRecord, a: str, b: str, games: Mapping[str, list[GameRecord]]
) -> Pair:
    scale = comparison.scale(games[a] + games[b])
    difference = float(np.mean(seed_differences(games[a], games[b])))
    ours, theirs = run_means(comparison, a), run_means(comparison, b)
    luck, opposite = comparison.difference_interval(games[a], games[b]), _across(scale, theirs)
    bounds = widened(luck, difference, _across(scale, ours), opposite and opposite[::-1])
    bounds = scale.clip_difference(bounds)
    return Pair(a, b, difference, bounds, (min(ours) - max(theirs), max(ours) - min(theirs)))


def _interval(scale: Scale, games: Sequence[GameRecord], runs: Sequence[float]) -> Interval | None:
    """All runs play the same seeds, so their spread leaves out the luck of those. Count both."""
    mean = float(np.mean(runs))
    return scale.clip(widened(_luck_of_games(scale, games, mean), mean, _across(scale, runs)))


def _luck_of_games(scale: Scale, games: Sequence[GameRecord], mean: float) -> Interval | None:
    (counted,) = without_repeated_seeds(games)
    return around(mean, scale.mean(list(seed_scores(counted).values())))


def _across(scale: Scale, means: Sequence[float]) -> Interval | None:
    """How far down and up the luck of training reaches. A policy by itself has none."""
    if len(means) == 1:
        return 0.0, 0.0
    centre, bounds = float(np.mean(means)), runs_interval(means, scale.low)
    return bounds and (centre - bounds[0], bounds[1] - centre)
