"""Other people's envs and wrappers: copying them, and playing through them."""
