"""Simulations a second of OpenSpiel's C++ MCTS from a 2048 opening, with full random rollouts."""

import sys
import time

import pyspiel

SIMULATIONS = 1_000

state = pyspiel.load_game("2048").new_initial_state()
while state.is_chance_node():
    state.apply_action(state.chance_outcomes()[0][0])
# The bot refuses a game with rewards at each step, but it searches any state that it is given.
stand_in = pyspiel.load_game("catch")
evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
bot = pyspiel.MCTSBot(stand_in, evaluator, 1_000.0, SIMULATIONS, 1_000, False, 0, False)
done, started = 0, time.perf_counter()
while (elapsed := time.perf_counter() - started) < float(sys.argv[1]):
    done += bot.mcts_search(state).explore_count
print(done / elapsed)
