"""`plyground compare`."""

from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.experiments import run_and_print
from plyground.evaluate.comparison import compare
from plyground.evaluate.config import CompareConfig, parse_groups

GroupFlags = Annotated[
    list[str] | None,
    typer.Option(
        "--group",
        metavar="NAME=PATTERN",
        help="Show these training seeds as one entry, as in 'td=runs/td-*'.",
    ),
]


def command(
    env: o.OptionalEnv = None,
    specs: o.Specs = None,
    games: o.Games = None,
    seed: o.Seed = None,
    workers: o.WorkerCount = None,
    out: o.Out = None,
    env_kwargs: o.EnvKwargs = None,
    seconds_per_move: o.SecondsPerMove = None,
    max_moves: o.MaxMoves = None,
    side_by_side: o.SideBySide = None,
    config: o.ConfigOption = None,
    groups: GroupFlags = None,
    report: Annotated[bool, typer.Option(help="Add replays and report.html to --out.")] = True,
    resume: o.Resume = False,
    force: o.Force = False,
    cluster: o.Cluster = None,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Play policies on the same seeds, and compare their scores."""
    flags = o.given(env=env, games=games, seed=seed, workers=workers, max_moves=max_moves)
    flags |= o.given(seconds_per_move=seconds_per_move, side_by_side=side_by_side)
    if members := parse_groups(groups or []):
        flags["groups"] = [{"name": name, "members": own} for name, own in members.items()]
    settings = CompareConfig.merge(config, flags, specs or [], o.env_arguments(env_kwargs))
    folder = {"out": out, "report": report, "resume": resume, "force": force}
    run_and_print(compare, cluster, as_json, **settings.arguments(), **folder)
