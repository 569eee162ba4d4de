"""Stable-Baselines3 models, in memory and in zips."""
