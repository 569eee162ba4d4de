"""Recording the games of `compare`, move by move."""
