"""Simulations a second of OpenSpiel's C++ MCTS from a 2048 opening, with full random rollouts."""

import pyspiel
from harness import serve

SIMULATIONS = 1_000

state = pyspiel.load_game("2048").new_initial_state()
while state.is_chance_node():
    state.apply_action(state.chance_outcomes()[0][0])
# The bot refuses a game with rewards at each step, but it searches any state that it is given.
stand_in = pyspiel.load_game("catch")
evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
bot = pyspiel.MCTSBot(stand_in, evaluator, 1_000.0, SIMULATIONS, 1_000, False, 0, False)
serve(lambda: bot.mcts_search(state).explore_count)
