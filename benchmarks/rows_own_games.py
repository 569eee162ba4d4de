"""A user's game over plain tuples, compiled, against the same rules as Python."""

import functools
import runpy
from pathlib import Path

import gymnasium as gym
from harness import Contender, Row, Setup, rate

import plyground

EXAMPLE = Path(__file__).parents[1] / "examples" / "fibonacci_tiles.py"


def searching(setup: Setup, size: int) -> tuple[Contender, Contender]:
    if "Fibonacci-v0" not in gym.registry:
        runpy.run_path(str(EXAMPLE))

    def contender(id: str) -> Contender:
        env = gym.make(id, size=size)
        observation, _ = env.reset(seed=0)
        policy = plyground.make_policy("expectimax:depth=2", env, 0)

        def decide() -> int:
            policy.predict(observation)
            return 1

        decide()
        return lambda: rate(decide, setup.seconds)

    return contender("FastFibonacci-v0"), contender("Fibonacci-v0")


ROWS: dict[str, Row] = {
    f"tuples-{size}x{size}": Row(
        f"A {size}×{size} 2048 variant in plain tuples, expectimax decisions a second",
        "the same rules as Python",
        None,
        functools.partial(searching, size=size),
    )
    for size in (4, 8)
}
