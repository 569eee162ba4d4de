"""How often the 95% intervals hold the true value: the table of docs/statistics.md.

Each row plays a pool of real games, whose mean is then the truth, and draws runs from that pool.
"""

import argparse
import importlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import plyground
from plyground.runs.records.comparison import games_by_policy, paired_differences, summarize
from plyground.runs.records.deals import Deals
from plyground.runs.records.matches import RefereedMatch
from plyground.runs.records.ratings import fit_ratings, rating_intervals
from plyground.runs.records.statistics import LEAST_RUNS
from plyground.runs.records.tournament import tally

POOL = 1_000
RNG = np.random.default_rng(0)

#: For one run of so many games: each kind of interval, and whether it held.
Trial = Callable[[int], Iterator[tuple[str, bool]]]


def holds(bounds: Any, truth: Any) -> bool:
    return bool(bounds[0] - 1e-9 <= truth <= bounds[1] + 1e-9)


def comparison(env: str, policies: Sequence[str], group: int = 0, **options: Any) -> Trial:
    """With `group`, each run also draws that many of the policies as its training seeds."""
    pool = plyground.compare(env, policies, games=POOL, workers=1, **options)
    played = games_by_policy(pool.games)

    def draw(count: int, chosen: dict[str, str], **fields: Any) -> plyground.Comparison:
        seeds = list(enumerate(RNG.integers(POOL, size=count)))
        games = {
            label: [replace(played[spec][old], policy=label, seed=new) for new, old in seeds]
            for label, spec in chosen.items()
        }
        fields["policies"] = [summarize(label, own) for label, own in games.items()]
        fields["games"] = [game for own in games.values() for game in own]
        return replace(pool, pairs=[] if group else paired_differences(games), **fields)

    def trial(count: int) -> Iterator[tuple[str, bool]]:
        run = draw(count, {spec: spec for spec in policies})
        for one, truth in zip(run.policies, pool.policies, strict=True):
            yield f"mean|{one.spec}", holds(one.ci95, truth.mean)
            for tile, bounds in one.tile_ci95.items():
                yield f"tile rate|{one.spec} {tile}", holds(bounds, truth.tile_rates.get(tile, 0))
        for pair, true_pair in zip(run.pairs, pool.pairs, strict=True):
            yield f"difference|{pair.a} {pair.b}", holds(pair.ci95, true_pair.difference)

    def group_trial(count: int) -> Iterator[tuple[str, bool]]:
        other, *runs = policies
        members = {str(n): str(spec) for n, spec in enumerate(RNG.choice(runs, group))}
        run = draw(count, members | {other: other}, groups={"g": list(members)}).grouped()
        truth = np.mean([pool.scores(spec) for spec in runs])
        yield "group's mean|", holds(run["g"].ci95, truth)
        yield "group's difference|", holds(run.pairs[0].ci95, truth - np.mean(pool.scores(other)))
        for tile, bounds in run["g"].tile_ci95.items():
            rate = np.mean([pool[spec].tile_rates.get(tile, 0) for spec in runs])
            yield f"group's tile rate|{tile}", holds(bounds, rate)

    return group_trial if group else trial


def tournament(policies: Sequence[str]) -> Trial:
    pool = plyground.tournament("Isolation-v0", policies, games=POOL, workers=1)
    openings = [[game for game in pool.games if game.seed == seed] for seed in range(POOL // 2)]
    pool = replace(pool, has_chance=True)
    ratings = fit_ratings(1e6 * pool.points())

    def trial(count: int) -> Iterator[tuple[str, bool]]:
        seeds = enumerate(RNG.integers(len(openings), size=count // 2))
        games = [replace(game, seed=new) for new, old in seeds for game in openings[old]]
        played = [RefereedMatch(game, (1, 1), (0, 0)) for game in games]
        standings, pairs, _ = tally({spec: {} for spec in policies}, played)
        # An opening that is drawn twice stands for two different ones, and is no repeat.
        run = replace(pool, policies=standings, pairs=pairs, games=games, has_chance=True)
        for one, truth, rating in zip(run.policies, pool.policies, ratings, strict=True):
            yield f"score|{one.spec}", holds(one.ci95, truth.score)
            yield f"Elo|{one.spec}", holds(one.rating_ci95, rating)
        for pair, true_pair in zip(run.pairs, pool.pairs, strict=True):
            yield f"score|{pair.a} {pair.b}", holds(pair.ci95, true_pair.score)

    return trial


def tables(env: str, policies: Sequence[str], **options: Any) -> Trial:
    """A tournament that is ranked by points. A run has enough deals for so many games of each."""
    pool = plyground.tournament(env, policies, games=POOL, workers=1, **options)
    deals = [
        [game for game in pool.games if game.seed == seed] for seed in {g.seed for g in pool.games}
    ]

    def trial(count: int) -> Iterator[tuple[str, bool]]:
        seeds = enumerate(RNG.integers(len(deals), size=math.ceil(count * len(deals) / POOL)))
        games = [replace(game, seed=new) for new, old in seeds for game in deals[old]]
        run = Deals(games, pool.opening_moves, has_chance=True)
        for truth in pool.policies:
            if bounds := run.companions(truth.spec) and run.points(truth.spec)[1]:
                yield f"mean points|{truth.spec}", holds(bounds, truth.mean_points)
                yield (
                    f"share of wins|{truth.spec}",
                    holds(run.win_share(truth.spec)[1], truth.score),
                )
        for met in pool.meetings:
            shared = run.companions(met.a).get(met.b)
            if bounds := shared and run.lead(met.a, met.b, shared)[1]:
                yield f"lead|{met.a} {met.b}", holds(bounds, met.lead)

    return trial


def table_trials() -> Iterator[tuple[str, Trial]]:
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
    for example in ("pig", "leduc_poker"):
        importlib.import_module(example)
    searches = ["random", "montecarlo:rollouts=3", "mcts:simulations=10", "mcts:simulations=20"]
    for count in (2, 4):
        pig = tables("PigDice-v0", searches[:count], env_kwargs={"goal": 20})
        yield f"Pig for three, tournament of {count}", pig
    yield "Leduc, tournament of 3", tables("Leduc-v0", [*searches[:2], "ismcts:simulations=100"])


def field(players: int, spread: float) -> Trial:
    """Made-up games between players whose true ratings are evenly spread over so many Elo."""
    ratings = np.linspace(spread / 2, -spread / 2, players)
    chances = 1 / (1 + 10 ** ((ratings[None] - ratings[:, None]) / 400))

    def trial(count: int) -> Iterator[tuple[str, bool]]:
        wins = np.triu(RNG.binomial(count, chances), 1)
        points = wins + np.tril(float(count) - wins.T, -1)
        bounds = rating_intervals(points, points + points.T, np.zeros((players, players, 1)))
        yield from ((f"Elo|{n}", holds(bounds[n], ratings[n])) for n in range(players))

    return trial


def trials() -> Iterator[tuple[str, Trial]]:
    small = {"height": 10}
    players = ["random", "greedy", "alphabeta:depth=2", "alphabeta:depth=5", "mirror"]
    bots = ["random", "greedy:value=score", "greedy:value=aggregate_height", "greedy"]
    family = ["random", *(f"greedy:value=-1*height-{weight}*holes" for weight in range(1, 7))]
    yield "Made-up tournament of 6, over 2,000 Elo", field(6, 2_000)
    yield "Isolation tournament of 5", tournament(players)
    yield "Isolation tournament of 2", tournament(["alphabeta:depth=5", "random"])
    yield from table_trials()
    yield "Isolation", comparison("Isolation-v0", players[:4])
    yield "Isolation", comparison("Isolation-v0", players, group=LEAST_RUNS)
    yield "2048", comparison("Game2048-v0", ["random", "greedy", "ntuple"])
    heuristics = "empty", "corner", "gradient", "monotonicity", "rows"
    searches = ["random", *(f"greedy:value={name}" for name in heuristics)]
    yield "2048", comparison("Game2048-v0", searches, group=LEAST_RUNS)
    yield "Tetris", comparison("Tetris-v0", bots, env_kwargs=small)
    yield "Tetris", comparison("Tetris-v0", family, group=LEAST_RUNS, env_kwargs=small)
    classic = small | {"scoring": "classic"}
    yield "Tetris, classic", comparison("Tetris-v0", bots[:3], env_kwargs=classic)
    yield "Tetris, cut", comparison("Tetris-v0", bots[2:], env_kwargs=small, max_moves=1_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000, help="for each number of games")
    parser.add_argument("--games", type=int, nargs="+", default=[10, 20])
    arguments = parser.parse_args()
    runs, sizes = arguments.runs, arguments.games
    print(f"| Game | Interval | {' | '.join(f'{size} games' for size in sizes)} |")
    for game, trial in trials():
        lowest: dict[str, dict[int, float]] = {}
        for size in sizes:
            held: dict[str, list[bool]] = {}
            for name, did in (outcome for _ in range(runs) for outcome in trial(size)):
                held.setdefault(name, []).append(did)
            for name, outcomes in held.items():
                row = lowest.setdefault(name.partition("|")[0], {})
                row[size] = min(row.get(size, 1), 1 - outcomes.count(False) / runs)
        for kind, row in lowest.items():
            cells = " | ".join(f"{100 * row[size]:.1f}" for size in sizes)
            print(f"| {game} | {kind} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
