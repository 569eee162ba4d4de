"""Torch networks: ours, and a user's own module."""
