"""Other people's envs and wrappers. `policies/interop/` has their agents."""
