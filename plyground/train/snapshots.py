"""A config's `snapshots`: models from along the run, as RUN/snapshots/STEPS."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from plyground.models.model import MODEL_FILE, Model
from plyground.runs.snapshots import SNAPSHOTS, snapshot_folders
from plyground.util.ledger import Ledger
from plyground.util.limits import check_disk

#: So that 29 steps of 100 have reached the 29th mark of 100.
_ROUNDING = 1e-9


class Snapshots:
    def __init__(self, count: int, model_so_far: Callable[[], Model]) -> None:
        self._count, self._model = count, model_so_far

    def check_room(self, folder: Path, fraction: float) -> None:
        """For those to come, from this share of the budget on."""
        if count := self._count - self._marks(fraction):
            size = sum(array.nbytes for array in self._model().tensors().values())
            check_disk(f"snapshots = {self._count}", folder, (count + 1) * size)

    def is_due(self, before: float, now: float) -> bool:
        """By the share of the budget spent before and after a slice."""
        return self._marks(now) > self._marks(before)

    def _marks(self, fraction: float) -> int:
        return int(fraction * self._count + _ROUNDING)

    def save(self, folder: Path, steps: int, model: Model | None = None) -> None:
        model, place = model or self._model(), folder / SNAPSHOTS / str(steps)
        place.mkdir(parents=True, exist_ok=True)
        model.save(place / MODEL_FILE)


def discard_snapshots(folder: Path, after: int) -> None:
    """Remove those that a killed run took after its checkpoint, and folders left with no model."""
    for steps, place in snapshot_folders(folder).items():
        if steps > after:
            Ledger(folder).remove(f"{SNAPSHOTS}/{place.name}/{MODEL_FILE}")
        with suppress(OSError):
            place.rmdir()
    with suppress(OSError):
        (folder / SNAPSHOTS).rmdir()
