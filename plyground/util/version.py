"""The release. A planner's seeded games may change with it."""

__version__ = "0.3.0"
