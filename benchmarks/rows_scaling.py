"""How time and memory grow with workers, games and envs."""

import operator
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import Contender, Row, Setup, process, rate, served
from workloads import batch_stepper

import plyground

RESIDENT_MEMORY = """
import psutil, sys, plyground
result = plyground.compare("Game2048-v0", ["random"], games=int(sys.argv[1]), workers=1)
print(psutil.Process().memory_info().rss / 1e6)
"""


def games_a_second(spec: str, games: int, workers: int) -> float:
    """With everything counted: starting the workers, playing, and the statistics."""
    started = time.perf_counter()
    plyground.compare("Game2048-v0", [spec], games=games, workers=workers)
    return games / (time.perf_counter() - started)


def two_workers(setup: Setup) -> tuple[Contender, Contender]:
    """As many games as one worker plays in a minute."""
    games_a_second("montecarlo", 2, 1)
    run = partial(games_a_second, "montecarlo", round(60 * games_a_second("montecarlo", 60, 1)))
    return partial(run, 2), partial(run, 1)


def two_processes(setup: Setup) -> tuple[Contender, Contender]:
    """The most that two workers could gain here: cores may share a cache, a clock or a host."""
    script = Path(__file__).with_name("workloads.py")
    sides = [
        served(setup.seconds, sys.executable, script, "decisions", '"montecarlo"') for _ in "ab"
    ]
    for side in sides:
        side()

    def both() -> float:
        with ThreadPoolExecutor(2) as threads:
            return sum(threads.map(operator.call, sides))

    return both, sides[0]


def more_games(setup: Setup) -> tuple[Contender, Contender]:
    games_a_second("ntuple", 2, 1)
    return partial(games_a_second, "ntuple", 1_000, 1), partial(games_a_second, "ntuple", 100, 1)


def more_envs(setup: Setup) -> tuple[Contender, Contender]:
    many, few = batch_stepper(10_240), batch_stepper(1_024)
    return partial(rate, many, setup.seconds), partial(rate, few, setup.seconds)


def memory(setup: Setup) -> tuple[Contender, Contender]:
    games_a_second("random", 2, 1)  # Compiling would hold 40 MB more on one side alone.
    run = partial(process, sys.executable, "-c", RESIDENT_MEMORY)
    return run(20_000), run(2_000)


# A rate of 10/11 of the smaller job's means that ten times the work takes eleven times as long.
ROWS = {
    "workers": Row(
        "A minute's `compare`, on two workers (games/s)", "one worker", 1.8, two_workers, cores=2
    ),
    "limit-workers": Row(
        "Two processes that share nothing (moves/s)", "one process", None, two_processes, cores=2
    ),
    "games": Row("`compare` of 1,000 games (games/s)", "100 games", 0.91, more_games, rounds=3),
    "envs": Row("10,240 envs (steps/s)", "1,024 envs", 0.91, more_envs),
    "memory": Row("`compare` of 20,000 games (MB held)", "2,000 games", None, memory, rounds=1),
}
