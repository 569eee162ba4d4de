"""Telling which kind of log a file or a folder is, and reading its runs."""

from collections.abc import Sequence
from pathlib import Path

from plyground.runs.logs import sb3, tensorboard, wandb
from plyground.runs.logs.log import Log
from plyground.runs.records import progress
from plyground.util.sheets import Sheet

KINDS = "progress.csv, evaluations.npz, Monitor files or TensorBoard events"


def log_path(path: Path) -> Path | None:
    """The file that stands for a run, or its folder if that takes several. None if it is no run."""
    if not path.is_dir():
        suffix = path.suffix.lower()
        is_log = suffix in (".csv", ".tsv") or tensorboard.is_event_file(path)
        is_log |= suffix == ".npz" and sb3.is_evaluations(path)
        return path if is_log and path.is_file() else None
    for file in (progress.progress_path(path), path / sb3.EVALUATIONS_FILE):
        if file.is_file():
            return file
    files = sb3.monitor_files(path) or tensorboard.event_files(path)
    return (path if files[1:] else files[0]) if files else None


def read_logs(path: Path, wanted: Sequence[str] = ()) -> list[Log]:
    """`wanted` are names for the score, of which a log takes the first that it has."""
    file = log_path(path) or path
    if path.is_dir() and sb3.monitor_files(path) and (file == path or "r" in wanted):
        return [sb3.read_monitor_folder(path, wanted)]
    if file.is_dir() or tensorboard.is_event_file(file):
        return [tensorboard.read_events(file, wanted)]
    if file.suffix.lower() == ".npz":
        return [sb3.read_evaluations(file, wanted)]
    sheet = Sheet(file, lambda own: progress.has_steps(own) or sb3.is_monitor(own), progress.NEEDS)
    if not progress.has_steps(sheet.titles):
        return [sb3.read_monitors([sheet], wanted)]
    if tensorboard.is_export(sheet.titles):
        return [tensorboard.read_export(sheet)]
    if wandb.is_export(sheet):
        return wandb.read_export(sheet, wanted)
    clocks = progress.clocks_of(sheet.titles).values()
    others = [name for name in sheet.titles if name not in clocks]
    scores = progress.need_scores(file, others, wanted)
    return [Log(progress.progress_columns(sheet, scores), tuple(scores.values()))]
