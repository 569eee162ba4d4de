"""What runs inside a worker: holding a job, and playing batches of its tasks."""

import os
import pickle
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import loky

from plyground.runs import crashes
from plyground.runs.spool import Spool
from plyground.util import opened

#: A pickled job, and the model files that it needs.
Parcel = tuple[bytes, dict[str, tuple[str, bytes]]]

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
# loky takes a worker that grows by 300 MB to be leaking, and restarts it. One model can add more.
_LEAK_VARIABLE, _LEAK_BYTES = "LOKY_MAX_MEMORY_LEAK_SIZE", "8e9"

# Policies have state, so each of an executor's threads needs its own copy of the job.
_held = threading.local()


def pool(count: int, key: str, parcel: Parcel, traces: str) -> Executor:
    """Local processes that hold the job, and leave their stacks in `traces` if they crash."""
    env = _ONE_THREAD | {_LEAK_VARIABLE: os.environ.get(_LEAK_VARIABLE, _LEAK_BYTES)}
    processes: Executor = loky.ProcessPoolExecutor(
        count, initializer=_start, initargs=(os.getpid(), key, parcel, traces), env=env
    )
    return processes


def play(
    key: str, parcel: Parcel | None, batch: list[crashes.Task], spool: Spool | None
) -> tuple[list[tuple[crashes.Task, Any]], float] | None:
    """The outcomes and the time taken, or None to ask for the job, which this worker lacks.

    With a `spool`, the outcomes go there instead, each as soon as it is known.
    """
    if getattr(_held, "key", None) != key:
        if parcel is None:
            return None
        _hold(key, parcel)
    started = time.perf_counter()
    with opened.replaying(_held.files):
        outcomes = _held.job.play_all(batch)
        if spool:
            spool.fill(outcomes)
        return list(outcomes), time.perf_counter() - started


def warm_up(key: str, *labels: str) -> None:
    """In one of `pool`'s processes."""
    assert _held.key == key
    for label in labels:
        _held.job.warm_up(label)


def _hold(key: str, parcel: Parcel) -> None:
    job, files = parcel
    _held.files, _held.folder = {}, files and tempfile.TemporaryDirectory(prefix="plyground-")
    for index, (source, (name, contents)) in enumerate(files.items()):
        _held.files[source] = Path(_held.folder.name, f"{index}-{name}")
        _held.files[source].write_bytes(contents)
    _held.job, _held.key = pickle.loads(job), key


def _start(parent: int, key: str, parcel: Parcel, traces: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C and ends us.
    if sys.platform != "win32":
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    crashes.trace_into(traces)
    _hold(key, parcel)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
