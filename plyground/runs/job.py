"""What an experiment asks of its workers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from plyground.runs import crashes
from plyground.runs.crashes import Task

Made = TypeVar("Made")


class Job:
    """Travels once to each worker, by cloudpickle. An outcome depends on its task alone.

    A task is a tuple of the labels of the policies that play, and then a seed. Its outcome is
    anything that can be pickled, or a `Failure`.
    """

    #: What the journal keeps of a task: a dataclass or NamedTuple whose `task` is the task's `key`.
    entry_type: Any = None

    def __init__(self) -> None:
        #: Envs and policies, which each worker makes for itself when it first needs them.
        self.made: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"made": {}}

    def once(self, key: Any, make: Callable[[], Made]) -> Made:
        """What `make` gave the first time that this worker asked for `key`."""
        if key not in self.made:
            self.made[key] = make()
        return cast(Made, self.made[key])

    def set_up(self, task: Any) -> None:
        """Make the env and the policies of this task, and play nothing."""
        self.games_at_once(task)

    def warm_up(self, label: str) -> None:
        """Compile a policy, so that no task's time includes it."""

    def play(self, task: Any) -> Any:
        raise NotImplementedError

    def play_all(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """Each task with its outcome, in any order. The tasks all have the same policies."""
        return ((task, crashes.as_game(task, self.play)) for task in tasks)

    def games_at_once(self, task: Any) -> int:
        """How many tasks of these policies `play_all` would like to have in play at once."""
        return 1

    def key(self, task: Task) -> Task:
        return task
