"""Minimax and alpha-beta. search.py has the algorithm, and policy.py its options."""
