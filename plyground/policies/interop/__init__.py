"""Other people's agents as policies. `envs/interop/` has their envs and wrappers."""
