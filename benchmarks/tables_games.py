"""The result tables of the other games, and of tuned weights."""

from measuring import G2048, example, from_config, span, table

import plyground
from plyground.util.settings import read_config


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


@table("isolation-learned")
def learned_isolation(bench):
    bench.train("td-general", "isolation", env="Isolation-v0", steps=30_000_000, workers=1)
    learned = example("isolation_weights").learn(*(1, 2) if bench.trial else ())
    limits = {
        "Depth 4": "depth=4",
        "0.2 ms a move": "seconds=0.0002",
        "2 ms a move": "seconds=0.002",
    }
    for value in "runs/isolation", learned:
        row = {"Value": f"`{value}`"}
        for column, limit in limits.items():
            specs = (f"alphabeta:{limit},value={one}" for one in (value, "territory"))
            row[column] = bench.duel("Isolation-v0", *specs, 1_000)
        yield row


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


@table("pig")
def pig(bench):
    example("pig")
    env, spec = "PigDice-v0", "mcts:simulations=100,value=runs/pig"
    row = {"Policy": f"`{spec}`", "Training": bench.train("alphazero-general", "pig", env=env)}
    yield row | {"Share of wins": bench.duel(env, spec, "mcts:simulations=1000", 150)}
