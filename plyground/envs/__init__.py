"""The Game protocol, each game's rules and heuristics, and the Gymnasium adapters."""
