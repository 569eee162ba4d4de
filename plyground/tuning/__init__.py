"""Searching for the weights of a sum of heuristics."""
