"""Several training seeds as one entry, with an interval across the seeds."""

import fnmatch
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from plyground.errors import PlygroundError, brief, unknown
from plyground.evaluate.results import Comparison, Pair, summarize
from plyground.evaluate.statistics import Interval, mean_interval

#: Each group's name, and its members' labels or wildcard patterns for them.
Groups = Mapping[str, str | Sequence[str]]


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


def collapse(comparison: Comparison) -> Comparison:
    """The comparison with each group in the place of its first member."""
    entry_of = {label: name for name, labels in comparison.groups.items() for label in labels}
    games = [replace(g, policy=entry_of.get(g.policy, g.policy)) for g in comparison.games]
    entries, samples = [], {}
    for name in dict.fromkeys(entry_of.get(p.spec, p.spec) for p in comparison.policies):
        if name not in comparison.groups:
            entries.append(comparison[name])
            samples[name] = comparison.scores(name)
            continue
        members = [comparison[label] for label in comparison.groups[name]]
        means = samples[name] = [member.mean for member in members if member.mean is not None]
        pooled = summarize(name, [game for game in games if game.policy == name])
        pooled.compiled, pooled.runs = all(member.compiled for member in members), len(means)
        pooled.mean, pooled.ci95 = float(np.mean(means)) if means else None, mean_interval(means)
        entries.append(pooled)
    paired = {(p.a, p.b): p for p in comparison.pairs if not {p.a, p.b} & entry_of.keys()}
    pairs = [
        paired.get((a, b)) or Pair(a, b, *_welch(samples[a], samples[b]))
        for a, b in itertools.combinations(samples, 2)
        if samples[a] and samples[b]
    ]
    return replace(comparison, policies=entries, pairs=pairs, games=games, groups={})


def _welch(a: Sequence[float], b: Sequence[float]) -> tuple[float, Interval | None]:
    """The difference of two independent means, with Welch's 95% interval."""
    from scipy.special import stdtrit

    difference = float(np.mean(a) - np.mean(b))
    if min(len(a), len(b)) < 2:
        return difference, None
    sizes = np.array([len(a), len(b)])
    parts = np.array([np.var(a, ddof=1), np.var(b, ddof=1)]) / sizes
    if not parts.any():
        return difference, (difference, difference)
    freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
    error = float(stdtrit(freedom, 0.975) * np.sqrt(parts.sum()))
    return difference, (difference - error, difference + error)
