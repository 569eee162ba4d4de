"""Grading policies against exact values."""
