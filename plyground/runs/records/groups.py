"""Several training seeds as one entry, with an interval across the seeds."""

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
)
from plyground.runs.records.statistics import (
    Interval,
    Scale,
    bounded_interval,
    hull,
    skewed_interval,
)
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
        resolved[str(name)] = [label for label in labels if label in matched]
    return resolved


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
    margins: dict[str, Interval | None] = {}
    for name in dict.fromkeys(entry_of.get(p.spec, p.spec) for p in comparison.policies):
        if name in comparison.groups:
            members = [comparison[label] for label in comparison.groups[name]]
            margins[name] = _across([member.mean for member in members if member.games])
            grouped.policies.append(_pool(comparison, name, games[name]))
        else:
            margins[name] = 0.0, 0.0
            grouped.policies.append(comparison[name])
    paired = {(p.a, p.b): p for p in comparison.pairs if not {p.a, p.b} & entry_of.keys()}
    for a, b in itertools.combinations(grouped.policies, 2):
        if (a.spec, b.spec) in paired:
            grouped.pairs.append(paired[a.spec, b.spec])
        elif shared := seed_differences(games[a.spec], games[b.spec]):
            scale = comparison.scale(games[a.spec] + games[b.spec])
            difference, reach = float(np.mean(shared)), scale.high - scale.low
            theirs = margins[b.spec]
            opposite = theirs and (theirs[1], theirs[0])
            bounds = _widen(scale.difference(shared), difference, margins[a.spec], opposite)
            if bounds and scale.is_closed:
                bounds = max(bounds[0], -reach), min(bounds[1], reach)
            grouped.pairs.append(Pair(a.spec, b.spec, difference, bounds))
    return grouped


def run_means(comparison: ComparisonRecord, name: str) -> list[float]:
    """The mean score of each of a group's runs that finished a game."""
    means = (comparison[label].mean for label in comparison.groups[name])
    return [mean for mean in means if mean is not None]


def iqm_interval(comparison: ComparisonRecord, name: str) -> Interval | None:
    """For a group's interquartile mean: the luck of training, and that of the shared games."""
    members = set(comparison.groups[name])
    games = [game for game in comparison.games if game.policy in members]
    scale, by_seed = comparison.scale(games), list(seed_scores(games).values())
    if len(means := run_means(comparison, name)) < 2 or not (luck := scale.mean(by_seed)):
        return None
    iqm, centre = interquartile_mean(means), float(np.mean(by_seed))
    down, up = (math.hypot(a - iqm.value, b - centre) for a, b in zip(iqm.ci95, luck, strict=True))
    return scale.clip((iqm.value - down, iqm.value + up))


def _pool(comparison: ComparisonRecord, name: str, games: Sequence[GameRecord]) -> PolicySummary:
    members = [comparison[label] for label in comparison.groups[name]]
    runs = [member for member in members if member.games]
    pooled = summarize(name, games, runs=len(runs), failed=sum(m.failed for m in members))
    pooled.compiled = all(member.compiled for member in members)
    if not games:
        return pooled
    pooled.mean = float(np.mean([run.mean or 0 for run in runs]))
    pooled.ci95 = _interval(comparison.scale(games), games, pooled.mean, [run.mean for run in runs])
    for tile, rate in pooled.tile_rates.items():
        hits = [replace(g, score=g.statistics.get("max_tile", 0) >= int(tile)) for g in games]
        rates = [run.tile_rates.get(tile, 0) for run in runs]
        if bounds := _interval(Scale(0, 1, is_closed=True), hits, rate, rates):
            # Runs that agree do not rule out a training seed that reaches other tiles.
            pooled.tile_ci95[tile] = hull(bounds, bounded_interval(rates))
    return pooled


def _interval(
    scale: Scale, games: Sequence[GameRecord], mean: float, runs: Sequence[float | None]
) -> Interval | None:
    """All runs play the same seeds, so their spread leaves out the luck of those. Count both."""
    return scale.clip(_widen(scale.mean(list(seed_scores(games).values())), mean, _across(runs)))


def _across(means: Sequence[float | None]) -> Interval | None:
    """How far down and up the luck of training reaches, which one run cannot show."""
    if len(values := np.array(means, float)) < 2:
        return None
    centre = float(values.mean())
    low, high = skewed_interval(values) if np.ptp(values) else (centre, centre)
    return centre - low, high - centre


def _widen(bounds: Interval | None, mean: float, *margins: Interval | None) -> Interval | None:
    """Add independent errors to each side of an interval."""
    if bounds is None or None in margins:
        return None
    downs, ups = zip(*filter(None, margins), strict=True)
    return mean - math.hypot(mean - bounds[0], *downs), mean + math.hypot(bounds[1] - mean, *ups)
