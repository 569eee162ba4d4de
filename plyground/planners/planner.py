"""The old name of `TrustedPlanner`, until its last users import it from trusted.py."""

from plyground.planners.trusted import TrustedPlanner as Planner

__all__ = ["Planner"]
