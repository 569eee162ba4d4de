"""Simulations a second of OpenSpiel's C++ ISMCTS at the first move of Leduc poker."""

import pyspiel
from harness import serve

SIMULATIONS = 1_000

state = pyspiel.load_game("leduc_poker").new_initial_state()
for card in (2, 5):
    state.apply_action(card)
bot = pyspiel.ISMCTSBot(
    0,
    pyspiel.RandomRolloutEvaluator(1, 0),
    8.0,
    SIMULATIONS,
    -1,
    pyspiel.ISMCTSFinalPolicyType.MAX_VISIT_COUNT,
    False,
    False,
)


def search():
    bot.step(state)
    return SIMULATIONS


serve(search)
