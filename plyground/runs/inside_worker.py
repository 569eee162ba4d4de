"""What runs inside a worker: holding a job, and playing batches of its tasks."""

import os
import pickle
import re
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

import loky

from plyground.runs import crashes
from plyground.runs.sources import Sources
from plyground.runs.spool import Spool
from plyground.util import opened
from plyground.util.errors import RunFailed
from plyground.util.version import __version__


class Parcel(NamedTuple):
    """What a worker is sent once."""

    job: bytes
    #: The name and contents of each model file, by what the specs call it.
    files: dict[str, tuple[str, bytes]]
    sources: Sources
    version: str = __version__


_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# loky takes a worker that grows by 300 MB to be leaking, and restarts it. One model can add more.
_LEAK_VARIABLE, _LEAK_BYTES = "LOKY_MAX_MEMORY_LEAK_SIZE", "8e9"

# Policies have state, so each of an executor's threads needs its own copy of the job.
_held = threading.local()


def pool(count: int, parcel: Parcel, traces: str) -> Executor:
    """Local processes that hold the job, and leave their stacks in `traces` if they crash."""
    env = _ONE_THREAD | {_LEAK_VARIABLE: os.environ.get(_LEAK_VARIABLE, _LEAK_BYTES)}
    processes: Executor = loky.ProcessPoolExecutor(
        count, initializer=_start, initargs=(os.getpid(), parcel, traces), env=env
    )
    return processes


def play(
    key: str, parcel: Parcel | None, batch: list[crashes.Task], spool: Spool | None
) -> tuple[list[tuple[crashes.Task, Any]], float] | None:
    """The outcomes and the time taken, or None to ask for the job, which this worker lacks.

    With a `spool`, the outcomes go there instead, each as soon as it is known.
    """
    if not _hold(key, parcel):
        return None
    if _held.unchecked:
        load(key, parcel, batch[0])  # Making an env may import the user's module.
        _held.unchecked.check_worker()
        _held.unchecked = None
    started = time.perf_counter()
    with opened.replaying(_held.files):
        outcomes = _held.job.play_all(batch)
        if spool:
            spool.fill(outcomes)
        return list(outcomes), time.perf_counter() - started


def load(key: str, parcel: Parcel | None, task: crashes.Task | None = None) -> None:
    """Do all that comes before a game: take the job, and make the task's env and policies."""
    if _hold(key, parcel) and task:
        with opened.replaying(_held.files):
            _held.job.set_up(task)


def warm_up(key: str, label: str) -> None:
    """In one of `pool`'s processes."""
    _hold(key, None)
    _held.job.warm_up(label)


def _hold(key: str, parcel: Parcel | None) -> bool:
    """Whether this worker now has the job."""
    if getattr(_held, "key", None) == key:
        return True
    if (parcel := parcel or getattr(_held, "parcel", None)) is None:
        return False
    if parcel.version != __version__:
        raise RunFailed(
            f"A worker has plyground {__version__}, and the run has {parcel.version}. They may "
            "score differently: install the same version on every machine."
        )
    _held.key, _held.files, _held.unchecked = None, {}, parcel.sources
    _held.folder = parcel.files and tempfile.TemporaryDirectory(prefix="plyground-")
    for index, (source, (name, contents)) in enumerate(parcel.files.items()):
        _held.files[source] = Path(_held.folder.name, f"{index}-{name}")
        _held.files[source].write_bytes(contents)
    try:
        _held.job, _held.key = pickle.loads(parcel.job), key
    except Exception as error:
        raise RunFailed(_why_not_loaded(error)) from error
    return True


def _why_not_loaded(error: Exception) -> str:
    way_out = "Make your own modules importable on every worker, or play with workers=1."
    if re.search(r"\b(cuda|mps|xpu)\b", str(error), re.IGNORECASE):
        way_out = (
            "It lacks the device that a policy's tensors are on. Move the model to the CPU "
            'first, with .cpu() or device="cpu", or play with workers=1.'
        )
    cause = f"{type(error).__name__}: {error}".partition(". ")[0]
    return f"A worker could not load the env and the policies ({cause}). {way_out}"


def _start(parent: int, parcel: Parcel, traces: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C and ends us.
    if sys.platform != "win32":
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    crashes.trace_into(traces)
    _held.parcel = parcel  # It is opened by the first task, whose errors reach the parent.


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
