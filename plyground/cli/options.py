"""The arguments and flags that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from plyground.envs.registry import import_module
from plyground.util.errors import PlygroundError, brief, check_int
from plyground.util.limits import MAX_SEED
from plyground.util.settings import parse_assignments


def _import_modules(modules: list[str] | None) -> list[str] | None:
    if modules and os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())  # As `python -m` would.
    for module in modules or []:
        if module.endswith(".py") and Path(module).is_file():
            sys.path.insert(0, str(Path(module).resolve().parent))
            module = Path(module).stem
        import_module(module)
    return modules


def _count(text: str | int) -> int:
    """A whole number, which may be spelled 1e6 or 1_000_000."""
    try:
        return int(text)
    except ValueError:
        try:
            return check_int("It", float(text), 0, MAX_SEED)
        except (ValueError, PlygroundError):
            raise typer.BadParameter(f"{brief(text)} is not a whole number.") from None


def count_option(help: str, *names: str) -> Any:
    return typer.Option(*names, parser=_count, metavar="N", help=help, show_default=False)


Env = Annotated[str, typer.Argument(metavar="ENV", help="An env id, such as Game2048-v0.")]
EnvKwargs = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="KEY=VALUE", help="An env argument, such as size=2x3."),
]
#: Importing happens while the flags are parsed, so a command only has to declare this.
Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        callback=_import_modules,
        help="A module or .py file that registers your games, heuristics or policies.",
    ),
]
Seed = Annotated[int | None, count_option("The first seed. Default: 0.")]
WorkerCount = Annotated[int | None, count_option("How many to use. Default: one for each core.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder for the results.")]
RequiredOut = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Resume = Annotated[bool, typer.Option("--resume", help="Carry on the run in --out.")]
Force = Annotated[bool, typer.Option("--force", help="Overwrite the results in --out.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Play the games on this Dask scheduler.")
]

# For compare and tournament.
OptionalEnv = Annotated[
    str | None, typer.Argument(metavar="ENV", help="An env id, such as Game2048-v0.")
]
Specs = Annotated[
    list[str] | None,
    typer.Argument(metavar="SPEC...", help="Policies, such as expectimax:depth=3 or runs/td."),
]
Games = Annotated[int | None, count_option("Games for each policy. Default: 100.")]
MaxMoves = Annotated[int | None, count_option("Cut each game short after this many moves.")]
SecondsPerMove = Annotated[
    float | None, typer.Option(metavar="T", help="The time budget of each planner's move.")
]
SideBySide = Annotated[
    int | None,
    count_option("The most games that a network plays at once. 1 times each move alone."),
]
ConfigOption = Annotated[
    str | None,
    typer.Option(
        "--config", metavar="CONFIG", help="A TOML file or shipped config. Arguments override it."
    ),
]

# For train and tune.
Config = Annotated[
    str, typer.Argument(metavar="CONFIG", help="A TOML file, or a shipped config's name.")
]
Seconds = Annotated[
    float | None, typer.Option(metavar="T", help="The time budget, without compiling.")
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a config key.")
]


def given(**values: Any) -> dict[str, Any]:
    """The flags that the user gave."""
    return {name: value for name, value in values.items() if value is not None}


def env_arguments(env_kwargs: list[str] | None) -> dict[str, Any]:
    return parse_assignments("--env", env_kwargs or [])


def overrides(sets: list[str] | None, env_kwargs: list[str] | None, **flags: Any) -> dict[str, Any]:
    """What a command line changes in its config."""
    arguments = {f"env_kwargs.{name}": value for name, value in env_arguments(env_kwargs).items()}
    return parse_assignments("--set", sets or []) | arguments | given(**flags)
