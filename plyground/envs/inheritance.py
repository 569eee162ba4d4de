"""Users' games in spawned processes, such as AsyncVectorEnv's and SubprocVecEnv's workers.

Those are often sent only an env's id, and did not run the code that registered it.
"""

import multiprocessing
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import cloudpickle


class Inheritance:
    """Registrations that `receive` is given, each as its own pickle, as a child process starts."""

    def __init__(self, name: str, receive: Callable[[dict[str, bytes]], "Inheritance"]) -> None:
        self.name, self.receive = name, receive
        self.own: dict[str, Any] = {}
        #: What the parent registered. A game is loaded, and its module imported, only if used.
        self.inherited: dict[str, bytes] = {}

    def add(self, id: str, registration: Any) -> None:
        self.own[id] = registration
        # Every new Process takes a copy of this dict. It is how a child gets its authkey.
        config: dict[str, Any] = vars(multiprocessing.current_process())["_config"]
        config[f"plyground {self.name}"] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.receive, (self.inherited | _pickled(self.own),)


def _pickled(registrations: Mapping[str, Any]) -> dict[str, bytes]:
    pickles = {}
    for id, registration in registrations.items():
        with suppress(Exception):  # The child may have nothing to do with this game.
            pickles[id] = cloudpickle.dumps(registration)
    return pickles
