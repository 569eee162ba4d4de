"""The result tables of 2048."""

from measuring import G2048, example, from_config, span, table

import plyground
from plyground.util.settings import read_config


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


@table("2048-valuenet")
def shipped_neural_network(bench):
    for depth, games in (1, 1_000), (2, 200), (3, 100):
        spec = f"expectimax:depth={depth},value=valuenet" if depth > 1 else "valuenet"
        yield bench.scores(G2048, spec, games, (8192, 16384, 32768))


@table("2048-ntuples")
def ntuple_networks(bench):
    tiles, players = (8192, 16384, 32768), [("{}", 1_000), ("expectimax:depth=3,value={}", 100)]
    yield from trained(bench, "td-quick", players[:1], tiles, steps=80_000_000, workers=1)
    yield from trained(bench, "td-strong", players, tiles)


def strongest(bench, *specs):
    keys = {"beams": [{"stretch": 3, "width": 100}]} if bench.trial else {}
    players = [(spec, 400) for spec in specs]
    return trained(bench, "strongest", players, (16384, 32768, 65536), **keys)


@table("2048-strongest")
def endgame_player(bench):
    return strongest(bench, "{}", "endgame:model={},depth=2")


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
    for own in example("stochastic_muzero").main(**budget).policies:
        interval = span(own.ci95, ",.0f")
        yield {"Player": own.spec, "Mean": f"{own.mean:,.0f}", "95% interval": interval}


@table("2048-alphazero")
def alphazero_on_2048(bench):
    players = [("{}", 100), ("mcts:simulations=50,value={}", 100)]
    return trained(bench, "alphazero", players, steps=26_000_000)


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
