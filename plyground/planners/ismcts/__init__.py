"""Information-set MCTS."""
