"""Learners, weight tuning, and the runs that they write."""
