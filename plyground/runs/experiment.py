"""One experiment: a job's tasks are played by workers, journalled, and published as a result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from plyground.runs.crashes import Task
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder
from plyground.runs.job import Job
from plyground.runs.journal import Journal
from plyground.runs.records.failures import Failure
from plyground.runs.records.stored import Record
from plyground.runs.workers import Workers
from plyground.util import opened
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike, keeping_inputs
from plyground.util.progress import progress_bar
from plyground.util.text import printable

#: Turns an outcome, as it arrives from a worker, into what the journal keeps.
Keep = Callable[[Any], Any]


@dataclass
class Experiment:
    """Inside `with Experiment(...) as run`: make a job, `start`, `gather`, and `publish`.

    Make the policies in that block before `start`. A bad spec then stops the run before its folder
    is touched, and the files that they open are carried to the workers and guard a resume.
    """

    title: str
    out: PathLike | None = None
    resume: bool = False
    force: bool = False
    executor: Executor | None = None
    progress: bool = False
    #: Whether the folder must have room for a report.
    report: bool = True

    def __enter__(self) -> Self:
        if self.resume and self.out is None:
            raise PlygroundError("To resume, give the folder of the earlier run as --out.")
        self.folder: Path | None = None
        self._held, self._playing = ExitStack(), ExitStack()
        self._held.enter_context(keeping_inputs())
        #: Those that policies have been made from.
        self.files = self._held.enter_context(opened.recording())
        return self

    def __exit__(self, *error: object) -> None:
        with self._held:
            self._playing.close()

    def start(
        self,
        job: Job,
        workers: int | None,
        settings: Mapping[str, Any],
        objects: Mapping[str, Any] | None = None,
    ) -> None:
        """A resumed run must have the same `settings`, and the same weights in `objects`."""
        self._job, self._workers = job, Workers(job, workers, self.executor, self.files)
        if self.out is not None:
            settings = {**settings, **model_digests(self.files, objects)}
            self.folder = self._held.enter_context(
                run_folder(
                    self.out, settings, resume=self.resume, force=self.force, report=self.report
                )
            )
        self._journal = self._playing.enter_context(Journal(self.folder))
        #: The entries that earlier runs left in the journal, by their tasks' keys.
        self.earlier = {entry.task: entry for entry in self._journal.entries(job.entry_type)}
        self._playing.enter_context(self._workers.guarding(self.folder, self.resume))
        #: Takes the share of the work that is done, and a note.
        self.show = self._playing.enter_context(progress_bar(self.title, 1, self.progress))

    def warm_up(self, labels: Iterable[str]) -> None:
        for label in labels:
            self.show(0, f"compiling {printable(label)}")
            self._workers.warm_up(label)

    def recall(self, tasks: Iterable[Task]) -> dict[Task, Any]:
        """The entries of those tasks that an earlier run finished."""
        keys = ((task, self._job.key(task)) for task in (tasks if self.earlier else ()))
        return {task: self.earlier.pop(key) for task, key in keys if key in self.earlier}

    def play(self, tasks: Iterable[Task], keep: Keep | None = None) -> Iterator[tuple[Task, Any]]:
        """Each task as it finishes, with its entry, which is now in the journal, or its Failure."""
        for task, outcome in self._workers.map(tasks):
            if not isinstance(outcome, Failure):
                self._journal.add(outcome := keep(outcome) if keep else outcome)
            yield task, outcome

    def gather(
        self, tasks: Sequence[Task], keep: Keep | None = None
    ) -> tuple[list[Any], list[Failure]]:
        """The entries and the failures, each in the order of the tasks, recalled or played."""
        done = self.recall(tasks)
        for task, outcome in self.play([task for task in tasks if task not in done], keep):
            done[task] = outcome
            if self.progress:
                self.show(len(done) / len(tasks), printable(" against ".join(sorted(task[:-1]))))
        failures = [done[task] for task in tasks if isinstance(done[task], Failure)]
        return [done[task] for task in tasks if not isinstance(done[task], Failure)], failures

    def publish(self, result: Record) -> None:
        """Let the workers go, and store the result, from which a report can then be drawn."""
        self._playing.close()
        if self.folder:
            result.write(self.folder)
