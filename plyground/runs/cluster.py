"""What is particular to running on a Dask cluster. Dask is imported only if it is used."""

import asyncio
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, Self

from plyground.util.errors import PlygroundError, RunFailed, brief, import_extra

_CONNECT_SECONDS, _ANSWER_SECONDS = 10, 60
#: A worker that is short of memory starts no task. If a model fills it, that never ends.
_SECONDS_PAUSED = 60
_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_NOTICES = 1, 60


@contextmanager
def connect(address: str | None) -> Iterator[Executor | None]:
    """An executor for the Dask scheduler at `address`, or None if there is no address."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PlygroundError(
            f"Cannot reach a Dask scheduler at {brief(address)}: {error}. "
            "Give the address that `dask scheduler` printed."
        ) from None
    with client:
        yield client.get_executor(pure=False)


class Cluster:
    """The Dask cluster behind an executor."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self.address = client.scheduler.address if client.scheduler else "its address"
        #: How many tasks it ran at once when we last looked.
        self.width = 0
        self._next_look = self._next_notice = 0.0
        self._paused_at: float | None = None

    @classmethod
    def behind(cls, executor: Executor | None) -> Self | None:
        is_dask = type(executor).__module__.startswith("distributed.")
        client = getattr(executor, "_client", None) if is_dask else None
        return cls(client) if client else None

    def share(self, parcel: Any) -> Any:
        """A handle that sends `parcel` once to each worker."""
        # A task, not scattered data, so that the scheduler can make it again if its holders die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(_identity, parcel, pure=False)

    def look(self) -> None:
        """Count the workers now and then, and say if there are none: they may be in a queue."""
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look, self.width = now + _SECONDS_BETWEEN_LOOKS, self._count_threads()
        is_paused = self.width and not self._count_threads("ncores_running")
        self._paused_at = (self._paused_at or now) if is_paused else None
        if self._paused_at and now - self._paused_at > _SECONDS_PAUSED:
            raise RunFailed(
                "Dask has paused every worker for lack of memory. Use fewer workers with more "
                "memory each. With --out, finished work is kept for --resume."
            )
        if not self.width and now >= self._next_notice:
            self._next_notice = now + _SECONDS_BETWEEN_NOTICES
            print(
                f"The Dask cluster at {self.address} has no workers. Waiting for one: "
                f"`dask worker {self.address}` starts it.",
                file=sys.stderr,
            )

    def is_lost(self) -> bool:
        """Whether the scheduler has stopped answering."""
        try:
            self._count_threads()
        except OSError:
            return True
        return False

    def _count_threads(self, question: str = "ncores") -> int:
        client = self._client
        if client.status != "running" or client.scheduler is None:
            raise ConnectionError(f"The Dask client is {client.status}.")

        async def ask() -> Any:  # It gives up as soon as the client loses its connection.
            answer = asyncio.ensure_future(getattr(client.scheduler, question)())
            while client.status == "running":
                if (await asyncio.wait([answer], timeout=0.2))[0]:
                    return answer.result()
            answer.cancel()
            raise ConnectionError(f"The Dask client is {client.status}.")

        return int(sum(client.sync(ask, callback_timeout=_ANSWER_SECONDS).values()))


def killed_worker_errors() -> tuple[type[BaseException], ...]:
    """What a future raises once Dask has lost several workers to its task."""
    distributed = sys.modules.get("distributed")
    return (distributed.KilledWorker,) if distributed else ()


def _identity(parcel: Any) -> Any:
    return parcel
