"""`train_model`: from a config to a run folder."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from plyground.models.loading import load_model
from plyground.models.model import MODEL_FILE, Model
from plyground.policies.recognition import Kind, is_instance, kind_of
from plyground.report.writing import write_report
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder, write_config
from plyground.runs.records.progress import FINAL_PROGRESS_FILE
from plyground.train.grader import Grader
from plyground.train.registry import make_learner
from plyground.train.run import CHECKPOINT_FILE, Callback, Run
from plyground.util import opened
from plyground.util.errors import PlygroundError, brief
from plyground.util.files import PathLike, keeping_inputs
from plyground.util.progress import progress_bar
from plyground.util.settings import read_config

_FREE_TO_CHANGE_ON_RESUME = {"checkpoint_seconds"}
_TORCH_MODEL = "plyground.models.torch.own_module", "TorchModel"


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
    executor: Executor | None = None,
) -> Model:
    """Train a model, and write it to `out` with its resolved config and progress.

    `config` is a shipped config's name, a TOML file's path or a mapping. `overrides` replaces
    some of its keys, as in `{"seconds": 10, "env_kwargs.size": 3}`. The key `network` also takes a
    torch module, of which a copy is trained.

    `callback(row)` is given each new row of progress.csv as a dict, off the run's clock. If it
    returns False, the run ends there and its model is saved. If it raises, a checkpoint is saved,
    from which `resume` carries on.

    `alphazero` plays its games on `executor`, such as a Dask client's `get_executor()`.
    """
    if not (callback is None or callable(callback)):
        raise PlygroundError(f"callback must be a function of one row, not {brief(callback)}.")
    overrides = dict(overrides or {})
    if budgets := overrides.keys() & {"seconds", "steps"}:  # A new budget replaces the config's.
        overrides |= dict.fromkeys({"seconds", "steps"} - budgets)
    values = read_config(config, overrides)
    with opened.recording() as files:
        trainer, checked = make_learner(
            values, "config" if isinstance(config, Mapping) else str(config)
        )
    if executor is not None and not getattr(trainer, "takes_executor", False):
        raise PlygroundError(
            f"{checked.algorithm} learns on one machine, so it has no use for a cluster or an "
            "executor. alphazero has."
        )
    settings = checked.model_dump(mode="json", exclude=_FREE_TO_CHANGE_ON_RESUME)
    settings |= model_digests(files)
    if grader := Grader(checked.grade, checked, trainer) if checked.grade else None:
        settings["positions' digest"] = grader.exam.digest
    # A report would take a results.json for the run's own.
    writes = ["results.json", FINAL_PROGRESS_FILE]
    if settings.get("tensorboard"):
        writes.append("tensorboard/events")  # A file cannot stand in for that folder.
    with run_folder(out, settings, resume=resume, force=force, writes=writes) as folder:
        if (folder / MODEL_FILE).exists():  # A resumed run that had already finished.
            (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
            return load_model(folder, network=getattr(trainer, "module", None))
        write_config(folder, checked.model_dump(mode="json"))
        with progress_bar("Training", 1, progress) as report:
            run = Run(checked, folder, report, callback, executor, grader)
            learned = trainer.train(run)
        model: Model = _finish(run, learned)
    return model


def _finish(run: Run, learned: Any) -> Any:
    run.write_progress(final=True)
    if kind_of(learned) is not Kind.MODEL:  # It may get no file, and then only this brings it back.
        run.checkpoint()
        if kind_of(learned) is Kind.TORCH_MODULE or is_instance(learned, *_TORCH_MODEL):
            from plyground.train.deep.own_network import storable

            learned = storable(learned, run.config)
    if kind_of(learned) is Kind.MODEL:
        learned.save(run.folder / MODEL_FILE)
        (run.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    write_report(run.folder)
    return learned
