"""Training logs as other tools write them: Stable-Baselines3, TensorBoard and W&B."""
