"""Where a training run keeps its snapshots, and how to tell one in a spec or a label."""

import re
from pathlib import Path

SNAPSHOTS = "snapshots"
_STEPS = re.compile(rf"(?<![^/\\=(\[ ])({SNAPSHOTS}[/\\])([0-9]{{1,19}})(?![^/\\,)\] ])")


def snapshot_folders(run: Path) -> dict[int, Path]:
    """By their steps, from the first."""
    found = (path for path in (run / SNAPSHOTS).glob("*") if re.fullmatch("[0-9]+", path.name))
    return dict(sorted((int(path.name), path) for path in found if path.is_dir()))


def split_snapshot(spec: str) -> tuple[str, int] | None:
    """A spec that names a snapshot: the same with * for its steps, and those steps."""
    steps = {int(match[2]) for match in _STEPS.finditer(spec)}
    return (_STEPS.sub(r"\1*", spec), steps.pop()) if len(steps) == 1 else None
