"""`train_model`: from a config to a run folder."""

import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from plyground.jit.functions import is_ours
from plyground.models.loading import load_model
from plyground.models.model import MODEL_FILE, Model
from plyground.policies.kinds import Kind, kind_of
from plyground.report.writing import write_report
from plyground.runs.code import code_digests
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder, write_config
from plyground.runs.provenance import RUN_FILE, Provenance
from plyground.runs.records.progress import FINAL_PROGRESS_FILE
from plyground.runs.snapshots import SNAPSHOTS
from plyground.train.config import TrainConfig
from plyground.train.curriculum import starts_digest
from plyground.train.extending import (
    BUDGET,
    extend,
    has_only_weights,
    has_other_budget,
    is_finished,
)
from plyground.train.grader import Grader
from plyground.train.learned import (
    as_stored,
    faults_of,
    is_users_torch_model,
    model_getter,
    start_learner,
)
from plyground.train.registry import is_left_to_the_run, make_learner
from plyground.train.resume_file import RESUME_FILE, write_resume_file
from plyground.train.run import CHECKPOINT_FILE, Callback, Run
from plyground.train.snapshots import Snapshots
from plyground.train.starting import naming_the_start, start_path
from plyground.util import opened
from plyground.util.errors import PlygroundError, RunFailed, brief
from plyground.util.files import PathLike
from plyground.util.progress import progress_bar
from plyground.util.settings import read_config

_FREE_TO_CHANGE_ON_RESUME = {"checkpoint_seconds"}


@opened.recording()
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

    With `resume` and a larger budget, a run is extended, also one that has finished.

    `alphazero` plays its games on `executor`, such as a Dask client's `get_executor()`.
    """
    if not (callback is None or callable(callback)):
        raise PlygroundError(f"callback must be a function of one row, not {brief(callback)}.")
    overrides = dict(overrides or {})
    if budgets := overrides.keys() & {"seconds", "steps"}:  # A new budget replaces the config's.
        overrides |= dict.fromkeys({"seconds", "steps"} - budgets)
    values = read_config(config, overrides)
    source = "config" if isinstance(config, Mapping) else str(config)
    has_begun = resume and (Path(out) / RUN_FILE).is_file()
    earlier = Provenance.read(Path(out)).settings if has_begun else None
    trainer, checked = make_learner(values, source, earlier)
    files = dict(opened.so_far().sources)
    if executor is not None and not getattr(trainer, "takes_executor", False):
        raise PlygroundError(
            f"{checked.algorithm} learns on one machine, so it has no use for a cluster or an "
            "executor. alphazero has, for its self-play."
        )
    inputs = dict(getattr(trainer, "data_files", {}))
    if is_left_to_the_run(trainer, checked, "start_from"):
        with naming_the_start(checked.start_from):
            inputs[str(checked.start_from)] = start = _outside(start_path(checked), Path(out))
            start_learner(trainer, checked, start)
    snapshots = None
    if is_left_to_the_run(trainer, checked, "snapshots"):
        snapshots = Snapshots(checked.snapshots, model_getter(trainer, checked))
    settings = checked.model_dump(mode="json", exclude=_FREE_TO_CHANGE_ON_RESUME)
    settings |= model_digests(files | inputs) | starts_digest(checked)
    if grader := Grader(checked.grade, checked, trainer) if checked.grade else None:
        settings["positions' digest"] = grader.solved.digest
    # A report would take a results.json for the run's own.
    writes = ["results.json", FINAL_PROGRESS_FILE, RESUME_FILE]
    if settings.get("tensorboard"):
        writes.append("tensorboard/events")  # A file cannot stand in for that folder.
    if snapshots:
        writes.append(f"{SNAPSHOTS}/steps")  # Nor for that one.
    read_code = partial(code_digests, settings, files)
    code, may_change = read_code(), (*BUDGET, "snapshots")
    held = run_folder(
        out, settings, resume=resume, force=force, writes=writes, may_change=may_change
    )
    with held as folder:
        begun = Provenance.read(folder)
        _refuse_new_inputs(folder, begun, checked)
        extends = has_other_budget(begun, checked)
        if is_finished(folder) and not extends:
            (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
            return load_model(folder, network=getattr(trainer, "module", None))
        with _same_code(folder, begun, code, read_code):
            if extends:
                extend(folder, begun, checked, trainer)
            write_config(folder, checked.model_dump(mode="json"))
            with progress_bar("Training", 1, progress) as report:
                run = Run(checked, folder, report, callback, executor, grader, snapshots)
                if has_only_weights(folder):
                    start_learner(trainer, checked, folder / MODEL_FILE)
                    run.restore()
                learned = _train(trainer, run)
        model: Model = _finish(run, learned, snapshots)
    return model


def _train(trainer: Any, run: Run) -> Any:
    model = None if is_ours(type(trainer)) else getattr(trainer, "model", None)
    if is_users_torch_model(model):
        run.watch(faults_of(model, run.config))
    try:
        return trainer.train(run)
    except RunFailed:
        raise
    except Exception:  # Weights that have diverged often trip something else first.
        run.examine()
        raise


def _outside(start: Path, out: Path) -> Path:
    run = out.expanduser().resolve()
    if (place := start.resolve()) == run / MODEL_FILE or place.is_relative_to(run / SNAPSHOTS):
        raise PlygroundError(
            "It is in this run's own folder. Choose another --out, or extend that run with "
            "--resume and a larger budget."
        )
    return start


def _refuse_new_inputs(folder: Path, begun: Provenance, config: TrainConfig) -> None:
    """A run of a release that lacked these keys has no record of them to differ from."""
    for key in ("start_from", "data"):
        if key not in begun.settings and getattr(config, key, None):
            raise PlygroundError(
                f"Cannot resume {folder} with other settings: it began with no {key}. "
                "Leave that out, or choose another --out."
            )


@contextmanager
def _same_code(
    folder: Path, begun: Provenance, code: dict[str, str], read_code: Callable[[], dict[str, str]]
) -> Iterator[None]:
    """Refuse to carry on what was learned under other rules, policies or wrappers."""
    has_learned = (folder / CHECKPOINT_FILE).exists() or (folder / MODEL_FILE).exists()
    if has_learned and (edits := begun.edits(code)):
        raise PlygroundError(
            f"Cannot resume {folder}: {edits} changed, so the model would learn from two different "
            "tasks. Undo that change, or start again with --force or another --out. If it changes "
            f'no game, delete "code" from {folder / RUN_FILE} and resume.'
        )
    begun.adopt(folder, code)
    try:
        yield
    finally:
        with suppress(OSError):
            begun.note_stop(folder, read_code())


def _finish(run: Run, learned: Any, snapshots: Snapshots | None) -> Any:
    run.write_progress(final=True)
    try:
        if (model := as_stored(learned, run.config)) is not None and model is not learned:
            run.watch(faults_of(model, run.config))
            run.examine(is_last=True)
    finally:
        if kind_of(learned) is not Kind.MODEL:  # It may get no file, and then only this keeps it.
            run.checkpoint()
    if model is not None:
        if snapshots:
            snapshots.save(run.folder, run.steps, model)
        model.save(run.folder / MODEL_FILE)
        (run.folder / CHECKPOINT_FILE).unlink(missing_ok=True)
        _keep_for_extending(run, model)
    write_report(run.folder)
    return learned if model is None else model


def _keep_for_extending(run: Run, model: Model) -> None:
    try:
        if contents := run.checkpoint_contents():
            write_resume_file(run.folder, *contents, model.tensors())
    except OSError as error:
        outcome = "If the run is extended, it carries on from the model's weights alone."
        print(f"Cannot write {RESUME_FILE} ({error}). {outcome}", file=sys.stderr)
