"""Reports: a self-contained page, figures and tables, drawn from a run's stored files alone."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import TYPE_CHECKING

from plyground.runs.folder import report_folder
from plyground.runs.old_folders import report_files
from plyground.runs.records.stored import RESULTS_FILE, read_results
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike

if TYPE_CHECKING:
    from plyground.report.document import Document
    from plyground.runs.records.groups import Groups

__all__ = ["write_report"]


def write_report(folder: PathLike, *, groups: Groups | None = None) -> Path:
    """Draw the report of the run in `folder`, and return the path of its report.html.

    The run may be a comparison, a tournament, training or tuning. `groups` replaces a
    comparison's groups of training seeds in the report, and leaves its results as they are.
    """
    # Imported here so that only a run that writes a report waits for matplotlib.
    from plyground.report.document import write_document
    from plyground.report.figures import paper_style

    folder = Path(folder)
    if not folder.is_dir():
        raise PlygroundError(f"{folder} is not a folder. Give the --out of an earlier run.")
    with paper_style(), report_folder(folder) as ledger:
        try:
            document = _compose(folder, groups)
        except PlygroundError:
            raise
        except (LookupError, ValueError, TypeError, AttributeError, csv.Error) as error:
            raise PlygroundError(
                f"The files in {folder} are not as the run wrote them ({error!r})."
            ) from error
        ledger.check_free(report_files(tuple(plot.name for plot in document.plots)), ledger.names())
        return write_document(document, folder)


def _compose(folder: Path, groups: Groups | None) -> Document:
    from plyground.report import comparison, tournament, training, tuning

    has_results = (folder / RESULTS_FILE).exists()
    stored = read_results(folder) if has_results else {}
    if has_results and "kind" not in stored:
        return comparison.comparison_report(folder, groups)
    if groups:
        raise PlygroundError(f"Groups apply to a comparison, and {folder} holds none.")
    if stored.get("kind") == "tournament":
        return tournament.tournament_report(folder)
    if stored.get("kind") == "tune":
        return tuning.tuning_report(folder, stored)
    if not has_results and training.progress_path(folder).exists():
        return training.training_report(folder)
    raise PlygroundError(
        f"{folder} holds no results of compare, tournament, train or tune. "
        "If the run was stopped, finish it with --resume."
    )
