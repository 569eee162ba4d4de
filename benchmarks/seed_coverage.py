"""How often the intervals across training runs hold the true value: docs/statistics.md.

Runs' scores are drawn from known distributions, whose true values come from a million draws.
"""

import argparse

import numpy as np

from plyground.runs.records.aggregates import interquartile_mean, probability_of_improvement
from plyground.runs.records.statistics import runs_interval

RNG = np.random.default_rng(1)
KINDS = {
    "Normal": lambda size: RNG.normal(100, 15, size),
    "Log-normal, σ = 0.75": lambda size: RNG.lognormal(4.5, 0.75, size),
    "One run in five fails": lambda size: failing(size, 1 / 5),
    "One run in three fails": lambda size: failing(size, 1 / 3),
}
RIVAL_SCALE = 0.85


def failing(size: int, share: float) -> np.ndarray:
    return RNG.normal(100, 10, size) * np.where(RNG.random(size) < share, 0.1, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000)
    parser.add_argument("--runs", type=int, nargs="+", default=[10, 15, 30])
    arguments = parser.parse_args()
    print(f"| Runs' scores | Interval | {' | '.join(f'{n} runs' for n in arguments.runs)} |")
    for kind, draw in KINDS.items():
        many = np.sort(draw(1_000_000))
        middle, better = many[250_000:750_000].mean(), np.mean(many > RIVAL_SCALE * draw(len(many)))
        rows: dict[str, list[str]] = {"mean": [], "IQM": [], "improvement": []}
        for runs in arguments.runs:
            held = []
            for _ in range(arguments.trials):
                scores = draw(runs)
                iqm = interquartile_mean(scores)
                gain = probability_of_improvement(scores, RIVAL_SCALE * draw(runs))
                bounds = runs_interval(scores), iqm.ci95, iqm.bootstrap, gain.ci95, gain.bootstrap
                truths = many.mean(), middle, middle, better, better
                held.append([a <= truth <= b for (a, b), truth in zip(bounds, truths, strict=True)])
            shares = 100 * np.mean(held, axis=0)
            rows["mean"].append(f"{shares[0]:.1f}")
            rows["IQM"].append("{:.1f} ({:.1f})".format(*shares[1:3]))
            rows["improvement"].append("{:.1f} ({:.1f})".format(*shares[3:]))
        for name, cells in rows.items():
            print(f"| {kind} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
