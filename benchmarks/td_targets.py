"""Train n-tuple networks from nothing but the rules, score them, and print Markdown rows.

The table in docs/training.md comes from it. A run has one thread and a budget of moves, so it
gives the same network on a busy machine as on a quiet one.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import plyground

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import fibonacci_tiles  # noqa: F401
import four_in_a_row  # noqa: F401

#: The first of the games' seeds. No choice was made on these.
SEED = 1_000_000


def percent(share, interval):
    return f"{share:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"


def duel(env, player, opponent, games):
    result = plyground.tournament(
        env, [player], opponents=[opponent], games=games, seed=SEED, workers=1
    )
    return percent(result[0].score, result[0].ci95)


def mean_score(env, player, games):
    result = plyground.compare(env, [player], games=games, seed=SEED, workers=1)[0]
    return f"{result.mean:,.0f} ({result.ci95[0]:,.0f} to {result.ci95[1]:,.0f})"


#: For each game, the moves to train for, and how to score a run's folder.
TARGETS: dict[str, tuple[int, Callable[[str, str], str]]] = {
    "Isolation-v0": (
        6_000_000,
        lambda env, run: duel(
            env, f"alphabeta:depth=4,value={run}", "alphabeta:depth=4,value=territory", 1_000
        ),
    ),
    "FourInARow-v0": (
        600_000,
        lambda env, run: duel(
            env, f"mcts:simulations=100,value={run}", "mcts:simulations=1000", 200
        ),
    ),
    "FastFibonacci-v0": (4_000_000, lambda env, run: mean_score(env, run, 200)),
}


def train_and_score(env, seed, steps):
    with tempfile.TemporaryDirectory() as run:
        keys, spent = {"env": env, "seed": seed, "steps": steps, "workers": 1}, []
        plyground.train_model(
            "td-general", run, overrides=keys, callback=lambda _: spent.append(time.process_time())
        )
        seconds = (spent[-1] - spent[0]) * len(spent) / (len(spent) - 1)  # Without compiling.
        print(f"| {env} | {seed} | {steps:,} | {seconds:.0f} | {TARGETS[env][1](env, run)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", help=f"default: all of {', '.join(TARGETS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--steps", type=float, help="moves to train for, in place of each game's")
    given = parser.parse_args()
    if unknown := [env for env in given.envs if env not in TARGETS]:
        parser.error(f"no such game: {', '.join(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    print("| Game | Seed | Moves | CPU-seconds | Result (95% interval) |")
    print("| --- | ---: | ---: | ---: | --- |")
    for env in given.envs or TARGETS:
        for seed in given.seeds:
            train_and_score(env, seed, int(given.steps or TARGETS[env][0]))
        if env == "FastFibonacci-v0":
            print(f"| {env}, `mcts` | | | | {mean_score(env, 'mcts', 20)} |")


if __name__ == "__main__":
    main()
