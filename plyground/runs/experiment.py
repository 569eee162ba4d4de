"""One experiment: a job's tasks are played by workers, journalled, and published as a result."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from plyground.runs.code import code_digests
from plyground.runs.confirming import agrees
from plyground.runs.crashes import Task, game_name
from plyground.runs.digests import model_digests
from plyground.runs.folder import run_folder
from plyground.runs.job import Job
from plyground.runs.journal import Journal
from plyground.runs.provenance import Provenance
from plyground.runs.records.failures import Failure
from plyground.runs.records.stored import Record
from plyground.runs.workers import Workers
from plyground.util import opened
from plyground.util.errors import PlygroundError
from plyground.util.files import PathLike
from plyground.util.progress import progress_bar
from plyground.util.text import printable
from plyground.util.version import __version__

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
        #: Those that policies have been made from.
        self.files = self._held.enter_context(opened.recording()).sources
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
        """A resumed run must have the same `settings`, and the same weights in `objects`.

        If the release or the user's code is not known to be the same, the games that it had
        finished are played again, and it is refused unless each comes out as it did.
        """
        self._job, self._workers = job, Workers(job, workers, self.executor, self.files)
        if self.out is not None:
            self._read_code = partial(code_digests, settings, dict(self.files), objects)
            self._code = self._read_code(job.made)
            settings = {**settings, **model_digests(self.files, objects)}
            self.folder = self._held.enter_context(
                run_folder(
                    self.out, settings, resume=self.resume, force=self.force, report=self.report
                )
            )
        self._journal = self._playing.enter_context(Journal(self.folder))
        #: The entries that earlier runs left in the journal, by their tasks' keys.
        self.earlier = {entry.task: entry for entry in self._journal.entries(job.entry_type)}
        #: Those of them that must be played again to be believed, as the journal has them.
        self._doubted: dict[Task, Any] = {}
        if self.folder:
            self._check_provenance(self.folder)
        self._playing.enter_context(self._workers.guarding(self.folder, self.resume))
        #: Takes the share of the work that is done, and a note.
        self.show = self._playing.enter_context(progress_bar(self.title, 1, self.progress))

    def _check_provenance(self, folder: Path) -> None:
        self._begun = begun = Provenance.read(folder)
        self._playing.callback(self._note_stop, folder)
        self._doubt, self._way_back = "", ""
        if begun.version != __version__:
            self._doubt = f"plyground {begun.version} began it, and this is {__version__}"
            self._way_back = f"Finish it with plyground {begun.version}, or start"
        elif edits := begun.edits(self._code):
            self._doubt, self._way_back = f"{edits} changed", "Undo that change, or start"
        elif begun.code is None:
            self._doubt, self._way_back = "it has no record of your code", "Start"
        if not (self._doubt and self.earlier):
            return begun.adopt(folder, self._code)
        lines = zip(self._tasks_in_journal(), self._journal.entries(Any), strict=True)
        self._doubted = dict(lines)
        message = (
            f"Since {self._doubt}, the {len(self._doubted):,} finished games in {folder} are "
            "played again, to check that they still come out the same."
        )
        print(printable(message), file=sys.stderr)

    def _tasks_in_journal(self) -> list[Task]:
        return [entry.task for entry in self._journal.entries(self._job.entry_type)]

    def _note_stop(self, folder: Path) -> None:
        if not self._doubted:
            with suppress(OSError):
                self._begun.note_stop(folder, self._read_code())

    def _confirm(self, tasks: list[Task], keep: Keep | None) -> None:
        total = len(self._doubted)
        for task, outcome in self._workers.map(tasks):
            line = self._doubted[self._job.key(task)]
            if isinstance(outcome, Failure) or not agrees(line, keep(outcome) if keep else outcome):
                raise self._refusal(f"the game of {game_name(task)} comes out differently")
            del self._doubted[self._job.key(task)]
            self.show(1 - len(self._doubted) / total, "checking the finished games")
        if self.folder and not self._doubted:
            self._begun.adopt(self.folder, self._code)

    def _refusal(self, finding: str) -> PlygroundError:
        return PlygroundError(
            f"Cannot resume {self.folder}: {self._doubt}, and {finding}, so the results would mix "
            f"the two. {self._way_back} again with --force or another --out."
        )

    def warm_up(self, labels: Iterable[str]) -> None:
        for label in self._workers.warm_up(list(labels)):
            self.show(0, f"compiling {printable(label)}")

    def recall(self, tasks: Iterable[Task], keep: Keep | None = None) -> dict[Task, Any]:
        """The entries of those tasks that an earlier run finished."""
        keys = ((task, self._job.key(task)) for task in (tasks if self.earlier else ()))
        found = {task: self.earlier.pop(key) for task, key in keys if key in self.earlier}
        if self._doubted:
            self._confirm(list(found), keep)
        return found

    def play(self, tasks: Sequence[Task], keep: Keep | None = None) -> Iterator[tuple[Task, Any]]:
        """Each task as it finishes, with its entry, which is now in the journal, or its Failure."""
        if tasks and self._doubted:
            raise self._refusal("it asks for other games than it had played")
        for task, outcome in self._workers.map(tasks):
            if not isinstance(outcome, Failure):
                self._journal.add(outcome := keep(outcome) if keep else outcome)
            yield task, outcome

    def gather(
        self, tasks: Sequence[Task], keep: Keep | None = None
    ) -> tuple[list[Any], list[Failure]]:
        """The entries and the failures, each in the order of the tasks, recalled or played."""
        done = self.recall(tasks, keep)
        for task, outcome in self.play([task for task in tasks if task not in done], keep):
            done[task] = outcome
            if self.progress:
                playing = " against ".join(sorted(set(task[:-1])))
                self.show(len(done) / len(tasks), printable(playing))
        failures = [done[task] for task in tasks if isinstance(done[task], Failure)]
        return [done[task] for task in tasks if not isinstance(done[task], Failure)], failures

    def publish(self, result: Record) -> None:
        """Let the workers go, and store the result, from which a report can then be drawn."""
        self._playing.close()
        if self.folder:
            result.write(self.folder)
