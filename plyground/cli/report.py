"""`plyground report`."""

from pathlib import Path
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.compare import GroupFlags
from plyground.evaluate.config import parse_groups
from plyground.report.writing import write_report


def command(
    folders: Annotated[
        list[Path] | None, typer.Argument(metavar="[DIR]...", help="Run folders, or training logs.")
    ] = None,
    groups: GroupFlags = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for a report of several runs.")
    ] = None,
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The column or tag to draw, if a log has several."),
    ] = None,
    imports: o.Imports = None,
) -> None:
    """Draw a run's report again, or the learning curves of several runs.

    With --out, training runs share one figure, and a comparison's policies are level lines in it.
    """
    members = parse_groups(groups) if groups else None
    print(write_report(folders or [], groups=members, out=out, score=score or ()))
