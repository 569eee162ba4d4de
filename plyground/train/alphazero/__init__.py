"""Learning from search. docs/alphazero.md explains it."""
