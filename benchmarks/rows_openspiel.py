"""Our MCTS on OpenSpiel's games, against its own in Python."""

from functools import partial

import numpy as np
from harness import Contender, Row, Setup, Skip, rate

import plyground

SIMULATIONS = 100


def searches(name: str) -> list[Contender]:
    """One search of each, from the opening. Each returns its simulations."""
    try:
        import pyspiel
        from open_spiel.python.algorithms import mcts
    except ImportError:
        raise Skip("needs the openspiel extra") from None
    ours = plyground.MCTS(f"OpenSpiel/{name}-v0", simulations=SIMULATIONS, seed=0)
    start, game = ours.game.initial_state(), pyspiel.load_game(name)
    generator = np.random.RandomState(0)
    evaluator = mcts.RandomRolloutEvaluator(1, generator)
    theirs = mcts.MCTSBot(game, 2, SIMULATIONS, evaluator, random_state=generator)
    ours.warm_up(start)
    return [
        lambda: sum(ours.search(start).visits.values()),
        lambda: theirs.mcts_search(game.new_initial_state()).explore_count,
    ]


def prepare(name: str, setup: Setup) -> tuple[Contender, ...]:
    return tuple(partial(rate, search, setup.seconds) for search in searches(name))


ROWS = {
    f"openspiel-{name.replace('_', '-')}": Row(
        f"`mcts` on `OpenSpiel/{name}-v0` (simulations/s)",
        "OpenSpiel's Python MCTS",
        1.5,
        partial(prepare, name),
    )
    for name in ("connect_four", "othello", "chess")
}
