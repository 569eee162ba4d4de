"""Measure the tables of docs/baselines.md, and write them into that page.

Each finished row, and each training run's checkpoint, is kept in a folder for this version. So a
run that was stopped carries on when it is started again. Delete the folder to measure afresh.
"""

import argparse
import functools
import json
import re
import runpy
import tempfile
import time
from pathlib import Path

import plyground
from plyground.util.files import read_text, write_text
from plyground.util.settings import read_config

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "baselines.md"
#: The first of the games' seeds. Tune nothing on these.
SEED = 5_000_000
G2048 = "Game2048-v0"
TABLES = {}


def table(name, note="Seeds from {seed:,}"):
    """Register a function of a `Bench` that yields rows, as dicts of a column and its text."""
    return lambda rows: TABLES.setdefault(name, (rows, note))[0]


def kept(measure):
    """Remember a method's result on disk, under its arguments."""

    @functools.wraps(measure)
    def remembered(bench, *arguments, **options):
        file, key = bench.folder / "rows.json", repr((measure.__name__, arguments, options))
        if key not in (rows := json.loads(file.read_text("utf-8")) if file.exists() else {}):
            rows[key] = measure(bench, *arguments, **options)
            write_text(file, json.dumps(rows, indent=1))
        return rows[key]

    return remembered


def span(interval, form):
    return " to ".join(f"{end:{form}}" for end in interval).replace("-", "−") if interval else ""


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
            **{str(tile): f"{own.tile_rates.get(str(tile), 0):.0%}" for tile in tiles},
            "CPU ms a move": f"{float(f'{milliseconds:.2g}'):g}",
            "_passes": [(one.kind, one.tried, one.rate, one.ci95) for one in own.passes],
        }

    @kept
    def duel(self, env, spec, opponent, games):
        options = self.games(games)
        own = plyground.tournament(env, [self.spec(spec)], opponents=[opponent], **options)[0]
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


@functools.cache
def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def from_config(bench, name, **options):
    config = read_config(name)
    for spec in config["policies"]:
        env_kwargs = config.get("env_kwargs", {})
        yield bench.scores(config["env"], spec, config["games"], **options, **env_kwargs)


@table("2048")
def players_of_2048(bench):
    return from_config(bench, "baselines-2048", tiles=(2048, 8192, 16384))


@table("2048-by-depth")
def searches_by_depth(bench):
    return from_config(bench, "2048-search-by-depth", tiles=(2048,))


@table("2048-on-a-clock")
def alphabeta_on_a_clock(bench):
    spec = "alphabeta:seconds=0.004,value=corner_strategy"
    yield bench.scores(G2048, spec, 30, (2048,), target_tile=2048)


def trained(bench, config, players, tiles=(), **keys):
    training = bench.train(config, config, **keys)
    for spec, games in players:
        row = bench.scores(G2048, spec.format(f"runs/{config}"), games, tiles)
        yield {"Policy": row["Policy"], "Training": training} | row


@table("2048-ntuples")
def ntuple_networks(bench):
    tiles, players = (8192, 16384, 32768), [("{}", 1_000), ("expectimax:depth=3,value={}", 100)]
    yield from trained(bench, "td-quick", players[:1], tiles, steps=80_000_000, workers=1)
    yield from trained(bench, "td-strong", players, tiles)


def strongest(bench, *specs):
    keys = {"tables": [{"locks": 5, "goal": 8}]} if bench.trial else {}
    return trained(bench, "strongest", [(spec, 200) for spec in specs], (16384, 32768), **keys)


@table("2048-strongest")
def endgame_player(bench):
    return strongest(
        bench, "endgame:model={},depth=2", "{}", "endgame:model={},depth=8,cutoff=0.008"
    )


@table("2048-strongest-passes")
def endgame_pass_rates(bench):
    for kind, tried, rate, interval in next(strongest(bench, "{}"))["_passes"]:
        passed = {"Passed": f"{rate:.2%}", "95% interval": span(interval, ".2%")}
        yield {"Large tiles": str(kind), "Tried": f"{tried:,}"} | passed


@table("2048-deep")
def deep_learners(bench):
    alone, searched = ("{}", 200), ("mcts:simulations=30,value={}", 200)
    for config, players in ("value-net", [alone, searched]), ("ppo", [alone]), ("dqn", [alone]):
        yield from trained(bench, config, players, steps=read_config(config)["steps"])


@table("2048-imitation")
def imitation(bench):
    if not (file := bench.folder / "expert.npz").exists():
        plyground.record(G2048, "ntuple", games=2 if bench.trial else 40, out=file)
    data = {"data": "runs/expert.npz"}
    for config, run, keys in [
        ("ppo", "ppo-from-nothing", {}),
        ("alphazero", "copy", data | {"values": "states", "discount": 0.997}),
        ("ppo", "ppo-from-copy", {"start_from": "runs/copy", "embedding": 8}),
        ("value-net", "value-net-copy", data),
    ]:
        bench.train(config, run, steps=1_000_000, **keys)
        yield bench.scores(G2048, f"runs/{run}", 100)


@table("2048-muzero", "The example's own seeds")
def learned_model(bench):
    budget = {"moves": 20, "games": 2, "simulations": 4} if bench.trial else {}
    for own in example("stochastic_muzero")["main"](**budget).policies:
        interval = span(own.ci95, ",.0f")
        yield {"Player": own.spec, "Mean": f"{own.mean:,.0f}", "95% interval": interval}


@table("2048-solved", "Exact")
def solved_2048(bench):
    boards = {(2, 2): (16, 32), (2, 3): (64, 128), (2, 4): (), (3, 3): (512, 1024)}
    for size, tiles in list(boards.items())[: 2 if bench.trial else None]:
        value, states = bench.solve(G2048, size=size)
        chances = [f"{tile}: {bench.solve(G2048, tile, size=size)[0]:.6f}" for tile in tiles]
        yield {
            "Board": "×".join(map(str, size)),
            "Expected score": f"{value:,.6f}",
            "Best chance of a tile": "; ".join(chances),
            "Positions, up to symmetry": f"{states:,}",
        }


@table("connect-four")
def connect_four(bench):
    for spec in "random", "mcts:simulations=1000,proofs=false", "mcts:simulations=1000":
        yield bench.mistakes(spec)
    for spec in "ntuple", "mcts:simulations=600,value=ntuple":
        yield bench.mistakes(spec, even_lines=True)  # Its config was chosen on the odd ones.


def tournament(bench, name, **changes):
    config = read_config(name) | changes
    config |= bench.games(config["games"])
    folder = {"out": bench.folder / name, "resume": True, "report": False}
    return plyground.tournament(config.pop("env"), config.pop("policies"), **config, **folder)


@table("isolation")
def isolation(bench):
    result = tournament(bench, "baselines-isolation")
    for own in sorted(result.policies, key=lambda own: -own.rating):
        yield {
            "Policy": f"`{own.spec}`",
            "Won": f"{own.score:.0%}",
            "95% interval": span(own.ci95, ".0%"),
            "Elo": f"{own.rating:+.0f}".replace("-", "−"),
            "Its 95% interval": span(own.rating_ci95, "+.0f"),
        }


@table("isolation-course")
def isolation_course(bench):
    player = "alphabeta:value=territory,proof=0.9"
    result = tournament(bench, "isolation-course", policies=[player], margin=0.14)
    for name, own in [*((f"`{pair.b}`", pair) for pair in result.pairs), ("All", result[player])]:
        won = {"Games won": f"{own.wins} of {own.games}", "95% interval": span(own.ci95, ".0%")}
        yield {"Opponent": name} | won


@table("isolation-solved", "Exact")
def solved_isolation(bench):
    for moves, side in ("knight", 3), ("knight", 4), ("knight", 5), ("queen", 3), ("queen", 4):
        value, states = bench.solve("Isolation-v0", width=side, height=side, moves=moves)
        winner = "first player" if value > 0 else "second player"
        yield {"Game": f"{moves}s on {side}×{side}", "Winner": winner, "States": f"{states:,}"}


@table("tetris")
def tetris(bench):
    return from_config(bench, "baselines-tetris", form=".1f")


@table("tetris-published")
def tetris_controllers(bench):
    published = {"dellacherie": "", "bcts": "3,800", "dt10": "5,000", "dt20": "4,300"}
    for name, lines in published.items():
        row = bench.scores("Tetris-v0", f"greedy:value={name}", 1_000, height=10)
        yield row | {"Scherrer et al. (2015)": lines}


@table("tetris-simple")
def simple_tetris_bots(bench):
    bots = {
        "random": "166",
        "greedy:value=score": "210",
        "greedy:value=average_height": "726",
        "greedy:value=aggregate_height": "2,423",
        "greedy:value=aggregate_height_lines": "1,382",
    }
    for spec, points in bots.items():
        row = bench.scores("Tetris-v0", spec, 2_000, height=18, scoring="classic")
        yield row | {"NextGen-Tetris": points}


@table("shut-the-box")
def shut_the_box(bench):
    example("shut_the_box")
    env = "FastShutTheBox-v0"
    bench.train("ppo-general", "box", env=env, steps=100_000, workers=1)
    for spec in "random", "greedy:value=paid", "mcts:simulations=100", "runs/box", "optimal":
        yield bench.scores(env, spec, 2_000, form=".2f")


@table("tuning")
def tuned_weights(bench):
    for name in "tetris-genetic", "tetris-cmaes", "corner-grid":
        config, keys = read_config(name), {"workers": 1, "final_games": 2}
        if bench.trial:
            keys |= {"games": 1} | ({"generations": 1} if "generations" in config else {})
        plyground.tune(name, bench.folder / name, overrides=keys, resume=True)
        env_kwargs = config.get("env_kwargs", {})
        yield bench.scores(config["env"], f"runs/{name}", config["final_games"], **env_kwargs)
    yield bench.scores(G2048, "alphabeta:depth=3,value=corner_strategy", 200)


@table("td-general")
def td_on_other_games(bench):
    example("four_in_a_row"), example("fibonacci_tiles")

    def mean(env, spec, games, **env_kwargs):
        row = bench.scores(env, spec, games, **env_kwargs)
        return f"{row['Mean']} ({row['95% interval']})"

    def runs(env, steps, **env_kwargs):
        for seed in 1, 2, 3:
            keys = {"env": env, "env_kwargs": env_kwargs, "steps": steps, "seed": seed}
            bench.train("td-general", run := f"{env}-{steps}-{seed}", workers=1, **keys)
            yield f"Seed {seed}", f"runs/{run}"

    for env, steps, player, rival, games in [
        ("FourInARow-v0", 600_000, "mcts:simulations=100", "mcts:simulations=1000", 200),
        ("Isolation-v0", 6_000_000, "alphabeta:depth=4", "alphabeta:depth=4,value=territory", 1000),
    ]:
        row = {"Game": f"`{env}`", "Plays in": f"`{player}`", "Against": f"`{rival}`"}
        yield (row | {"Moves": f"{steps:,}"}) | {
            seed: bench.duel(env, f"{player},value={run}", rival, games)
            for seed, run in runs(env, steps)
        }
    env = "FastFibonacci-v0"
    for size, steps, games in (3, 2_000_000, 30), (4, 15_000_000, 4):
        row = {"Game": f"`{env}`, {size}×{size}", "Plays in": "no search"}
        row |= {"Against": f"`mcts`: {mean(env, 'mcts', games, size=size)}", "Moves": f"{steps:,}"}
        yield row | {seed: mean(env, r, 100, size=size) for seed, r in runs(env, steps, size=size)}


def expected_score(env, spec):
    """What a deterministic policy earns alone, summed over every line of play."""
    game = plyground.make_game(env)
    policy = plyground.make_policy(spec, game)

    @functools.cache
    def value(state):
        if game.to_move(state) < 0:
            outcomes = game.outcomes(state)
            return sum(p * (game.chance_points(state, one) + value(one)) for one, p in outcomes)
        afterstate, points = game.apply(state, policy.act(state))
        return points + value(afterstate)

    return value(game.initial_state())


@table("alphazero-general")
def alphazero_on_other_games(bench):
    example("four_in_a_row"), example("shut_the_box")

    def duel(env, run):
        return bench.duel(env, f"mcts:simulations=100,value={run}", "mcts:simulations=1000", 400)

    def alone(env, run):
        return f"{expected_score(env, bench.spec(run)):.3f}"

    for env, steps, score in [
        ("FourInARow-v0", 300_000, duel),
        ("ConnectFour-v0", 3_000_000, duel),
        ("FastShutTheBox-v0", 30_000, alone),
    ]:
        row = {"Game": f"`{env}`", "Steps": f"{steps:,}"}
        for seed in 1, 2, 3:
            run = f"alphazero-{env}-{seed}"
            bench.train("alphazero-general", run, env=env, steps=steps, seed=seed)
            row[f"Seed {seed}"] = score(env, f"runs/{run}")
        yield row


@table("2048-alphazero")
def alphazero_on_2048(bench):
    players = [("{}", 100), ("mcts:simulations=50,value={}", 100)]
    return trained(bench, "alphazero", players, steps=26_000_000)


def markdown(rows):
    columns = [name for row in rows[:1] for name in row if not name.startswith("_")]
    numeric = [
        all(re.fullmatch(r"([\d,.%+−]| to )*", row[name]) for row in rows) for name in columns
    ]
    lines = [columns, ["---:" if right else "---" for right in numeric]]
    lines += [[row[name] for name in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_into_page(name, text):
    start, end = f"<!-- table: {name} -->\n", "<!-- end -->"
    before, rest = PAGE.read_text("utf-8").split(start)
    write_text(PAGE, before + start + text + rest[rest.index(end) :])


def measure(name, bench):
    rows, note = TABLES[name]
    caption = f"*Table `{name}`. {note.format(seed=SEED)}, on version {plyground.__version__}.*"
    return f"\n{markdown(list(rows(bench)))}\n\n{caption}\n\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"Of {', '.join(TABLES)}. Default: all.")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "results")
    parser.add_argument("--positions", help="For connect-four: Pons's, as docs/grading.md says.")
    parser.add_argument(
        "--trial", action="store_true", help="Tiny budgets; keep and write nothing."
    )
    given = parser.parse_args()
    names = given.tables or list(TABLES)
    if unknown := [name for name in names if name not in TABLES]:
        parser.error(f"no such table: {', '.join(unknown)}")
    if "connect-four" in names and not given.positions:
        parser.error("the table connect-four needs --positions")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if given.trial else given.out.resolve() / plyground.__version__
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            started = time.process_time()
            text = measure(name, Bench(folder, given.trial, given.positions))
            print(f"{text}{name} took {time.process_time() - started:.0f} CPU-seconds", flush=True)
            if not given.trial:
                write_into_page(name, text)


if __name__ == "__main__":
    main()
