"""The result tables of the learning suite."""

import learning_suite as suite
from measuring import table

import plyground

NOTE = "Seeds from 500,000 in the tuning half and from 1,000,000 in the other"


def seconds(bench, name, config):
    """Only the runs that need it get the whole budget, since the suite has over a hundred."""
    has_rivals = plyground.make_game(suite.SUITE[name].env).players > 1
    return 0.2 if bench.trial else 180 if has_rivals and config == "alphazero-general" else 30


def runs(bench, name, config):
    budget = seconds(bench, name, config), 2 if bench.trial else 200
    seeds = suite.SEEDS[: 1 if bench.trial else None]
    return [suite.outcome(name, config, seed, bench.folder / "suite", *budget) for seed in seeds]


@table("suite", NOTE)
def against_random(bench):
    for name, (env, _) in suite.SUITE.items():
        found = {config: runs(bench, name, config) for config in suite.CONFIGS}
        random = next(run["random"] for own in found.values() for run in own if run)
        cells = {f"`{config}`": suite.mean_scores(own) for config, own in found.items()}
        yield {"Game": f"`{env}`", "`random`": suite.number(random)} | cells


@table("suite-search", NOTE)
def against_mcts(bench):
    for name, (env, _) in suite.SUITE.items():
        for config in suite.SEARCHING if plyground.make_game(env).players == 2 else ():
            shares = zip(suite.SEEDS, map(suite.share, runs(bench, name, config)), strict=False)
            cells = {f"Seed {seed}": share for seed, share in shares}
            yield {"Game": f"`{env}`", "Config": f"`{config}`"} | cells
