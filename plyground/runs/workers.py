"""Running a job's tasks in this process, in worker processes, or on any Executor."""

import math
import pickle
import sys
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from loky.process_executor import TerminatedWorkerError

from plyground.models.loading import SHIPPED
from plyground.policies import pickling
from plyground.runs import crashes, inside_worker
from plyground.runs.cluster import Cluster, killed_worker_errors
from plyground.runs.crashes import Task
from plyground.runs.job import Job
from plyground.runs.records.failures import Failure
from plyground.runs.sources import Sources
from plyground.runs.spool import Spool
from plyground.util.errors import PlygroundError, RunFailed, check_int
from plyground.util.limits import MAX_WORKERS, count_cores

#: Tasks go out in batches of about this long: enough to hide the cost of sending them, and
#: little to lose in a crash.
_BATCH_SECONDS = 0.1
#: A worker is sent up to this many times as many games as it plays side by side.
_REFILLS = 4
#: In a run's folder while games are played. It stays if one of them crashed a process.
_MARKER = ".plyground-playing"
_KEPT = "With --out, finished work is kept for --resume."


class _Sent(NamedTuple):
    batch: list[Task]
    spool: Spool | None


class Workers:
    """`with Workers(job, count) as workers: for task, outcome in workers.map(tasks): ...`

    `count` local processes (one for each core by default; 1 runs here), or `executor`'s workers.
    """

    def __init__(
        self,
        job: Job,
        count: int | None = None,
        executor: Executor | None = None,
        files: Mapping[str, Path] | None = None,
    ) -> None:
        self.job = job
        self._files = {name: path for name, path in (files or {}).items() if name not in SHIPPED}
        self.count = count_cores() if count is None else check_int("workers", count, 1, MAX_WORKERS)
        self._executor = executor
        self.is_own_pool = executor is None
        self.runs_here = executor is None and self.count == 1
        self._cluster = Cluster.behind(executor)
        self._stack = ExitStack()
        self._key = uuid.uuid4().hex
        self._parcel: inside_worker.Parcel | None = None
        self._shared: Any = None
        self._traces = self._spools = ""
        #: How many tasks of these policies take about _BATCH_SECONDS.
        self._sizes: dict[frozenset[str], int] = {}
        self._written: dict[Path, int] = {}
        self._marker: Path | None = None

    def guarding(self, folder: Path | None, resume: bool) -> Self:
        """If the run that is being resumed crashed, do not play its games in this process."""
        self._marker = folder / _MARKER if folder else None
        if self.runs_here and resume and self._marker and self._marker.exists():
            with suppress(PlygroundError):
                self._parcel, self.runs_here = self._pack(), False
        return self

    def __enter__(self) -> Self:
        self._stack.enter_context(crashes.traced())
        if self._marker:
            self._marker.touch()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop_own_pool()
        self._stack.close()
        if self._marker:
            self._marker.unlink(missing_ok=True)

    def warm_up(self, labels: list[str]) -> Iterator[str]:
        """Compile each policy once, so that the workers find its code in the cache.

        Local workers compile different ones at the same time. Yields each label as it is awaited.
        """
        if self.is_own_pool and not self.runs_here:
            yield from labels[:1]  # Starting the workers takes a moment too.
            self._start()
            futures = [self._submit(inside_worker.warm_up, label) for label in labels]
            try:
                for label, future in zip(labels, futures, strict=True):
                    yield label
                    self._finish(future)
            except TerminatedWorkerError:  # A game will crash too, and report it.
                self._stop_own_pool()
        elif not self._cluster:  # A cluster's machines have caches of their own.
            for label in labels:
                yield label
                crashes.as_turn(label, self.job.warm_up, label)

    def map(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """Each task and its outcome, as they finish. Tasks of the same policies come together."""
        if self.runs_here:
            for _, group in groupby(tasks, _policies):
                yield from self.job.play_all(group)
            return
        batches = self._batches(tasks)
        again = deque[Task]()  # Lost with a worker, through no fault of their own.
        retried: set[Task] = set()
        with self._losses_explained():
            while lost := (yield from self._play(batches, again)):
                blamed = self._traced_among(lost)
                for task, trace in blamed.items():
                    yield task, self._failure(task, trace)
                # A crash among games side by side names none, but it will when each goes alone.
                if blamed or any(t not in retried and self.job.games_at_once(t) > 1 for t in lost):
                    retried.update(lost)
                    again.extend(task for task in lost if task not in blamed)
                    continue
                for task in {_policies(task): task for task in lost}.values():
                    self._check_loads(task)
                for task in lost:  # Nothing says which it was, so each plays with no other.
                    if (yield from self._play(iter([[task]]), deque())):
                        trace = self._traced_among([task]).get(task, "")
                        yield task, self._failure(task, trace)

    def _batches(self, tasks: Iterable[Task]) -> Iterator[list[Task]]:
        for policies, group in groupby(tasks, _policies):
            own, size = list(group), 0
            if (at_once := self.job.games_at_once(own[0])) > 1:
                rounds = math.ceil(len(own) / (self.width() * _REFILLS * at_once))
                size = math.ceil(len(own) / (self.width() * rounds))
            rest = iter(own)
            while batch := list(islice(rest, size or self._sizes.get(policies, 1))):
                yield batch

    def _play(
        self, batches: Iterator[list[Task]], again: deque[Task]
    ) -> Generator[tuple[Task, Any], None, list[Task]]:
        """Yield outcomes until the tasks run out or a worker dies. Returns the tasks lost."""
        running: dict[Future[Any], _Sent] = {}
        lost: list[Task] = []
        try:
            while True:
                while not lost and len(running) < 2 * self.width():
                    if not (batch := [again.popleft()] if again else next(batches, [])):
                        break
                    self._start()
                    sent = _Sent(batch, self._spool_for(batch))
                    running[self._submit(inside_worker.play, self._shared, *sent)] = sent
                if not running:
                    return lost
                done = self._wait(running)
                for sent in running.values():
                    yield from sent.spool.take() if sent.spool else ()
                for future in done:
                    batch, spool = sent = running.pop(future)
                    finished = spool.close() if spool else set()
                    try:
                        answer = future.result()
                    except self._deaths():
                        lost += [task for task in batch if task not in finished]
                        continue
                    if answer is None:
                        running[self._submit(inside_worker.play, self._parcel, *sent)] = sent
                        continue
                    fitting = int(len(batch) * _BATCH_SECONDS / max(answer[1], 1e-6))
                    self._sizes[_policies(batch[0])] = max(1, min(fitting, 2 * len(batch)))
                    yield from answer[0]
        finally:
            for future in running:
                future.cancel()

    def _spool_for(self, batch: list[Task]) -> Spool | None:
        """Games side by side make a long batch, and its last must not hold up the others."""
        is_long = self.is_own_pool and len(batch) > 1 and self.job.games_at_once(batch[0]) > 1
        return Spool(Path(self._spools, uuid.uuid4().hex)) if is_long else None

    def _deaths(self) -> tuple[type[BaseException], ...]:
        """What a future raises when its worker died, and another can take its place."""
        return (TerminatedWorkerError,) if self.is_own_pool else killed_worker_errors()

    def _traced_among(self, lost: list[Task]) -> dict[Task, str]:
        """The tasks that are known to have crashed a worker, each with its stack."""
        found = [(crashes.games_in(trace, lost), trace) for trace in self._stop_own_pool()]
        return {games[0]: trace for games, trace in found if len(games) == 1}

    def _failure(self, task: Task, trace: str) -> Failure:
        self._marker = None  # So it stays.
        cause = trace.partition("\n")[0].removeprefix("Fatal Python error: ")
        error = f"It crashed its worker ({cause or 'a fault, an exit, or a lack of memory'})."
        print(f"The game of {crashes.game_name(task)} failed. {error}", file=sys.stderr)
        return Failure(crashes.culprit(trace, task), task[-1], 0, "", error, trace)

    @contextmanager
    def _losses_explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._cluster and self._cluster.is_lost():
                raise RunFailed(
                    f"The Dask scheduler at {self._cluster.address} has stopped or cannot be "
                    f"reached. {_KEPT}"
                ) from error
            if isinstance(error, BrokenExecutor | CancelledError):
                raise RunFailed(
                    f"The workers broke down or were cut off ({type(error).__name__}). {_KEPT} "
                    "If a policy may have crashed them, play on `workers` with no `executor`: "
                    "a crash then fails only its own game."
                ) from error
            raise

    def _pack(self) -> inside_worker.Parcel:
        try:
            job = pickling.dumps(self.job)
        except (pickle.PicklingError, TypeError, AttributeError, RuntimeError) as error:
            raise PlygroundError(
                f"A policy cannot be sent to worker processes ({error}). Use workers=1."
            ) from error
        files = {} if self.is_own_pool else self._files
        contents = {source: (path.name, path.read_bytes()) for source, path in files.items()}
        return inside_worker.Parcel(job, contents, Sources.here())

    def _start(self) -> None:
        if self._parcel is None:
            self._parcel = self._pack()
            self._shared = self._cluster.share(self._parcel) if self._cluster else None
        if self._executor is None:
            self._check_unchanged(self._files.values())
            if not self._traces:
                self._traces, self._spools = self._temporary_folder(), self._temporary_folder()
            self._executor = inside_worker.pool(self.count, self._parcel, self._traces)
            self._check_loads()

    def _check_loads(self, task: Task | None = None) -> None:
        """Stop the run if a worker dies before any game: each game would meet the same end."""
        self._start()
        deaths: tuple[type[BaseException], ...] = (BrokenExecutor, *killed_worker_errors())
        try:
            self._finish(self._submit(inside_worker.load, self._shared, task))
        except deaths as error:
            assert self._parcel is not None
            size = len(self._parcel.job) + sum(len(one[1]) for one in self._parcel.files.values())
            memory = (
                f"Each is sent {size / 1e6:,.0f} MB, and needs about four times that to receive it"
                if self._cluster
                else "Each holds its own copy of every model"
            )
            raise RunFailed(
                "A worker died as it loaded the env and the policies, before any game. "
                f"{memory}. If that does not fit, use fewer workers with more memory each, or "
                f"workers=1. {_KEPT} {''.join(self._stop_own_pool())}".strip()
            ) from error

    def _temporary_folder(self) -> str:
        folder = tempfile.TemporaryDirectory(prefix="plyground-", ignore_cleanup_errors=True)
        return self._stack.enter_context(folder)

    def _check_unchanged(self, models: Iterable[Path]) -> None:
        """Workers that replace crashed ones open the models again."""
        for path in models:
            if self._written.setdefault(path, written := path.stat().st_mtime_ns) != written:
                raise RunFailed(f"A worker crashed, and {path} has changed since the run began.")

    def _stop_own_pool(self) -> list[str]:
        """Returns the stacks of the workers that had crashed."""
        if not (self.is_own_pool and self._executor):
            return []
        pool: Any = self._executor
        self._executor = None
        pool.shutdown(kill_workers=True)
        return crashes.take_traces(self._traces)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        assert self._executor is not None
        try:
            return self._executor.submit(function, self._key, *arguments)
        except BrokenExecutor as error:  # A worker has died since we last looked.
            future = Future[Any]()
            future.set_exception(error)
            return future

    def _wait(self, futures: Iterable[Future[Any]]) -> set[Future[Any]]:
        self.width()  # It says if a cluster has no workers.
        return wait(futures, 0.5, FIRST_COMPLETED).done  # Ctrl-C gets through between waits.

    def _finish(self, future: Future[Any]) -> None:
        while not self._wait([future]):
            pass
        future.result()

    def width(self, if_none: int = 0) -> int:
        """How many tasks can run at once, or `if_none` while a cluster has no workers."""
        if self._cluster:
            self._cluster.look()
        own = self._cluster.width if self._cluster else getattr(self._executor, "_max_workers", 0)
        return own or if_none or self.count


def _policies(task: Task) -> frozenset[str]:
    return frozenset(task[:-1])
