"""TensorBoard's event files, by its own reader, and the CSV of one scalar that it exports."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from plyground.runs.logs.log import Log
from plyground.runs.records.progress import (
    FALLS,
    SCORES,
    falls,
    kind_of_score,
    need_scores,
)
from plyground.util.errors import PlygroundError, import_extra
from plyground.util.sheets import Sheet


def is_event_file(path: Path) -> bool:
    return "tfevents" in path.name and path.is_file()


def event_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("*tfevents*") if path.is_file()]


def read_events(path: Path, wanted: Sequence[str]) -> Log:
    """A run's folder, or one of its files."""
    reader = import_extra("tensorboard.backend.event_processing.plugin_event_accumulator", "deep")
    to_array = import_extra("tensorboard.util.tensor_util", "deep").make_ndarray
    # By default it keeps only a sample of each scalar, and 0 keeps all.
    events = reader.EventAccumulator(str(path.absolute()), {reader.TENSORS: 1}, {"scalars": 0})
    events.Reload()
    has_scalars = "scalars" in events.ActivePlugins()
    tags = sorted(events.PluginTagToContent("scalars")) if has_scalars else []
    scores = need_scores(path, tags, wanted)
    kind = next(kind for kind in SCORES if kind in scores)
    own = events.Tensors(tag := scores[kind])
    rows = [(one.step, one.wall_time, to_array(one.tensor_proto).item()) for one in own]
    steps, times, values = np.array(rows, float).reshape(-1, 3).T
    if falls(steps).any():
        raise PlygroundError(f"{path}: the step of {tag} {FALLS.replace('a file', 'a folder')}")
    columns = {"steps": steps, kind: np.where(np.isfinite(values), values, np.nan)}
    if path.is_file() or len(event_files(path)) == 1:  # Between two files, training had stopped.
        seconds = times - events.FirstEventTimestamp()
        columns |= {} if falls(seconds).any() else {"seconds": seconds}
    return Log(columns, (tag,))


def is_export(names: Collection[str]) -> bool:
    return {"wall_time", "step", "value"} <= set(names)


def read_export(sheet: Sheet) -> Log:
    """Its wall times do not say when training began, so it has no seconds."""
    numbers = sheet.numbers({"Step": "step", "Value": "value"}, whole="Step")
    for row, time in enumerate(sheet.cells["wall_time"]):
        if not any(map(str.isdigit, time)):  # Such as a row of totals.
            raise sheet.error(row, "it has no Wall time.")
    if (fallen := falls(numbers["Step"])).any():
        raise sheet.error(int(fallen.argmax()), f"Step {FALLS}")
    kind = kind_of_score(sheet.path.stem.rpartition("-tag-")[2])
    return Log({"steps": numbers["Step"], kind: numbers["Value"]}, ("value",))
