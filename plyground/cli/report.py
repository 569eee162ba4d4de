"""`plyground report`."""

from pathlib import Path
from typing import Annotated

import typer

from plyground.cli import options as o
from plyground.cli.compare import GroupFlags
from plyground.evaluate.config import parse_groups
from plyground.report import write_report


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out of an earlier run.")],
    groups: GroupFlags = None,
    imports: o.Imports = None,
) -> None:
    """Draw a run's report, figures and tables again from its stored results."""
    print(write_report(folder, groups=parse_groups(groups) if groups else None))
