"""Pass rates: short trials of one stretch each, in place of whole games."""
