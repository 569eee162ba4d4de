"""Policies, with one search algorithm in each file. They know the protocols, not the games."""
