"""N-tuple networks."""
