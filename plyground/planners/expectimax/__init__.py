"""Expectimax. search.py has the algorithm, and policy.py its options."""
