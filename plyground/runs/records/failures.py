"""Games that went wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from plyground.util.errors import RunFailed
from plyground.util.text import printable


@dataclass(slots=True)
class Failure:
    """A game that ended in an exception, in `sys.exit`, or in a reward that is no number."""

    policy: str
    #: For `grade`, the position's number, and -1.
    seed: int
    move: int
    position: str
    error: str
    traceback: str


class PolicyFailed(RunFailed):
    """A policy failed in some games. `result` has the rest."""

    def __init__(self, result: Any) -> None:
        super().__init__(describe_failures(result.failures))
        self.result = result


def describe_failures(failures: Sequence[Failure]) -> str:
    first = failures[0]
    if first.move < 0:
        text = f"{len(failures):,} move(s) failed. The first: {printable(first.policy)}"
        return f"{text} in position {first.seed}:\n{first.position}\n{first.error}"
    text = f"{len(failures):,} game(s) failed. The first: "
    text += f"{printable(first.policy)} with seed {first.seed}"
    if not first.position:  # A crash leaves none.
        return f"{text}. {first.error}"
    return f"{text}, after {first.move} moves, in this position:\n{first.position}\n{first.error}"
