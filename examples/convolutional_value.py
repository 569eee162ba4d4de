"""Train a convolutional value network on 2048, search with it, and find its costliest moves.

Importing this file registers the network, so the run's folder is a spec for any command:

    plyground watch Game2048-v0 runs/conv/model --import examples/convolutional_value.py
"""

import argparse
from pathlib import Path

from torch import nn

import plyground

ENV = "Game2048-v0"


def convolutional_value(observation_space, num_actions):
    planes, rows, cols = observation_space.shape
    return nn.Sequential(
        nn.Conv2d(planes, 48, 2),
        nn.ReLU(),
        nn.Conv2d(48, 48, 2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(48 * (rows - 2) * (cols - 2), 1),
    )


plyground.register_network("conv-value", convolutional_value)


def main(steps=1_500_000, games=20, size=4, out="runs/conv"):
    config = {"algorithm": "value-net", "network": "conv-value", "steps": steps, "workers": 1}
    config |= {"env": ENV, "env_kwargs": {"size": size}, "envs": 256, "window": 8}
    config |= {"batch_size": 256, "learning_rate": 0.002, "exploration": 0, "evaluations": 2}
    run = Path(out, "model")
    plyground.train_model(config, run, progress=True)

    options = {"env_kwargs": {"size": size}, "seed": 1_000_000, "workers": 1}
    search = {"name": "expectimax", "depth": 2, "value": run}
    policies = {"random": "random", "network alone": run, "network in expectimax": search}
    result = plyground.compare(ENV, policies, games=games, **options)
    print(result)

    # The shipped n-tuple network, which is far stronger, judges the boards that this one meets.
    met = plyground.record(ENV, run, games=games, **options)
    reference = "ntuple" if size == 4 else search
    graded = {"network alone": run}
    folder = Path(out, "grade")
    print(plyground.grade(ENV, graded, positions=met, reference=reference, out=folder, **options))
    print(f"The costliest moves are in {folder / 'report.html'}.")
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--out", default="runs/conv")
    main(**vars(parser.parse_args()))
