"""Steps a second of gymnasium-2048 through gym.make, with random actions."""

import sys
import time

import gymnasium as gym
import numpy as np

env = gym.make("gymnasium_2048:gymnasium_2048/TwentyFortyEight-v0")
env.reset(seed=0)
actions = np.random.default_rng(0).integers(4, size=1_000).tolist()
steps, started = 0, time.perf_counter()
while (elapsed := time.perf_counter() - started) < float(sys.argv[1]):
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    steps += len(actions)
print(steps / elapsed)
