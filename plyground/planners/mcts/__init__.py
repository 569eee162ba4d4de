"""Monte Carlo tree search. simulation.py has the algorithm, and policy.py its options."""

from plyground.planners.mcts.policy import MCTS

__all__ = ["MCTS"]
