"""Reports: a self-contained page, figures and tables, drawn from a run's stored files alone."""

from pathlib import Path
from typing import TYPE_CHECKING

from plyground.errors import PlygroundError
from plyground.files import PathLike

if TYPE_CHECKING:
    from plyground.evaluate.groups import Groups

__all__ = ["write_report"]


def write_report(folder: PathLike, *, groups: "Groups | None" = None) -> Path:
    """Draw the report of the run in `folder`, and return the path of its report.html.

    The run may be a comparison, a tournament, training or tuning. `groups` replaces a
    comparison's groups of training seeds in the report, and leaves its results as they are.
    """
    # Imported here so that only a run that writes a report waits for matplotlib.
    from plyground.evaluate.report.comparison import comparison_report
    from plyground.evaluate.report.document import write_document
    from plyground.evaluate.report.figures import paper_style
    from plyground.evaluate.report.training import training_report
    from plyground.evaluate.results import RESULTS_FILE, read_json

    folder = Path(folder)
    if not folder.is_dir():
        raise PlygroundError(f"{folder} is not a folder. Give the --out of an earlier run.")
    stored = read_json(folder / RESULTS_FILE) if (folder / RESULTS_FILE).exists() else {}
    with paper_style():
        if "pairs" in stored:
            document = comparison_report(folder, groups)
        elif groups:
            raise PlygroundError(f"Groups apply to a comparison, and {folder} holds none.")
        elif not stored and (folder / "progress.csv").exists():
            document = training_report(folder)
        else:
            raise PlygroundError(
                f"{folder} holds no results of compare, tournament, train or tune. "
                "If the run was stopped, finish it with --resume."
            )
        return write_document(document, folder)
