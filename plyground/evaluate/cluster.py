"""Connecting to a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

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
