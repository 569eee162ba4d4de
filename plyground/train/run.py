"""A training run: its budget, progress log, checkpoints and orderly stop."""

import csv
import io
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from plyground.core.game import Array
from plyground.policies.kinds import is_instance
from plyground.runs.records.progress import FINAL_PROGRESS_FILE, PROGRESS_FILE
from plyground.train.config import TrainConfig
from plyground.train.grader import Grader
from plyground.train.health import FindFault, Health
from plyground.train.snapshots import Snapshots, discard_snapshots
from plyground.util.errors import PlygroundError, RunFailed, brief
from plyground.util.files import write_text
from plyground.util.progress import Report
from plyground.util.tensors import read_header, read_tensors, write_tensors

CHECKPOINT_FILE = "checkpoint.safetensors"
_ROWS = 100

#: All that a learner needs to carry on: arrays, and anything that JSON can hold.
Checkpoint = tuple[Mapping[str, Array], Mapping[str, Any]]
#: Is given each row of progress.csv, and returns False to end the run there.
Callback = Callable[[dict[str, float]], object]


class Run:
    """A learner calls `restore`, compiles, and then works in short slices:

    for fraction in run.slices(checkpoint):
        run.steps += learn_a_little(fraction)
        if run.log_due():
            run.log(mean_score=...)
    """

    def __init__(
        self,
        config: TrainConfig,
        folder: Path,
        report: Report,
        callback: Callback | None = None,
        executor: Executor | None = None,
        grader: Grader | None = None,
        snapshots: Snapshots | None = None,
    ) -> None:
        self.config = config
        self.folder = folder
        self.executor = executor
        self.steps = 0
        #: Time spent learning, without compiling and checkpoints.
        self.seconds = 0.0
        self.rows: list[dict[str, float]] = []
        self._report = report
        self._callback = callback
        self._grader = grader
        self._snapshots = snapshots
        self._contents: Callable[[], Checkpoint] | None = None
        self._health = Health()
        self._beside_a_model = False
        self._slice_started = time.perf_counter()
        self._note = ""
        self._warned = False
        self._logged_fraction = 0.0

    @property
    def fraction(self) -> float:
        """How much of the budget is spent."""
        budgets = (self.seconds, self.config.seconds), (self.steps, self.config.steps)
        return min(1.0, max(spent / budget for spent, budget in budgets if budget))

    def restore(self) -> Checkpoint | None:
        """Take up the folder's checkpoint, if it has one, and return the learner's part."""
        path = self.folder / CHECKPOINT_FILE
        if not path.exists():
            return None
        tensors, header = read_tensors(path)
        self.seconds, self.steps = read_spent(header, path)
        self._beside_a_model = bool(header.get("beside_a_model"))
        try:
            self.rows = [dict(row) for row in header["rows"]]
            # It is less of a budget that has grown.
            self._logged_fraction = min(float(header["logged_fraction"]), self.fraction)
            return None if header["learner"] is None else (tensors, dict(header["learner"]))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise PlygroundError(f"{path} is not a training checkpoint ({error!r}).") from None

    def watch(self, find_fault: FindFault) -> None:
        """Have the learner examined now and then, and before anything of it is saved."""
        self._health = Health(find_fault)

    def fail(self, cause: str) -> NoReturn:
        """Stop the run for this reason, and save nothing more."""
        self._health.cause, path = cause, self.folder / CHECKPOINT_FILE
        kept = "It had not yet saved a checkpoint."
        if path.exists():
            steps = read_spent(read_header(path), path)[1]
            kept = f"Its last sound checkpoint, of step {steps:,}, is kept in {self.folder}."
        raise RunFailed(f"{self.config.algorithm} failed at step {self.steps:,}. {cause} {kept}")

    def examine(self, is_last: bool = False) -> bool:
        """Whether the learner is sound. If it has failed for certain, the run fails."""
        self._health.read(self.rows, is_last)
        self._health.look(is_last)
        if self._health.cause:
            self.fail(self._health.cause)
        return self._health.is_sound

    def slices(self, snapshot: Callable[[], Checkpoint] | None = None) -> Iterator[float]:
        """Yield the fraction spent until it is 1 or the callback says stop, saving checkpoints.

        Ctrl-C, SIGTERM and the callback wait for the slice to end, so that what is saved is
        consistent and the time of the callback, grading and snapshots is not counted.
        """
        self._contents, saved_at, goes_on = snapshot, self.seconds, True
        discard_snapshots(self.folder, after=self.steps)
        if self._snapshots:
            self._snapshots.check_room(self.folder, self.fraction)
        self._health.look()
        with _deferred_signals() as signals:
            while goes_on and self.fraction < 1 and not signals:
                logged, self._slice_started = len(self.rows), time.perf_counter()
                last_logged_at, begun_at = self._logged_fraction, self.fraction
                yield begun_at
                self._count_time()
                if self.fraction >= 1 or self._is_examination_due(logged):
                    self.examine(is_last=self.fraction >= 1)
                try:
                    self._grade(last_logged_at)
                    self._take_snapshot(begun_at)
                    goes_on = all(map(self._call_back, self.rows[logged:]))
                except Exception:  # A tracker that is down must not cost the run.
                    self.checkpoint()
                    raise
                self._report(self.fraction, self._note)
                if signals or self.seconds - saved_at >= self.config.checkpoint_seconds:
                    self.checkpoint()
                    saved_at = self.seconds
            if signals and saved_at != self.seconds:
                self.checkpoint()
            if not (goes_on or signals):
                self.examine(is_last=not self.examine())

    def prepare(
        self, work: Iterable[tuple[float, str]], contents: Callable[[], Checkpoint]
    ) -> None:
        """Do work that comes before the budget, with checkpoints and a stop as in `slices`.

        After each small piece, `work` yields the share that is done and a note.
        """
        self._contents, saved_at = contents, time.perf_counter()
        with _deferred_signals() as signals:
            for share, note in work:
                self._report(share, note)
                if signals or time.perf_counter() - saved_at >= self.config.checkpoint_seconds:
                    self.checkpoint()
                    saved_at = time.perf_counter()
                if signals:
                    break

    def log_due(self) -> bool:
        """Whether to `log` now: about a hundred times in a run, and at its end."""
        self._count_time()
        return self.fraction >= min(1.0, self._logged_fraction + 1 / _ROWS)

    def log(self, **metrics: float) -> None:
        """Add a row to progress.csv. `mean_score` also goes on the progress bar."""
        self._logged_fraction = self.fraction
        metrics = {name: _number(name, value) for name, value in metrics.items()}
        self.rows.append({"seconds": round(self.seconds, 3), "steps": self.steps, **metrics})
        if "mean_score" in metrics:
            self._note = f"{self.steps:,} steps, mean score {metrics['mean_score']:,.1f}"
        self.write_progress()

    def write_progress(self, final: bool = False) -> None:
        """Never raises for want of the file, as when a spreadsheet on Windows has it open."""
        columns = ["seconds", "steps", *(name for row in self.rows for name in row)]
        text = io.StringIO()
        writer = csv.DictWriter(text, list(dict.fromkeys(columns)), lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        try:
            write_text(self.folder / PROGRESS_FILE, text.getvalue())
        except OSError as error:
            outcome = "Training goes on, and no row is lost."
            if final:
                outcome = "Its last rows are missing."
                with suppress(OSError):
                    write_text(self.folder / FINAL_PROGRESS_FILE, text.getvalue())
                    outcome = f"Every row is in {FINAL_PROGRESS_FILE}."
            if final or not self._warned:
                reason = error.strerror or error
                print(f"Cannot update {PROGRESS_FILE} ({reason}). {outcome}", file=sys.stderr)
            self._warned = True

    def _is_examination_due(self, rows_before: int) -> bool:
        if len(self.rows) == rows_before:
            return False
        self._health.read(self.rows, is_last=False)
        return bool(self._health.cause) or self._health.is_due(self.seconds)

    def _grade(self, last_logged_at: float) -> None:
        if self._grader is None:
            return
        if self._logged_fraction < 1 <= self.fraction:  # The learner had nothing to say at the end.
            self.log()
        if self._grader.is_due(last_logged_at, self._logged_fraction):
            self.rows[-1] |= self._grader.columns()
            self.write_progress()

    def _take_snapshot(self, begun_at: float) -> None:
        """The last one is the run's model, which only the learner's return gives."""
        if (
            self._snapshots
            and self.fraction < 1
            and self._snapshots.is_due(begun_at, self.fraction)
            and self.examine()
        ):
            self._snapshots.save(self.folder, self.steps)

    def _call_back(self, row: dict[str, float]) -> bool:
        """Only False stops a run: a tracker's own function may return None, 0 or anything."""
        answer = self._callback(dict(row)) if self._callback else None
        return answer is not False and answer is not np.False_

    def _count_time(self) -> None:
        now = time.perf_counter()
        self.seconds += now - self._slice_started
        self._slice_started = now

    def checkpoint(self) -> None:
        """Save now, if `slices` was given a way to and the learner is sound."""
        if self._contents and self.examine() and (contents := self.checkpoint_contents()):
            tensors, header = contents
            header |= {"beside_a_model": self._beside_a_model}
            write_tensors(self.folder / CHECKPOINT_FILE, tensors, header)

    def checkpoint_contents(self) -> tuple[dict[str, Array], dict[str, Any]] | None:
        if self._contents is None:
            return None
        arrays, learner = self._contents()
        tensors = {name: _array(array) for name, array in arrays.items()}
        header = {"steps": self.steps, "seconds": self.seconds, "rows": self.rows}
        return tensors, header | {"logged_fraction": self._logged_fraction, "learner": learner}


def read_spent(header: Mapping[str, Any], path: Path) -> tuple[float, int]:
    """A checkpoint's seconds and steps."""
    try:
        return float(header["seconds"]), int(header["steps"])
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise PlygroundError(f"{path} is not a training checkpoint ({error!r}).") from None


def _array(value: Any) -> Array:
    """From an array of NumPy's or, on any device and of any dtype, of torch's."""
    if is_instance(value, "torch", "Tensor"):
        from plyground.models.torch.modules import to_array

        return to_array(value)
    return np.asarray(value, order="C")


def _number(name: str, value: Any) -> Any:
    """From a number of Python's, NumPy's or torch's."""
    number = value.item() if hasattr(value, "item") else value
    if not isinstance(number, int | float):
        raise PlygroundError(f"A run logs numbers, and {name} is {brief(value)}.")
    return int(number) if isinstance(number, bool) else number


def restore_arrays(stored: Mapping[str, Array], live: Mapping[str, Array]) -> None:
    """Copy a checkpoint's arrays into a learner's own, which must have the same shapes."""
    for name, array in live.items():
        if name not in stored or stored[name].shape != array.shape:
            raise PlygroundError(f"The checkpoint does not match this config: see its {name!r}.")
        array[...] = stored[name]


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect stop signals, and deliver the first on the way out."""
    received: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
        raise KeyboardInterrupt  # Even if that signal is ignored, the run is not complete.
