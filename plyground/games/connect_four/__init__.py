"""Connect Four, written with public names only, as a model for a two-player game of your own."""
