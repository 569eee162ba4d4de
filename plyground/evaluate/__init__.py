"""Playing many games, and what can soundly be said of the results."""
