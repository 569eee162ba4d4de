"""One game at a time, for a person to play or watch."""
