"""Steps a second of gymnasium-2048 through gym.make, with random actions."""

import gymnasium as gym
import numpy as np
from harness import serve

env = gym.make("gymnasium_2048:gymnasium_2048/TwentyFortyEight-v0")
env.reset(seed=0)
actions = np.random.default_rng(0).integers(4, size=1_000).tolist()


def play():
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions)


serve(play)
