"""`write_report`: from the folders of runs to a report's files."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

from plyground.report.comparison import comparison_report
from plyground.report.document import Document, write_document
from plyground.report.grades import grading_report
from plyground.report.learning_curves import learning_report
from plyground.report.passes import passes_report
from plyground.report.results import load_results
from plyground.report.snapshots import snapshot_series
from plyground.report.tournament import tournament_report
from plyground.report.training import training_report
from plyground.report.training_runs import is_run, members
from plyground.report.tuning import tuning_report
from plyground.runs.logs.reading import KINDS
from plyground.runs.records.groups import Groups
from plyground.runs.records.progress import progress_path
from plyground.runs.records.stored import RESULTS_FILE, read_results
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike


def write_report(
    folder: PathLike | Sequence[PathLike] = (),
    *,
    groups: Groups | None = None,
    out: PathLike | None = None,
    score: str | Sequence[str] = (),
) -> Path:
    """Draw a report from stored runs, and return the path of its report.html.

    Without `out`, `folder` is one run of any command that writes a folder, whose report is
    drawn again. `groups` then replaces a comparison's groups of training seeds in the report, and
    leaves its results as they are.

    With `out`, the learning curves of several training runs go there, in one figure. `groups`,
    such as `{"td": "runs/td-*"}`, names the seeds of each method. `folder` may list more runs, and
    comparisons whose policies become level lines. A run is a folder or a log of ours, of
    Stable-Baselines3's, TensorBoard's or W&B's. `score` names the column or tag to draw, or
    several of which each log takes the first that it has.
    """
    paths = [Path(folder)] if isinstance(folder, str | os.PathLike) else list(map(Path, folder))
    for path in paths:
        if not (path.is_dir() or (out and is_run(path))):
            raise PlygroundError(f"{path} is not a folder. Give the --out of an earlier run.")
    if out is None and len(paths) != 1:
        raise PlygroundError("Give one run's folder, or --out for the learning curves of several.")
    if score and out is None:
        raise PlygroundError("--score is for learning curves, which need --out.")
    score = [score] if isinstance(score, str) else score
    target = paths[0] if out is None else _checked_out(Path(out))
    try:
        document = _own_report(target, groups) if out is None else _new_report(paths, groups, score)
        return write_document(document, target)
    except PlygroundError:
        raise
    except (LookupError, ValueError, TypeError, AttributeError, csv.Error) as error:
        places = ", ".join(map(str, paths)) or "these runs"
        raise PlygroundError(
            f"The files in {places} are not as a run writes them ({error!r})."
        ) from error


def _checked_out(out: Path) -> Path:
    if out.is_file():
        raise PlygroundError(f"{out} is a file. Give a folder as --out.")
    if _kind(out) or (out / "run.json").exists():
        raise PlygroundError(f"{out} holds a run, which has its own report. Choose another --out.")
    return out


def _new_report(paths: Sequence[Path], groups: Groups | None, score: Sequence[str]) -> Document:
    runs = [path for path in paths if _kind(path) == "train"]
    others = [path for path in dict.fromkeys(paths) if path not in runs]
    if not runs and not any(
        is_run(path) for own in (groups or {}).values() for path in members(own, [])
    ):
        if len(others) == 1 and _kind(others[0]):
            return _own_report(others[0], groups)
        if not (groups or any(map(_has_snapshots, others))):
            raise PlygroundError(
                f"Give training runs, as in --group 'td=runs/td-*'. Each is a log, or a folder "
                f"that itself holds a {KINDS}."
            )
    for path in others:
        if _kind(path) != "compare":
            raise PlygroundError(f"{path} has no comparison's results, and no {KINDS}.")
    return learning_report(runs, others, groups or {}, score)


def _has_snapshots(folder: Path) -> bool:
    if _kind(folder) != "compare":
        return False
    stored = load_results(folder)
    return bool(snapshot_series(stored, stored.grouped()))


def _own_report(folder: Path, groups: Groups | None) -> Document:
    kind = _kind(folder)
    if kind == "compare":
        return comparison_report(folder, groups)
    if groups:
        raise PlygroundError(
            f"{folder} holds no comparison to regroup. For learning curves, add --out."
        )
    if kind == "train" and not progress_path(folder).exists():
        raise PlygroundError(f"{folder} holds another tool's log. To draw it, add --out.")
    reports = {"tournament": tournament_report, "tune": tuning_report, "train": training_report}
    reports |= {"grade": grading_report, "pass-rates": passes_report}
    if kind not in reports:
        raise PlygroundError(
            f"{folder} holds no results of compare, tournament, grade, pass-rates, train or tune. "
            "If the run was stopped, finish it with --resume."
        )
    return reports[kind](folder)


def _kind(folder: Path) -> str:
    """The command that wrote a folder, or nothing."""
    if (folder / RESULTS_FILE).exists():
        return str(read_results(folder).get("kind", "compare"))
    return "train" if is_run(folder) else ""
