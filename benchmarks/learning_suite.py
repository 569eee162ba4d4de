"""Train every `-general` config on unlike games, and print how each plays, as Markdown.

    python benchmarks/learning_suite.py --out runs/suite

Run it again to carry on: finished runs and their scores are kept. Budgets are in seconds, so
leave the machine idle. Tune a config on `--half tuning` alone, and report on the other half.
"""

import argparse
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
import othello  # noqa: F401
import pig  # noqa: F401
import shut_the_box  # noqa: F401


class Entry(NamedTuple):
    env: str
    half: str


SUITE = {
    "connect-four": Entry("ConnectFour-v0", "tuning"),  # Two players, 7 actions.
    "othello": Entry("Othello-v0", "tuning"),  # Its one reward comes after 60 moves.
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
PLAIN_MCTS, TERRITORY = "mcts:simulations=1000", "alphabeta:value=territory"
#: No setting is chosen on the reporting half's games.
FIRST_SEED = {"tuning": 500_000, "reporting": 1_000_000}
MOST_MOVES, SECONDS_A_MOVE = 10_000, 0.03
COLUMNS = "Mean score", "Lead over random", "Against plain MCTS", "Against `territory`"


def spelled(mean, bounds, form):
    return f"{mean:{form}}" + (f" ({bounds[0]:{form}} to {bounds[1]:{form}})" if bounds else "")


def duel(env, player, opponent, **options):
    (pair,) = plyground.tournament(env, [player], opponents=[opponent], **options).pairs
    return spelled(pair.score, pair.ci95, ".0%")


def against_random(env, run, options):
    result = plyground.compare(env, [str(run), "random"], max_moves=MOST_MOVES, **options)
    (pair,) = result.pairs
    lead = pair.reversed() if pair.a == "random" else pair
    form = ",.0f" if abs(result[0].mean) >= 100 else ".2f"
    is_clear = (lead.ci95[0] if lead.ci95 else lead.difference) > 0
    verdict = "" if is_clear else ", **not clear**"
    return f"{result[0].mean:{form}}", spelled(lead.difference, lead.ci95, form) + verdict


def against_mcts(env, run, options):
    """The share of the points: in Pig, of the wins, of which a fair share is a third."""
    player = f"mcts:simulations=100,value={run}"
    if plyground.make_game(env).players == 2:
        return duel(env, player, PLAIN_MCTS, **options)
    (own,) = plyground.compare(
        env, [player], env_kwargs={"opponent": PLAIN_MCTS}, **options
    ).policies
    return spelled(own.mean, own.ci95, ".0%")


def scores(name, config, run, games):
    env, half = SUITE[name]
    options = {"games": games, "seed": FIRST_SEED[half], "workers": 1}
    row = dict(zip(COLUMNS, against_random(env, run, options), strict=False))
    if config in SEARCHING and plyground.make_game(env).players > 1:
        row[COLUMNS[2]] = against_mcts(env, run, options)
    if name == "isolation" and config in (*SEARCHING, "value-net-general"):
        search = "mcts" if config == "alphazero-general" else "alphabeta"
        timed = options | {"seconds_per_move": SECONDS_A_MOVE}
        row[COLUMNS[3]] = duel(env, f"{search}:value={run}", TERRITORY, **timed)
    return row


def outcome(name, config, seed, given):
    """A run's cells, or None if the config does not fit the game."""
    run = given.out / f"{name}-{config}-{given.seconds:g}s-{seed}"
    keys = {"env": SUITE[name].env, "seconds": given.seconds, "seed": seed}
    keys |= parse_assignments("--set", given.set)
    try:
        plyground.train_model(config, run, overrides=keys, resume=True)
    except plyground.PlygroundError as error:
        if run.exists():
            raise
        print(f"{config} does not fit {name}: {error}", file=sys.stderr)
        return None
    except plyground.RunFailed as error:
        print(error, file=sys.stderr)
        return {COLUMNS[0]: "**collapsed**"}
    kept = run.with_name(f"{run.name}-{given.games}-games.json")
    if not kept.exists():
        write_text(kept, json.dumps(scores(name, config, run, given.games)))
    return json.loads(kept.read_text())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(SUITE)}")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--half", choices=FIRST_SEED)
    parser.add_argument("--configs", nargs="+", choices=CONFIGS, default=CONFIGS)
    parser.add_argument("--seconds", type=float, default=180, help="of training, for each run")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--games", type=int, default=200, help="for each score")
    parser.add_argument("--set", action="append", default=[], help="key=value, for every run")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in SUITE]:
        parser.error(f"no such game: {', '.join(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    print(f"| Game | Half | Config | Seed | {' | '.join(COLUMNS)} |")
    print("| --- " * (4 + len(COLUMNS)) + "|")
    for name in given.names or SUITE:
        for config in given.configs if given.half in (None, SUITE[name].half) else ():
            for seed in given.seeds:
                if (row := outcome(name, config, seed, given)) is None:
                    break
                cells = " | ".join(row.get(column, "") for column in COLUMNS)
                print(f"| {name} | {SUITE[name].half} | `{config}` | {seed} | {cells} |")


if __name__ == "__main__":
    main()
