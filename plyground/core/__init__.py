"""The protocols that everything else is written against. Nothing here knows a game by name."""
