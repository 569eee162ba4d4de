"""Monte Carlo tree search. simulation.py has the algorithm, and policy.py its options."""
