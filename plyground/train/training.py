"""`train_model`: from a config to a run folder."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plyground.models.loading import load_model
from plyground.models.model import MODEL_FILE, Model
from plyground.report.writing import write_report
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder, write_config
from plyground.runs.records.progress import FINAL_PROGRESS_FILE
from plyground.train.run import CHECKPOINT_FILE, Callback, Run
from plyground.util import opened
from plyground.util.errors import PlygroundError, brief, check_choice
from plyground.util.files import PathLike, keeping_inputs
from plyground.util.progress import progress_bar
from plyground.util.settings import read_config

#: Each module has a `Config`, and a `Trainer(config)` that checks and allocates all it needs
#: and whose `train(run)` returns the model.
ALGORITHMS = {
    "td": "plyground.train.td.learner",
    "ppo": "plyground.train.deep.ppo",
    "dqn": "plyground.train.deep.dqn",
    "value-net": "plyground.train.deep.value_net",
}

_FREE_TO_CHANGE_ON_RESUME = {"checkpoint_seconds"}


@keeping_inputs()
def train_model(
    config: PathLike | Mapping[str, Any],
    out: PathLike,
    *,
    overrides: Mapping[str, Any] | None = None,
    resume: bool = False,
    force: bool = False,
    progress: bool = False,
    callback: Callback | None = None,
) -> Model:
    """Train a model, and write it to `out` with its resolved config and progress.

    `config` is a shipped config's name, a TOML file's path or a mapping. `overrides` replaces
    some of its keys, as in `{"seconds": 10, "env_kwargs.size": 3}`.

    `callback(row)` is given each new row of progress.csv as a dict, off the run's clock. If it
    returns False, the run ends there and its model is saved. If it raises, a checkpoint is saved,
    from which `resume` carries on.
    """
    if not (callback is None or callable(callback)):
        raise PlygroundError(f"callback must be a function of one row, not {brief(callback)}.")
    overrides = dict(overrides or {})
    if budgets := overrides.keys() & {"seconds", "steps"}:  # A new budget replaces the config's.
        overrides |= dict.fromkeys({"seconds", "steps"} - budgets)
    values = read_config(config, overrides)
    values["algorithm"] = check_choice("algorithm", values.get("algorithm"), ALGORITHMS)
    algorithm = importlib.import_module(ALGORITHMS[values["algorithm"]])
    checked = algorithm.Config.check(values, "config" if isinstance(config, Mapping) else config)
    with opened.recording() as files:
        trainer = algorithm.Trainer(checked)
    settings = checked.model_dump(mode="json", exclude=_FREE_TO_CHANGE_ON_RESUME)
    settings |= model_digests(files)
    # A report would take a results.json for the run's own.
    writes = ["results.json", FINAL_PROGRESS_FILE]
    if settings.get("tensorboard"):
        writes.append("tensorboard/events")  # A file cannot stand in for that folder.
    with run_folder(out, settings, resume=resume, force=force, writes=writes) as folder:
        if (folder / MODEL_FILE).exists():  # A resumed run that had already finished.
            (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
            return load_model(folder)
        write_config(folder, checked.model_dump(mode="json"))
        with progress_bar("Training", 1, progress) as report:
            run = Run(checked, folder, report, callback)
            model: Model = trainer.train(run)
        _finish(run, model, folder)
    return model


def _finish(run: Run, model: Model, folder: Path) -> None:
    run.write_progress(final=True)
    model.save(folder / MODEL_FILE)
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    write_report(folder)
