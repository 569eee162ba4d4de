"""What every kind of log is read into."""

from typing import NamedTuple

from plyground.runs.records.progress import Columns


class Log(NamedTuple):
    columns: Columns
    #: What the log calls the scores that were taken from it.
    scores: tuple[str, ...]
    #: The run's name, if its file holds several.
    name: str = ""
