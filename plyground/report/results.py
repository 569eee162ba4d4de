"""What `compare`, `tournament` and `tune` return: their records, which here learn to print."""

from typing import Any, Self

from plyground.report import crosstables, tables
from plyground.runs.records.comparison import ComparisonRecord
from plyground.runs.records.groups import collapse
from plyground.runs.records.tournament import TournamentRecord
from plyground.runs.records.tuning import TuningRecord
from plyground.util.files import PathLike
from plyground.util.text import printable


class Comparison(ComparisonRecord):
    """What `compare` returns. Print it for the table; index it by label or position."""

    def __str__(self) -> str:
        return tables.comparison_text(self.grouped())

    def grouped(self) -> Self:
        """The same results with each group as one entry, as tables and figures show them."""
        return collapse(self) if self.groups else self

    def to_dict(self) -> dict[str, Any]:
        """What results.json holds."""
        if not self.groups:
            return super().to_dict()
        grouped = self.grouped().to_dict()
        return super().to_dict() | {"grouped": {key: grouped[key] for key in ("policies", "pairs")}}


class Tournament(TournamentRecord):
    """What `tournament` returns. Print it for the tables; index it by label or position."""

    def __str__(self) -> str:
        return crosstables.tournament_text(self)


class Tuning(TuningRecord):
    """What `tune` returns. `spec` is the tuned policy, for `make_policy` and `compare`."""

    def __str__(self) -> str:
        cut_short = f", {self.truncated:,} cut short" if self.truncated else ""
        mean, bounds = tables.number(self.mean), tables.interval(self.ci95, self.mean)
        return (
            f"{self.method}: {self.trials:,} trials in {self.generations:,} generation(s) and "
            f"{self.seconds:,.1f} s (stop: {self.stopped_by}).\n"
            f"The winner's mean {self.objective} on {self.games:,} fresh seeds: "
            f"{mean}, 95% interval {bounds}{cut_short}.\n"
            f"{printable(self.spec)}"
        )


def load_results(folder: PathLike) -> Comparison:
    """The comparison that `compare` wrote to this folder."""
    return Comparison._read(folder)


def load_tournament(folder: PathLike) -> Tournament:
    """The tournament that `tournament` wrote to this folder."""
    return Tournament._read(folder)


def load_tuning(folder: PathLike) -> Tuning:
    return Tuning._read(folder)
