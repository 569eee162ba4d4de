"""The figures of docs/alphazero.md: python benchmarks/alphazero_targets.py [TARGET...] --out DIR

Budgets are in steps, so a run repeats bit for bit on one machine, however busy that is.
"""

import argparse
import functools
import runpy
import time
from pathlib import Path

import plyground

EXAMPLES = Path(__file__).parents[1] / "examples"
#: No setting was chosen on the games of these seeds.
FIRST_SEED = 1_000_000


def against_mcts(env: str, folder: Path) -> str:
    player, opponent = f"mcts:simulations=100,value={folder}", "mcts:simulations=1000"
    options = {"games": 400, "seed": FIRST_SEED, "workers": 1}
    (pairing,) = plyground.tournament(env, [player], opponents=[opponent], **options).pairs
    return f"{pairing.score:.1%} ({pairing.ci95[0]:.1%} to {pairing.ci95[1]:.1%})"


def mean_scores(env: str, folder: Path) -> str:
    specs = [str(folder), f"mcts:simulations=50,value={folder}"]
    results = plyground.compare(env, specs, games=100, seed=FIRST_SEED, workers=1).policies
    return "; ".join(
        f"{one.mean:,.0f} ({one.ci95[0]:,.0f} to {one.ci95[1]:,.0f})" for one in results
    )


def exact_share(env: str, folder: Path) -> str:
    """What the network alone earns, summed over every line of play."""
    game = plyground.make_game(env)
    policy = plyground.make_policy(folder, game)

    @functools.cache
    def value(state: object) -> float:
        if game.to_move(state) < 0:
            outcomes = game.outcomes(state)
            return sum(p * (game.chance_points(state, one) + value(one)) for one, p in outcomes)
        afterstate, points = game.apply(state, policy.act(state))
        return points + value(afterstate)

    earned, best = value(game.initial_state()), plyground.solve(game).value
    return f"{earned:.3f} of {best:.3f}: {1 - earned / best:.2%} short"


#: The config, env, steps, training seeds, and way of scoring.
TARGETS = {
    "connect-four-short": ("alphazero-general", "ConnectFour-v0", 500_000, (1,), against_mcts),
    "connect-four": ("alphazero-general", "ConnectFour-v0", 3_158_016, (1, 2, 3), against_mcts),
    "placement": ("alphazero-general", "FourInARow-v0", 300_000, (1, 2, 3), against_mcts),
    "dice": ("alphazero-general", "FastShutTheBox-v0", 30_000, (1, 2, 3), exact_share),
    "2048": ("alphazero", "Game2048-v0", 26_000_000, (0,), mean_scores),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"Of {', '.join(TARGETS)}. Default: all.")
    parser.add_argument("--out", type=Path, required=True, help="Finished runs here are kept.")
    arguments = parser.parse_args()
    for example in ("four_in_a_row", "shut_the_box"):
        runpy.run_path(str(EXAMPLES / f"{example}.py"))
    for name in arguments.targets or TARGETS:
        config, env, steps, seeds, score = TARGETS[name]
        for seed in seeds:
            folder, started = arguments.out / f"{name}-{seed}", time.process_time()
            keys = {"env": env, "steps": steps, "seed": seed}
            plyground.train_model(config, folder, overrides=keys, resume=True)
            spent = f"{steps:,} steps, {time.process_time() - started:.0f} CPU seconds"
            print(f"{name}, seed {seed}, {spent}: {score(env, folder)}", flush=True)


if __name__ == "__main__":
    main()
