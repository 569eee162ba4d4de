"""Telling which game, and which policy, crashed a process.

No Python runs after a segfault, but `faulthandler` still prints the stack. So each game is played
under a frame whose name says what it is.
"""

import faulthandler
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

Result = TypeVar("Result")

#: The labels of the policies that play, and then the seed.
Task = tuple[Any, ...]

_WAY_OUT = "<with 2 or more workers, or with --resume, a crash fails only its own game>"
_LONGEST_LABEL = 200  # faulthandler cuts a name at 500 characters.


def players_name(task: Task) -> str:
    return " against ".join(map(_quoted, task[:-1]))


def game_name(task: Task) -> str:
    return f"{players_name(task)} with seed {task[-1]}"


def as_games(task: Task, function: Callable[[], Result]) -> Result:
    """`function()`, such that a crash in it names the policies of this task, and no one game."""
    return _named(f"the games of {players_name(task)}, side by side", _WAY_OUT, function)


def as_game(task: Task, function: Callable[[Task], Result]) -> Result:
    """`function(task)`, such that a crash in it names the game."""
    return _named(f"the game of {game_name(task)}", _WAY_OUT, function, task)


def as_turn(label: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, such that a crash in it names this one of a game's policies."""
    return _named(f"the turn of {_quoted(label)}", "<plyground>", function, *arguments)


def games_in(trace: str, tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if f" in the game of {game_name(task)}\n" in trace]


def culprit(trace: str, task: Task) -> str:
    """The label of the policy that crashed, or "a or b" if the trace does not say."""
    labels = [label for label in task[:-1] if f" in the turn of {_quoted(label)}\n" in trace]
    return " or ".join(labels or task[:-1])


@contextmanager
def traced() -> Iterator[None]:
    """Have a crash of this process print its stack on standard error."""
    if faulthandler.is_enabled():
        yield
        return
    faulthandler.enable(2, all_threads=False)
    try:
        yield
    finally:
        faulthandler.disable()


def trace_into(folder: str) -> None:
    """Have a crash of this process leave its stack for `take_traces`."""
    faulthandler.enable(Path(folder, str(os.getpid())).open("w"), all_threads=False)  # noqa: SIM115


def take_traces(folder: str) -> list[str]:
    """The stacks of those that crashed, once all the processes have ended."""
    traces = []
    for path in list(Path(folder).iterdir()):
        traces.append(path.read_text("ascii", "replace"))
        path.unlink()
    return [trace for trace in traces if trace]


def _quoted(label: str) -> str:
    return ascii(label)[:_LONGEST_LABEL]


def _named(name: str, place: str, function: Callable[..., Result], *arguments: Any) -> Result:
    code = _call.__code__.replace(co_name=name, co_filename=place)
    result: Result = FunctionType(code, globals())(function, arguments)
    return result


def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)
