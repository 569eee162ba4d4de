"""The ways that `tune` searches for weights, one a file."""
