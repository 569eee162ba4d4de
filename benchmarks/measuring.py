"""What the tables of docs/baselines.md are measured with. results.py writes them."""

import functools
import hashlib
import importlib
import json
import sys
import time
from pathlib import Path

import plyground
from plyground.util.files import read_text, write_text
from plyground.util.settings import read_config

ROOT = Path(__file__).parents[1]
#: The first of the games' seeds. Tune nothing on these.
SEED = 5_000_000
G2048 = "Game2048-v0"
TABLES = {}
sys.path.insert(0, str(ROOT / "examples"))


def table(name, note="Seeds from {seed:,}"):
    """Register a function of a `Bench` that yields rows, as dicts of a column and its text."""
    return lambda rows: TABLES.setdefault(name, (rows, note))[0]


def kept(measure):
    """Remember a method's result on disk, under its arguments. Two runs may share the folder."""

    @functools.wraps(measure)
    def remembered(bench, *arguments, **options):
        key = hashlib.sha256(repr((arguments, options)).encode()).hexdigest()[:16]
        if not (file := bench.folder / f"{measure.__name__}-{key}.json").exists():
            write_text(file, json.dumps(measure(bench, *arguments, **options)))
        return json.loads(file.read_text("utf-8"))

    return remembered


def span(interval, form):
    return " to ".join(f"{end:{form}}" for end in interval).replace("-", "−") if interval else ""


def percent(rate):
    """A tile that was reached at all never shows as 0%."""
    return f"{rate:.{2 * (0 < rate < 0.01)}%}"


class Bench:
    """The measurements that tables are made of. A trial makes them with tiny budgets."""

    def __init__(self, folder, trial=False, positions=None):
        self.folder, self.trial, self.positions = folder, trial, positions

    def games(self, count):
        budget = {"games": 2, "max_moves": 40} if self.trial else {"games": count}
        return budget | {"seed": SEED, "workers": 1}

    def spec(self, text):
        return text.replace("runs/", f"{self.folder}/")

    @kept
    def train(self, config, run, **keys):
        """Train into runs/RUN, and return its steps and CPU time as text."""
        keys = {key: self.spec(own) if isinstance(own, str) else own for key, own in keys.items()}
        keys |= {"steps": 4_096} if self.trial else {}
        resumed, rows, started = (self.folder / run).exists(), [], time.process_time()
        plyground.train_model(
            config, self.folder / run, overrides=keys, resume=True, callback=rows.append
        )
        if resumed:
            return "resumed, so not timed"
        return f"{rows[-1]['steps']:,} steps, {time.process_time() - started:,.0f} CPU-s"

    @kept
    def scores(self, env, spec, games, tiles=(), form=",.0f", **env_kwargs):
        options = self.games(games) | {"env_kwargs": env_kwargs}
        play = functools.partial(plyground.compare, env, [self.spec(spec)])
        play(**options | {"games": 1, "seed": 0})  # Compiling is not timed.
        started = time.process_time()
        result = play(**options)
        milliseconds = 1e3 * (time.process_time() - started) / sum(g.moves for g in result.games)
        own = result[0]
        return {
            "Policy": f"`{spec}`",
            "Games": f"{own.games:,}",
            "Mean": f"{own.mean:{form}}",
            "95% interval": span(own.ci95, form),
            **{str(tile): percent(own.tile_rates.get(str(tile), 0)) for tile in tiles},
            "CPU ms a move": f"{float(f'{milliseconds:.2g}'):g}",
            "_passes": [(one.kind, one.tried, one.rate, one.ci95) for one in own.passes],
        }

    @kept
    def duel(self, env, spec, opponent, games):
        options = self.games(games)
        own = plyground.tournament(env, {"own": self.spec(spec)}, opponents=[opponent], **options)[
            "own"
        ]
        return f"{own.score:.0%} ({span(own.ci95, '.0%')})"

    @kept
    def mistakes(self, spec, even_lines=False):
        file, lines = self.folder / "positions.jsonl", read_text(self.positions, 2**26).splitlines()
        write_text(file, "\n".join(lines[1::2] if even_lines else lines))
        own = plyground.grade("ConnectFour-v0", [spec], positions=file, seed=SEED, workers=1)[0]
        return {
            "Policy": f"`{spec}`",
            **{name: f"{one.mistake_rate:.1%}" for name, one in own.sets.items()},
            "All": f"{own.mistake_rate:.1%}",
            "95% interval": span(own.mistake_ci95, ".1%"),
        }

    @kept
    def solve(self, env, target_tile=None, **env_kwargs):
        solution = plyground.solve(env, env_kwargs=env_kwargs, target_tile=target_tile)
        return solution.value, solution.states


def example(name):
    return importlib.import_module(name)


def from_config(bench, name, **options):
    config = read_config(name)
    for spec in config["policies"]:
        env_kwargs = config.get("env_kwargs", {})
        yield bench.scores(config["env"], spec, config["games"], **options, **env_kwargs)
