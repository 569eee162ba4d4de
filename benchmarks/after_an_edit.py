"""Launch to the first moves of `mcts` and `alphabeta`, after a one-line edit of a compiled game.

Run as `after_an_edit.py EXAMPLE ID`, it prints launches a minute in the Python that runs it.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = """
import gymnasium as gym, plyground, rules
env = gym.make({id!r})
observation, info = env.reset(seed=0)
observation = env.step(info["action_mask"].argmax())[0]
for spec in ("mcts", "alphabeta"):
    plyground.make_policy(spec, env).predict(observation)
"""
LINE = "    def apply(self, state, action):\n"


def launch(example: str, id: str) -> float:
    source = (Path(__file__).parents[1] / "examples" / example).read_text("utf-8")
    assert LINE in source
    edit = f"        action += action > {random.randrange(10**6, 10**12)}\n"  # It changes no game.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.py").write_text(source.replace(LINE, LINE + edit), "utf-8")
        flags = ["-E"] * sys.flags.ignore_environment
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, *flags, "-c", PROGRAM.format(id=id)], cwd=folder, check=True
        )
        return time.perf_counter() - started


if __name__ == "__main__":
    print(60 / launch(*sys.argv[1:]))
