"""`ismcts` against OpenSpiel's C++ ISMCTS at Leduc poker, with as many simulations.

In each round, both choose a move at every information set. The chips that ours then wins in a
hand, over every deal and both seats, are computed exactly. It needs the `openspiel` extra.
"""

import argparse
import runpy
from pathlib import Path

import numpy as np
import pyspiel
from scipy import stats

import plyground


def our_gain(game, state, theirs, seat, choose) -> float:
    """`state` and `theirs` are one position, in our rules and in OpenSpiel's."""
    if theirs.is_terminal():
        return theirs.returns()[seat]
    if theirs.is_chance_node():
        deals = zip(game.outcomes(state), theirs.chance_outcomes(), strict=True)
        return sum(
            chance * our_gain(game, dealt, theirs.child(card), seat, choose)
            for (dealt, chance), (card, _) in deals
        )
    action = choose(theirs.current_player() == seat, state, theirs)
    return our_gain(game, game.apply(state, action)[0], theirs.child(action), seat, choose)


def play_a_round(game, ours, bot) -> float:
    chosen = {}

    def choose(is_ours, state, theirs):
        if (key := (is_ours, theirs.information_state_string())) not in chosen:
            chosen[key] = ours.act(state) if is_ours else bot.step(theirs)
        return chosen[key]

    start = game.initial_state(), pyspiel.load_game("leduc_poker").new_initial_state()
    return np.mean([our_gain(game, *start, seat, choose) for seat in range(2)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, nargs="+", default=[100, 1_000])
    parser.add_argument("--uct-c", type=float, nargs="+", default=[2.0, 4.0, 8.0, 16.0])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1_000)
    given = parser.parse_args()
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "leduc_poker.py"))
    game, most_visited = (
        plyground.make_game("Leduc-v0"),
        pyspiel.ISMCTSFinalPolicyType.MAX_VISIT_COUNT,
    )
    print(
        "| Simulations | OpenSpiel's uct_c | Our chips a hand | 95% interval |\n|---|---|---|---|"
    )
    for simulations in given.simulations:
        ours = plyground.ISMCTS(game, simulations=simulations, seed=given.seed)
        for uct_c in given.uct_c:
            rollouts = pyspiel.RandomRolloutEvaluator(1, given.seed)
            bot = pyspiel.ISMCTSBot(
                given.seed, rollouts, uct_c, simulations, -1, most_visited, False, False
            )
            gains = [play_a_round(game, ours, bot) for _ in range(given.rounds)]
            low, high = stats.ttest_1samp(gains, 0).confidence_interval()
            print(f"| {simulations} | {uct_c:g} | {np.mean(gains):.3f} | {low:.3f} to {high:.3f} |")


if __name__ == "__main__":
    main()
