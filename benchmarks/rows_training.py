"""Learning an n-tuple network, against TDL2048+, and a value network."""

import re
import subprocess
import tempfile
from pathlib import Path

from harness import Contender, Row, Setup, Skip

import plyground

TRAINING_SECONDS = 60
#: TDL2048+ prints a line like this after each thousand games.
BLOCK = re.compile(r"^\d+/\d+ (\d+)ms ([\d.]+)ops", re.MULTILINE)


def tdl2048(setup: Setup, *arguments: object) -> list[str]:
    if setup.tdl2048 is None:
        raise Skip("needs --tdl2048")
    return [str(setup.tdl2048 / "2048"), "-n", "4x6patt", "-%", "none", *map(str, arguments)]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def td_speed(setup: Setup) -> tuple[Contender, Contender]:
    """Both start from zero weights, and we make as many moves as its first 10,000 games take."""
    command = tdl2048(setup, "-t", 10, "-a", 0.1)

    def their_moves_and_seconds() -> tuple[float, float]:
        blocks = [(int(ms) / 1e3, float(rate)) for ms, rate in BLOCK.findall(output_of(command))]
        return sum(seconds * rate for seconds, rate in blocks), sum(s for s, _ in blocks)

    def theirs() -> float:
        moves, seconds = their_moves_and_seconds()
        return moves / seconds

    def ours() -> float:
        with tempfile.TemporaryDirectory() as folder:
            plyground.train_model(config, folder)
            seconds, steps = Path(folder, "progress.csv").read_text().split()[-1].split(",")[:2]
        return int(steps) / float(seconds)

    steps = round(their_moves_and_seconds()[0])
    config = {"algorithm": "td", "tuples": "4x6", "steps": steps, "workers": 1}
    return ours, theirs


def score_in_a_minute(setup: Setup) -> tuple[Contender, Contender]:
    recipe = tdl2048(setup, "-a", 1.0, "-l", 0.5)

    def theirs() -> float:
        # It has no time budget, so a first run finds how many games fit.
        blocks, seconds = 0, 0.0
        with subprocess.Popen([*recipe, "-t", "1000"], stdout=subprocess.PIPE, text=True) as run:
            for match in filter(None, map(BLOCK.match, run.stdout or ())):
                blocks, seconds = blocks + 1, seconds + int(match[1]) / 1e3
                if seconds >= TRAINING_SECONDS:
                    break
            run.kill()
        output = output_of([*recipe, "-t", str(blocks), "-e", "2"])
        return float(re.findall(r"total:\s+avg=(\d+)", output)[-1])

    def ours() -> float:
        with tempfile.TemporaryDirectory() as folder:
            budget = {"seconds": TRAINING_SECONDS, "workers": 1}
            model = plyground.train_model("td-quick", folder, overrides=budget)
        return plyground.compare("Game2048-v0", [model], games=2_000, workers=1)[0].mean or 0.0

    return ours, theirs


def value_net_speed(setup: Setup) -> tuple[Contender, Contender]:
    return setup.current("value_net_moves.py"), setup.previous("value_net_moves.py")


ROWS = {
    "td": Row("TD(0), 4×6 tuples (moves/s)", "TDL2048+", 1.2, td_speed, rounds=3),
    "td-score": Row(
        "Greedy score after 60 s of training",
        "TDL2048+ (4×6, TC, λ = 0.5)",
        1.2,
        score_in_a_minute,
        rounds=1,
    ),
    "value-net": Row(
        "`value-net` on 2048, embedding 8 and one layer of 16 (moves/s)",
        "plyground 0.2.0",
        4,
        value_net_speed,
        rounds=3,
    ),
}
