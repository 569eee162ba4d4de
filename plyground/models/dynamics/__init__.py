"""Learned models of a game: what a user writes, how it is called, and where its latents go."""
