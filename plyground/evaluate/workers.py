"""Running a job's tasks in this process, in worker processes, or on any Executor."""

import os
import pickle
import signal
import sys
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import groupby, islice
from typing import Any, Protocol, Self, TypeVar

import cloudpickle
import loky

from plyground.errors import PlygroundError, RunFailed, check_int
from plyground.evaluate import cluster
from plyground.limits import MAX_WORKERS, count_cores
from plyground.models import carried

Task = TypeVar("Task", contravariant=True)
Result = TypeVar("Result", covariant=True)

#: Tasks go out in batches of about this long: enough to hide the cost of sending them, and
#: little to lose in a crash.
_BATCH_SECONDS = 0.1
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Job(Protocol[Task, Result]):
    """Travels once to each worker, by cloudpickle. A result depends on its task alone."""

    def run(self, task: Task) -> Result: ...


class Workers:
    """`with Workers(job, count) as workers: for result in workers.map(tasks): ...`

    `count` local processes (one for each core by default; 1 runs here), or `executor`'s workers.
    Run one task here first, so that the workers find the compiled code in the cache.
    """

    def __init__(
        self, job: Job[Any, Any], count: int | None = None, executor: Executor | None = None
    ) -> None:
        self.job = job
        self.count = count_cores() if count is None else check_int("workers", count, 1, MAX_WORKERS)
        self._executor = executor
        self._own_pool: Any = None
        self._parcel: _Parcel | None = None
        self._shared: Any = None
        self._key = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._own_pool:
            self._own_pool.shutdown(kill_workers=True)

    def map(
        self, tasks: Iterable[Any], kind: Callable[[Any], Hashable] = lambda task: None
    ) -> Iterator[Any]:
        """Each task's result, in the order in which they finish.

        Tasks of one `kind` take about as long as each other, and should come together.
        """
        if self._executor is None and self.count == 1:
            yield from map(self.job.run, tasks)
            return
        self._start()
        sizes = defaultdict[Hashable, int](lambda: 1)
        batches = (
            batch
            for name, group in groupby(tasks, kind)
            for batch in iter(lambda: list(islice(group, sizes[name])), [])  # noqa: B023
        )
        running: dict[Future[Any], list[Any]] = {}
        try:
            while True:
                for batch in islice(batches, max(0, 2 * self._width() - len(running))):
                    running[self._submit(batch, self._shared)] = batch
                if not running:
                    return
                # The timeout lets Ctrl-C through on every platform.
                for future in wait(running, 0.5, FIRST_COMPLETED).done:
                    batch, answer = running.pop(future), future.result()
                    if answer is None:
                        running[self._submit(batch, self._parcel)] = batch
                        continue
                    results, seconds = answer
                    fitting = int(len(batch) * _BATCH_SECONDS / max(seconds, 1e-6))
                    sizes[kind(batch[0])] = max(1, min(fitting, 2 * len(batch)))
                    yield from results
        except cluster.lost_work_errors() as error:
            raise RunFailed(
                "A worker died or was cut off: it may have crashed or run out of memory "
                f"({type(error).__name__}). With --out, finished work is kept for --resume."
            ) from error
        finally:
            for future in running:
                future.cancel()

    def _start(self) -> None:
        if self._key:
            return
        try:
            job = cloudpickle.dumps(self.job)
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
            raise PlygroundError(
                f"A policy cannot be sent to worker processes ({error}). Use workers=1."
            ) from error
        self._key = uuid.uuid4().hex
        if self._executor is None:
            self._executor = self._own_pool = loky.ProcessPoolExecutor(
                self.count,
                initializer=_start_worker,
                initargs=(os.getpid(), self._key, (job, {})),
                env=_ONE_THREAD,
            )
        else:
            self._parcel = job, carried.pack(job)
            self._shared = cluster.share(self._executor, self._parcel)

    def _submit(self, batch: list[Any], parcel: Any) -> Future[Any]:
        assert self._executor is not None
        return self._executor.submit(_run_batch, self._key, parcel, batch)

    def _width(self) -> int:
        return cluster.width(self._executor) or self.count


#: A pickled job, and the model files that it needs.
_Parcel = tuple[bytes, dict[str, tuple[str, bytes]]]

# Policies have state, so each of an executor's threads needs its own copy of the job.
_held = threading.local()


def _hold(key: str, parcel: _Parcel) -> None:
    carried.unpack(parcel[1])
    _held.job, _held.key = pickle.loads(parcel[0]), key


def _run_batch(
    key: str, parcel: _Parcel | None, batch: list[Any]
) -> tuple[list[Any], float] | None:
    """The results and the time taken, or None to ask for the job, which this worker lacks."""
    if getattr(_held, "key", None) != key:
        if parcel is None:
            return None
        _hold(key, parcel)
    started = time.perf_counter()
    return [_held.job.run(task) for task in batch], time.perf_counter() - started


def _start_worker(parent: int, key: str, parcel: _Parcel) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C and ends us.
    if sys.platform != "win32":
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    _hold(key, parcel)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
