"""Launch to the first expectimax move with an empty cache, in the Python that runs this file."""

import os
import subprocess
import sys
import tempfile
import time

PROGRAM = """
import gymnasium as gym, plyground
env = gym.make("Game2048-v0")
board, _ = env.reset(seed=0)
plyground.make_policy("expectimax", env).predict(board)
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, *["-E"] * sys.flags.ignore_environment, "-c", PROGRAM],
            cwd=cache,
            env=os.environ | {"PLYGROUND_CACHE_DIR": cache},
            check=True,
        )
        print(60 / (time.perf_counter() - started))
