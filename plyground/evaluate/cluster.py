"""What is particular to running on a Dask cluster. Dask is imported only if it is used."""

import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from plyground.errors import PlygroundError, brief, import_extra

_CONNECT_SECONDS = 10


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


def share(executor: Executor, parcel: Any) -> Any:
    """On Dask, a handle that sends `parcel` once to each worker. Elsewhere, None."""
    if not (client := _client(executor)):
        return None
    # A task, not scattered data, so that the scheduler can make it again if its holders die.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_identity, parcel, pure=False)


def width(executor: Executor | None) -> int:
    """How many tasks an executor runs at once, or 0 if it does not say."""
    if client := _client(executor):
        return int(sum(client.nthreads().values()))
    return int(getattr(executor, "_max_workers", 0))


def lost_work_errors() -> tuple[type[BaseException], ...]:
    """What a future raises when its worker or its scheduler is gone."""
    distributed = sys.modules.get("distributed")
    return BrokenExecutor, CancelledError, *([distributed.KilledWorker] if distributed else [])


def _client(executor: Executor | None) -> Any:
    is_dask = type(executor).__module__.startswith("distributed.")
    return getattr(executor, "_client", None) if is_dask else None


def _identity(parcel: Any) -> Any:
    return parcel
