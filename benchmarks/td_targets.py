"""Train n-tuple networks from nothing but the rules, score them, and print Markdown rows.

The table in docs/training.md comes from it. A run has one thread and a budget of moves, so it
gives the same network on a busy machine as on a quiet one.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import plyground

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import fibonacci_tiles  # noqa: F401
import four_in_a_row  # noqa: F401

#: The first of the games' seeds. No choice was made on these.
SEED = 1_000_000


def percent(share, interval):
    return f"{share:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"


def duel(player, opponent, games):
    """`player` has {} where the run's folder goes."""

    def score(env, env_kwargs, run):
        options = {"games": games, "seed": SEED, "workers": 1, "env_kwargs": env_kwargs}
        result = plyground.tournament(env, [player.format(run)], opponents=[opponent], **options)
        return percent(result[0].score, result[0].ci95)

    return score


def mean_score(env, env_kwargs, player, games=100):
    options = {"games": games, "seed": SEED, "workers": 1, "env_kwargs": env_kwargs}
    result = plyground.compare(env, [player], **options)[0]
    return f"{result.mean:,.0f} ({result.ci95[0]:,.0f} to {result.ci95[1]:,.0f})"


#: An env and its arguments, the moves to train for, and how to score a run's folder.
TARGETS = {
    "isolation": (
        "Isolation-v0",
        {},
        6_000_000,
        duel("alphabeta:depth=4,value={}", "alphabeta:depth=4,value=territory", 1_000),
    ),
    "placement": (
        "FourInARow-v0",
        {},
        600_000,
        duel("mcts:simulations=100,value={}", "mcts:simulations=1000", 200),
    ),
    "sliding-3": ("FastFibonacci-v0", {"size": 3}, 2_000_000, mean_score),
    "sliding-4": ("FastFibonacci-v0", {}, 15_000_000, mean_score),
}


def train_and_score(name, seed, steps):
    env, env_kwargs, usual_steps, score = TARGETS[name]
    keys = {"env": env, "env_kwargs": env_kwargs, "seed": seed, "workers": 1}
    keys["steps"], spent = int(steps or usual_steps), []
    with tempfile.TemporaryDirectory() as run:
        plyground.train_model(
            "td-general", run, overrides=keys, callback=lambda _: spent.append(time.process_time())
        )
        seconds = (spent[-1] - spent[0]) * len(spent) / (len(spent) - 1)  # Without compiling.
        result = score(env, env_kwargs, run)
    print(f"| {name} | {seed} | {keys['steps']:,} | {seconds:.0f} | {result} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(TARGETS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--steps", type=float, help="moves to train for, in place of each row's")
    parser.add_argument("--mcts-games", type=int, default=30, help="half a minute each on 4×4")
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in TARGETS]:
        parser.error(f"no such row: {', '.join(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    print("| Row | Seed | Moves | CPU-seconds | Result (95% interval) |")
    print("| --- | ---: | ---: | ---: | --- |")
    for name in given.rows or TARGETS:
        for seed in given.seeds:
            train_and_score(name, seed, given.steps)
        env, env_kwargs, _, score = TARGETS[name]
        if score is mean_score:
            print(f"| {name}, `mcts` | | | | {score(env, env_kwargs, 'mcts', given.mcts_games)} |")


if __name__ == "__main__":
    main()
