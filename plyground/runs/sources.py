"""Whether a worker has imported the same version of the user's modules as the run.

A cluster's worker outlives an edit, and may have a copy of its own on another disk.
"""

import hashlib
import os
import platform
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Self

from plyground.util.errors import RunFailed

#: Each module's spec, which a reload replaces, and its digest when this process first saw it.
_imported: dict[str, tuple[Any, str]] = {}


class Sources(NamedTuple):
    process: tuple[str, int]
    digests: dict[str, str]

    @classmethod
    def here(cls) -> Self:
        return cls(_process(), {name: _digest(spec.origin) for name, spec in _users_modules()})

    def check_worker(self) -> None:
        if self.process == _process():  # A thread shares the run's own modules.
            return
        for name, spec in _users_modules():
            if name not in _imported or _imported[name][0] is not spec:
                _imported[name] = spec, _digest(spec.origin)
            digests = _imported[name][1], self.digests.get(name)
            if all(digests) and digests[0] != digests[1]:
                raise RunFailed(
                    f"A worker has another version of {spec.origin} than the run. If you have "
                    "edited it, restart the workers, with the same file on every machine."
                )


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def _users_modules() -> Iterator[tuple[str, Any]]:
    ours = {
        "__main__",
        "__mp_main__",
        "plyground",
        "sitecustomize",
        "usercustomize",
        *sys.stdlib_module_names,
    }
    for name, module in list(sys.modules.items()):
        spec = None
        with suppress(AttributeError, TypeError):  # Asking a lazy module directly would load it.
            spec = object.__getattribute__(module, "__dict__").get("__spec__")
        origin = getattr(spec, "origin", None) or ""
        is_installed = name.partition(".")[0] in ours or re.search("(site|dist)-packages", origin)
        if origin.endswith(".py") and not is_installed and not name.startswith("_sysconfigdata"):
            yield name, spec


def _digest(path: str) -> str:
    """Empty for a file that has gone, or is inside an archive."""
    with suppress(OSError), open(path, "rb") as file:
        return hashlib.sha256(b"\n".join(file.read().splitlines())).hexdigest()
    return ""
