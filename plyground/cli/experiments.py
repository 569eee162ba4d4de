"""What the commands that run an experiment share."""

from collections.abc import Callable
from typing import Any

from plyground.cli.output import print_json
from plyground.runs.cluster import connect
from plyground.runs.records.failures import PolicyFailed
from plyground.runs.records.stored import Record


def run_and_print(
    run: Callable[..., Record], cluster: str | None, as_json: bool, /, **arguments: Any
) -> None:
    """If some games fail, the results of the others are printed first."""
    show: Callable[[Record], None] = (lambda one: print_json(one.to_dict())) if as_json else print
    try:
        with connect(cluster) as executor:
            result = run(**arguments, executor=executor, progress=True)
    except PolicyFailed as error:
        show(error.result)
        raise
    show(result)
