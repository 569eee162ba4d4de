"""What a policy is, the specs that name one, and adapters for other people's agents."""
