"""The learners that train torch networks by PPO, DQN and TD(λ)."""
