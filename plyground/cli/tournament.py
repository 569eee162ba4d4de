"""`plyground tournament`."""

from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.experiments import run_and_print
from plyground.evaluate.config import TournamentConfig
from plyground.evaluate.tournaments import tournament

Env = Annotated[
    str | None, typer.Argument(metavar="ENV", help="A game for two or more, such as Isolation-v0.")
]
Specs = Annotated[
    list[str] | None,
    typer.Argument(metavar="SPEC...", help="Policies, such as alphabeta:value=improved or mcts."),
]
Opponents = Annotated[
    list[str] | None,
    typer.Option(
        "--opponent",
        metavar="SPEC",
        help="The policies play a table of this, and not each other. Repeatable.",
    ),
]
Games = Annotated[
    int | None,
    o.count_option("Games for each pair, or at larger tables for each policy. Default: 100."),
]
SecondsPerMove = Annotated[
    float | None, typer.Option(metavar="T", help="A move that takes longer loses the game.")
]
Margin = Annotated[
    float | None,
    typer.Option(metavar="T", help="Seconds that planners leave unused. Default: a third."),
]
OpeningMoves = Annotated[
    int | None,
    o.count_option("Random moves to start a game. Default: one a player, or none in card games."),
]
MaxMoves = Annotated[int | None, o.count_option("Cut a game short after this many more moves.")]


def command(
    env: Env = None,
    specs: Specs = None,
    opponents: Opponents = None,
    games: Games = None,
    seed: o.Seed = None,
    workers: o.WorkerCount = None,
    out: o.Out = None,
    env_kwargs: o.EnvKwargs = None,
    seconds_per_move: SecondsPerMove = None,
    margin: Margin = None,
    opening_moves: OpeningMoves = None,
    max_moves: MaxMoves = None,
    side_by_side: o.SideBySide = None,
    config: o.ConfigOption = None,
    report: Annotated[bool, typer.Option(help="Add report.html to --out.")] = True,
    resume: o.Resume = False,
    force: o.Force = False,
    cluster: o.Cluster = None,
    as_json: o.Json = False,
    imports: o.Imports = None,
) -> None:
    """Play policies against each other from every seat, and rank them."""
    flags = o.given(env=env, games=games, seed=seed, workers=workers, max_moves=max_moves)
    flags |= o.given(seconds_per_move=seconds_per_move, margin=margin, opening_moves=opening_moves)
    flags |= o.given(opponents=opponents or None, side_by_side=side_by_side)
    settings = TournamentConfig.merge(config, flags, specs or [], o.env_arguments(env_kwargs))
    folder = {"out": out, "report": report, "resume": resume, "force": force}
    run_and_print(tournament, cluster, as_json, **settings.arguments(), **folder)
