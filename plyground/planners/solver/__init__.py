"""Exact values of small games, and perfect play from them."""
