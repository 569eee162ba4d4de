"""`plyground tune`."""

from plyground.cli import options as o
from plyground.cli.experiments import run_and_print
from plyground.tuning.search import tune


def command(
    config: o.Config,
    out: o.RequiredOut,
    seconds: o.Seconds = None,
    workers: o.WorkerCount = None,
    seed: o.Seed = None,
    sets: o.Sets = None,
    env_kwargs: o.EnvKwargs = None,
    resume: o.Resume = False,
    force: o.Force = False,
    cluster: o.Cluster = None,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Search for a heuristic's weights. The last line printed is the winner's spec."""
    overrides = o.overrides(sets, env_kwargs, seconds=seconds, workers=workers, seed=seed)
    folder = {"out": out, "resume": resume, "force": force}
    run_and_print(tune, cluster, as_json, config=config, overrides=overrides, **folder)
