"""Train every `-general` config on unlike games, and print how each plays, as Markdown.

    python benchmarks/learning_suite.py --out runs/suite

Run it again to carry on: finished runs and their scores are kept. Budgets are in seconds, so
leave the machine idle. Tune a config on `--half tuning` alone, and report on the other half.
A score in bold is not clearly above random play's.
"""

import argparse
import itertools
import json
import sys
from pathlib import Path
from typing import NamedTuple

import plyground
from plyground.util.files import write_text
from plyground.util.settings import parse_assignments, shipped_configs

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import breakthrough  # noqa: F401
import four_in_a_row  # noqa: F401
import othello_bitboard  # noqa: F401
import pig  # noqa: F401
import shut_the_box  # noqa: F401


class Entry(NamedTuple):
    env: str
    half: str


SUITE = {
    "connect-four": Entry("ConnectFour-v0", "tuning"),  # Two players, 7 actions.
    "othello": Entry("OthelloBitboard-v0", "tuning"),  # Its one reward comes after 60 moves.
    "isolation": Entry("Isolation-v0", "tuning"),
    "2048": Entry("Game2048-v0", "tuning"),  # One player, chance, long, dense rewards.
    "four-in-a-row": Entry("FourInARow-v0", "reporting"),
    "breakthrough": Entry("Breakthrough-v0", "reporting"),  # 108 actions.
    "pig": Entry("PigDice-v0", "reporting"),  # Three players, chance, 2 actions, no grid.
    "shut-the-box": Entry("FastShutTheBox-v0", "reporting"),  # One player, a few moves long.
    "tetris": Entry("Tetris-v0", "reporting"),  # Random play hardly ever scores.
}
CONFIGS = [name for name in shipped_configs() if name.endswith("-general")]
#: Those whose models are set against plain MCTS.
SEARCHING = "alphazero-general", "td-general"
#: No setting is chosen on the reporting half's games.
FIRST_SEED = {"tuning": 500_000, "reporting": 1_000_000}
SEEDS, MOST_MOVES = (1, 2, 3), 10_000


def against_random(env, run, options):
    result = plyground.compare(env, [str(run), "random"], **options)
    (pair,) = result.pairs
    lead = pair.reversed() if pair.a == "random" else pair
    is_clear = (lead.ci95[0] if lead.ci95 else lead.difference) > 0
    return {"mean": result[0].mean, "random": result[1].mean, "is_clear": bool(is_clear)}


def against_mcts(env, run, options):
    player, rival = f"mcts:simulations=100,value={run}", "mcts:simulations=1000"
    own = plyground.tournament(env, [player], opponents=[rival], **options)[player]
    return {"share": own.score, "share_ci95": own.ci95}


def outcome(name, config, seed, out, seconds, games=200, **keys):
    """A run's scores. They are empty if it collapsed, and None if the config does not fit."""
    (env, half), run = SUITE[name], out / f"{name}-{config}-{seconds:g}s-{seed}"
    if (kept := run.with_name(f"{run.name}-{games}-games.json")).exists():
        return json.loads(kept.read_text())
    keys = {"env": env, "seconds": seconds, "seed": seed, "workers": 1} | keys
    try:
        plyground.train_model(config, run, overrides=keys, resume=True)
    except plyground.PlygroundError as error:
        if run.exists():
            raise
        print(f"{config} does not fit {name}: {error}", file=sys.stderr)
        return None
    except plyground.RunFailed as error:
        print(error, file=sys.stderr)
        return {}
    options = {"games": games, "seed": FIRST_SEED[half], "max_moves": MOST_MOVES, "workers": 1}
    scores = against_random(env, run, options)
    if config in SEARCHING and plyground.make_game(env).players == 2:
        scores |= against_mcts(env, run, options)
    write_text(kept, json.dumps(scores))
    return scores


def number(score):
    return f"{score:{',.0f' if abs(score) >= 100 else '.2f'}}".replace("-", "−")


def mean_scores(runs):
    """One cell for a config's runs on a game: the lowest and the highest of their means."""
    if not all(runs):
        return "does not fit" if None in runs else "**collapsed**"
    means = [run["mean"] for run in runs]
    text = " to ".join(dict.fromkeys(map(number, (min(means), max(means)))))
    return text if all(run["is_clear"] for run in runs) else f"**{text}**"


def share(run):
    if not run or "share" not in run:
        return ""
    return "{:.0%} ({:.0%} to {:.0%})".format(run["share"], *run["share_ci95"])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(SUITE)}")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--half", choices=FIRST_SEED)
    parser.add_argument("--configs", nargs="+", choices=CONFIGS, default=CONFIGS)
    parser.add_argument("--seconds", type=float, default=180, help="of training, for each run")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--games", type=int, default=200, help="for each score")
    parser.add_argument("--set", action="append", default=[], help="key=value, for every run")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in SUITE]:
        parser.error(f"no such game: {', '.join(unknown)}")
    names = [name for name in given.names or SUITE if given.half in (None, SUITE[name].half)]
    keys = parse_assignments("--set", given.set)
    print("| Game | Config | Seed | Mean score | Random play's | Against plain MCTS |")
    print("| --- " * 6 + "|")
    for name, config, seed in itertools.product(names, given.configs, given.seeds):
        run = outcome(name, config, seed, given.out, given.seconds, given.games, **keys)
        scores = mean_scores([run]), number(run["random"]) if run else "", share(run)
        print(f"| {name} | `{config}` | {seed} | {' | '.join(scores)} |", flush=True)


if __name__ == "__main__":
    main()
