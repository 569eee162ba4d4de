"""Learn a heuristic for Isolation with CMA-ES, from tournaments against `territory`.

Two fixed searches would play one game again and again, so this uses a tournament's random openings.
"""

import cma
import numpy as np

import plyground

FEATURES = "territory", "reach", "improved"
SCALES = np.array([1, 1, 0.1])  # `improved` counts moves, and the others are shares.
SEARCH = "alphabeta:depth=4,value={}"


def heuristic(weights):
    """Scaling a heuristic changes no move, so one weight is fixed."""
    terms = (
        f"{weight:+.3f}*{name}" for weight, name in zip(weights * SCALES, FEATURES, strict=True)
    )
    return "links" + "".join(terms)


def share_of_wins(value, games, seed):
    result = plyground.tournament(
        "Isolation-v0",
        {"learned": SEARCH.format(value)},
        opponents=[SEARCH.format("territory")],
        games=games,
        seed=seed,
        workers=1,
    )
    return result["learned"].score


def learn(generations=8, games=600):
    options = {"popsize": 8, "seed": 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(np.zeros(len(FEATURES)), 0.2, options)
    for generation in range(generations):
        candidates, seed = strategy.ask(), 10_000_000 + generation * games
        strategy.tell(candidates, [-share_of_wins(heuristic(w), games, seed) for w in candidates])
    return heuristic(strategy.mean)


if __name__ == "__main__":
    value = learn()
    print(f"{value} wins {share_of_wins(value, 2_000, seed=0):.0%} of new games.")
