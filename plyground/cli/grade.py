"""`plyground grade`."""

from pathlib import Path
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.experiments import run_and_print
from plyground.evaluate.grading.grades import grade

PositionsFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A recording's .npz, or solved positions as JSON lines."),
]
Reference = Annotated[
    str | None,
    typer.Option(metavar="SPEC", help="A policy that values each move. Default: solve the game."),
]
Exploitability = Annotated[
    bool | None,
    typer.Option(
        "--exploitability/--no-exploitability",
        help="Measure what a best response gains. Default: where the solver has no values.",
    ),
]
Games = Annotated[
    int | None, o.count_option("With no file, draw a position from so many games. Default: 1,000.")
]
SideBySide = Annotated[
    int | None, o.count_option("Positions that a network takes at once. 1 times each alone.")
]


def command(
    env: o.Env,
    specs: o.Specs = None,
    positions: PositionsFile = None,
    reference: Reference = None,
    exploitability: Exploitability = None,
    games: Games = None,
    seed: o.Seed = None,
    max_states: Annotated[
        int | None, o.count_option("Refuse to solve or walk a larger game.")
    ] = None,
    workers: o.WorkerCount = None,
    out: o.Out = None,
    env_kwargs: o.EnvKwargs = None,
    seconds_per_move: o.SecondsPerMove = None,
    side_by_side: SideBySide = None,
    report: Annotated[bool, typer.Option(help="Add report.html to --out.")] = True,
    resume: o.Resume = False,
    force: o.Force = False,
    cluster: o.Cluster = None,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Measure policies' mistake rate and regret, or their exploitability."""
    flags = o.given(env=env, policies=specs or [], positions=positions, games=games, seed=seed)
    flags |= o.given(max_states=max_states, workers=workers, side_by_side=side_by_side)
    flags |= o.given(seconds_per_move=seconds_per_move, reference=reference)
    flags |= o.given(exploitability=exploitability)
    flags["env_kwargs"] = o.env_arguments(env_kwargs)
    folder = {"out": out, "report": report, "resume": resume, "force": force}
    run_and_print(grade, cluster, as_json, **flags, **folder)
