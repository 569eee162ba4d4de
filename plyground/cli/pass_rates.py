"""`plyground pass-rates`."""

from pathlib import Path
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.experiments import run_and_print
from plyground.evaluate.passes.rates import pass_rates

Kinds = Annotated[
    list[int] | None,
    o.count_option("A kind of stretch: in 2048, the number of large tiles. Repeat it.", "--kind"),
]
Starts = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="An .npz from `record` to start from. Default: made up."),
]


def command(
    env: o.Env,
    specs: o.Specs = None,
    kinds: Kinds = None,
    trials: Annotated[int | None, o.count_option("Starts of each kind. Default: 200.")] = None,
    starts: Starts = None,
    seed: o.Seed = None,
    workers: o.WorkerCount = None,
    out: o.Out = None,
    env_kwargs: o.EnvKwargs = None,
    seconds_per_move: o.SecondsPerMove = None,
    report: Annotated[bool, typer.Option(help="Add report.html to --out.")] = True,
    resume: o.Resume = False,
    force: o.Force = False,
    cluster: o.Cluster = None,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Measure how often policies get through each kind of stretch of a long game."""
    flags = o.given(env=env, policies=specs or [], kinds=kinds or None, trials=trials, seed=seed)
    flags |= o.given(starts=starts, workers=workers, seconds_per_move=seconds_per_move)
    flags["env_kwargs"] = o.env_arguments(env_kwargs)
    folder = {"out": out, "report": report, "resume": resume, "force": force}
    run_and_print(pass_rates, cluster, as_json, **flags, **folder)
