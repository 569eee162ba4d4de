"""Do a shaped reward and a curriculum help `td` on 3×3 2048? Three seeds each, one figure."""

import argparse
from pathlib import Path

import plyground

ENV = "Game2048-v0"
#: Small tuples, so that twelve runs are quick and take little disk.
LEARNER = {"tuples": [[0, 1, 2, 3, 4], [0, 1, 3, 4], [3, 4, 5]], "workers": 1}


def room(before, action, after, points):
    """The move's points, and 8 more for each cell that it leaves empty."""
    return points + 8 * (after == 0).sum()


plyground.register_reward(ENV, "room", room)


def main(out="runs/ablation", steps=1_000_000):
    out, game = Path(out), {"size": 3}

    # The curriculum starts half of the games from the later half of a search's games.
    played = plyground.record(ENV, "expectimax:depth=2", games=50, env_kwargs=game)
    tile_sums = (2.0 ** played.observations.argmax(1)).sum((1, 2))
    late = played.observations[tile_sums > tile_sums.mean()]

    reward, starts = {"reward": "room"}, {"starts": late, "start_probability": 0.5}
    methods = {"plain": {}, "shaped": reward, "curriculum": starts, "both": reward | starts}
    runs = {name: [out / f"{name}-{seed}" for seed in range(3)] for name in methods}
    for name, arguments in methods.items():
        for seed, folder in enumerate(runs[name]):
            keys = LEARNER | {"seed": seed, "steps": steps, "env_kwargs": game | arguments}
            plyground.train_model("td-quick", folder, overrides=keys, resume=True)

    # Every curve is the game's own score, in games that began at the opening.
    plyground.write_report(groups=runs, out=out / "report")
    print(out / "report" / "figures" / "progress.svg")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="runs/ablation")
    parser.add_argument("--steps", type=int, default=1_000_000, help="of each training run")
    main(**vars(parser.parse_args()))
