"""From three seeds of two learners to a paper's learning curve, scaling figure and LaTeX table."""

import argparse
from pathlib import Path

import plyground

LEARNERS = {"TC(0.5)": {}, "TD(0)": {"trace_decay": 0, "coherence_from": 1}}


def main(out="runs/paper", steps=2_000_000, games=100, size=3, depths=(1, 2, 3)):
    out, game = Path(out), {"size": size}
    runs = {name: [out / f"{name[:2].lower()}-{seed}" for seed in range(3)] for name in LEARNERS}
    for name, keys in LEARNERS.items():
        for seed, folder in enumerate(runs[name]):
            keys = keys | {"seed": seed, "steps": steps, "workers": 1, "env_kwargs": game}
            plyground.train_model("td-quick", folder, overrides=keys, resume=True)

    def compare(folder, policies, groups=None):
        options = {"env_kwargs": game, "games": games, "workers": 1, "force": True}
        return plyground.compare("Game2048-v0", policies, groups=groups, out=folder, **options)

    compare(out / "baselines", ["random", f"expectimax:depth={depths[-1]}"])
    plyground.write_report(out / "baselines", groups=runs, out=out / "curves")

    # Each learner at each depth is one entry, whose three runs give its interval.
    groups = {
        f"{name}, depth {depth}": [f"expectimax:depth={depth},value=({run})" for run in runs[name]]
        for name in LEARNERS
        for depth in depths
    }
    compare(out / "search", [spec for specs in groups.values() for spec in specs], groups)
    for file in ("curves/figures/progress.svg", "search/figures/scaling.svg", "search/table.tex"):
        print(out / file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="runs/paper")
    parser.add_argument("--steps", type=int, default=2_000_000, help="of each training run")
    parser.add_argument("--games", type=int, default=100, help="for each policy")
    parser.add_argument("--size", type=int, default=3, help="of the 2048 board")
    main(**vars(parser.parse_args()))
