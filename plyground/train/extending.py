"""`--resume` with a larger budget, which carries a run on, also one that has finished."""

import csv
from pathlib import Path
from typing import Any

from plyground.core.game import Array
from plyground.models.model import MODEL_FILE
from plyground.runs.provenance import Provenance
from plyground.runs.records.progress import FINAL_PROGRESS_FILE, progress_path
from plyground.runs.snapshots import snapshot_folders
from plyground.train.config import TrainConfig
from plyground.train.learned import start_learner
from plyground.train.resume_file import RESUME_FILE, read_resume_file
from plyground.train.run import CHECKPOINT_FILE, read_spent
from plyground.util.errors import PlygroundError, brief
from plyground.util.files import read_text
from plyground.util.ledger import Ledger
from plyground.util.tensors import read_header, write_tensors

BUDGET = "seconds", "steps"
_MOST_BYTES = 1 << 28


def is_finished(folder: Path) -> bool:
    """While a finished run is being extended, it keeps its earlier model."""
    if not (folder / MODEL_FILE).exists():
        return False
    checkpoint = folder / CHECKPOINT_FILE
    return not (checkpoint.exists() and read_header(checkpoint).get("beside_a_model"))


def has_only_weights(folder: Path) -> bool:
    """Whether the run goes on from its model, with nothing else of the learner's."""
    checkpoint = folder / CHECKPOINT_FILE
    return checkpoint.exists() and read_header(checkpoint).get("learner", {}) is None


def has_other_budget(begun: Provenance, config: TrainConfig) -> bool:
    return any(begun.settings.get(name) != getattr(config, name) for name in BUDGET)


def extend(folder: Path, begun: Provenance, config: TrainConfig, learner: Any) -> None:
    """Make the folder that of a run which was stopped on its way to this config's budget."""
    budget = {name: getattr(config, name) for name in BUDGET}
    for name, limit in budget.items():
        if (
            isinstance(earlier := begun.settings.get(name), int | float)
            and 0 < (limit or 0) < earlier
        ):
            raise PlygroundError(
                f"Cannot resume {folder} with a smaller budget: {name} was {brief(earlier)} and is "
                f"now {brief(limit)}. Give at least that, or start again with --force."
            )
    checkpoint = folder / CHECKPOINT_FILE
    if is_finished(folder):
        has_state = (folder / RESUME_FILE).exists()
        arrays, header = read_resume_file(folder) if has_state else _from_progress(folder)
        _check_unspent(folder, budget, header)
        if not has_state:
            _check_model_fits(folder, config, learner)
        write_tensors(checkpoint, arrays, header | {"beside_a_model": True})
    elif checkpoint.exists():
        _check_unspent(folder, budget, read_header(checkpoint))
    begun.settings |= budget
    begun.write(folder)
    for name in (RESUME_FILE, FINAL_PROGRESS_FILE):  # The checkpoint has all that these had.
        Ledger(folder).remove(name)


def _check_unspent(folder: Path, budget: dict[str, Any], header: dict[str, Any]) -> None:
    for name, spent in zip(BUDGET, read_spent(header, folder / CHECKPOINT_FILE), strict=True):
        if budget[name] is not None and spent >= budget[name]:
            raise PlygroundError(
                f"The run in {folder} has already had {spent:,.10g} {name}, so {name} = "
                f"{budget[name]:,.10g} leaves nothing to do. A budget is for the whole run: give "
                "a larger one."
            )


def _from_progress(folder: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """A checkpoint with nothing of the learner's, which then starts from the model's weights."""
    rows = _stored_rows(progress_path(folder))
    last = rows[-1] if rows else {}
    steps = max([last.get("steps", 0), *snapshot_folders(folder)])
    header = {"steps": steps, "seconds": last.get("seconds", 0.0), "rows": rows}
    return {}, header | {"logged_fraction": 1.0, "learner": None}


def _stored_rows(path: Path) -> list[dict[str, float]]:
    table = csv.DictReader(read_text(path, _MOST_BYTES).splitlines())
    try:
        if not {"seconds", "steps"} <= {*(table.fieldnames or ())}:
            raise ValueError("it needs the columns seconds and steps, split by commas")
        return [{name: _number(cell) for name, cell in row.items() if cell} for row in table]
    except (ValueError, AttributeError, csv.Error) as error:
        raise PlygroundError(
            f"Cannot extend the run: {path} is not as the run wrote it ({error}). Put the original "
            "back, or give the run to a new one as start_from."
        ) from None


def _number(cell: str) -> float:
    return int(cell) if cell.lstrip("-").isdecimal() else float(cell)


def _check_model_fits(folder: Path, config: TrainConfig, learner: Any) -> None:
    try:
        start_learner(learner, config, folder / MODEL_FILE)
    except PlygroundError as error:
        raise PlygroundError(
            f"Cannot extend {folder}, which has no {RESUME_FILE}. {error}"
        ) from None
