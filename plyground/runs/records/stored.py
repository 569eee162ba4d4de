"""How every experiment's result is stored: as results.json, beside tables in CSV."""

import csv
import importlib.metadata
import io
import json
import platform
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar

import pydantic

from plyground.util.errors import PlygroundError, unknown
from plyground.util.files import PathLike, read_json, read_text, write_text
from plyground.util.formats import RESULTS_FORMAT

RESULTS_FILE, GAMES_FILE = "results.json", "games.csv"
MAX_RESULTS_BYTES = 1 << 30
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


class _Labelled(Protocol):
    spec: str


Row = TypeVar("Row")
Summary = TypeVar("Summary", bound=_Labelled)


@dataclass
class Record:
    """A result as plain data. A field with `repr=False` is a table with a file of its own."""

    #: The command that makes it.
    KIND: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """What results.json holds."""
        stored: dict[str, Any] = {"format": RESULTS_FORMAT}
        stored |= {} if self.KIND == "compare" else {"kind": self.KIND}
        for name in (one.name for one in fields(self) if one.repr):
            value = getattr(self, name)
            has_rows = isinstance(value, list) and all(map(is_dataclass, value))
            stored[name] = list(map(asdict, value)) if has_rows else value
        return dict(json.loads(json.dumps(stored, default=repr)))

    def write(self, folder: Path) -> None:
        """Store it in this folder."""
        write_text(folder / RESULTS_FILE, json.dumps(self.to_dict(), indent=2) + "\n")

    @classmethod
    def _read(cls, folder: PathLike) -> Self:
        path = Path(folder) / RESULTS_FILE
        stored = read_results(folder)
        if (kind := stored.get("kind", "compare")) != cls.KIND:
            raise PlygroundError(f"{path} holds the results of {kind!r}, not of {cls.KIND}.")
        try:
            return pydantic.TypeAdapter(cls).validate_python(cls._upgraded(_with_latency(stored)))
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise PlygroundError(f"{path} is not as {cls.KIND} wrote it: {place}: {problem['msg']}.")

    @classmethod
    def _upgraded(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """With what an earlier release left out."""
        return stored


def _with_latency(stored: dict[str, Any]) -> dict[str, Any]:
    """In format 1, a time that was a share of a batch's stood where a move's own does."""
    policies = stored.get("policies")
    for one in policies if stored["format"] == 1 and isinstance(policies, list) else ():
        if isinstance(one, dict) and one.get("side_by_side"):
            share = one.get("ms_per_move")
            rate = 1e3 / share if share and isinstance(share, int | float) else None
            one |= {"ms_per_move": None, "slowest_ms": None, "moves_per_second": rate}
    return stored


def read_results(folder: PathLike) -> dict[str, Any]:
    return read_json(Path(folder) / RESULTS_FILE, MAX_RESULTS_BYTES, RESULTS_FORMAT)


def find_policy(summaries: Sequence[Summary], policy: str | int) -> Summary:
    """The summary with this label or position."""
    if isinstance(policy, int):
        return summaries[policy]
    by_label = {summary.spec: summary for summary in summaries}
    if policy not in by_label:
        raise unknown("policy", policy, by_label)
    return by_label[policy]


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in ("plyground", "gymnasium", "numba", "numpy"):
        try:
            found[name] = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            found[name] = "unknown"
    return found


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], labels: Sequence[int] = ()
) -> None:
    """In the `labels` columns, an apostrophe stops a spreadsheet reading text as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{cell}" if column in labels and str(cell).startswith(_FORMULA_STARTS) else cell
            for column, cell in enumerate(row)
        )
    write_text(path, text.getvalue())


def read_csv(
    path: Path, columns: Sequence[str], parse: Callable[[dict[str, str]], Row]
) -> list[Row]:
    rows = csv.DictReader(io.StringIO(read_text(path, MAX_RESULTS_BYTES)))
    try:
        return [parse(row) for row in rows]
    except (KeyError, ValueError, TypeError, AttributeError, csv.Error) as error:
        raise PlygroundError(
            f"{path}, line {rows.line_num}, is not as the run wrote it ({error!r}). "
            f"It needs the comma-separated columns {', '.join(columns)}."
        ) from None
