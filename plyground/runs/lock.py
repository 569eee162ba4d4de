"""Keeping two runs out of one folder, also where the file system has no locks.

Each run leaves a marker that names its machine and process, and then looks for those of others.
A marker alone cannot show that a run on another machine was killed, so a run also takes a real
lock where it can, which the system frees when the run dies.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from plyground.util.errors import PlygroundError
from plyground.util.scratch import has_died, own_name

_LOCK = ".plyground-lock"
_WITH_LOCK, _WITHOUT_LOCK = ".locked", ".running"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and hold it."""
    with ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            has_lock = _take_lock(folder, held)
            marker = folder / own_name(_WITH_LOCK if has_lock else _WITHOUT_LOCK)
            marker.write_bytes(b"")
        except OSError as error:
            raise PlygroundError(f"Cannot write to {folder}: {error.strerror}.") from None
        held.callback(marker.unlink, missing_ok=True)
        for other in folder.glob(".plyground-*"):
            if other != marker and other.suffix in (_WITH_LOCK, _WITHOUT_LOCK):
                if not ((has_lock and other.suffix == _WITH_LOCK) or has_died(other)):
                    raise PlygroundError(
                        f"Another run is using {folder}, which has no file locks. Choose another "
                        f"--out or, if that run was killed, delete {other}."
                    )
                other.unlink(missing_ok=True)
        yield


def _take_lock(folder: Path, held: ExitStack) -> bool:
    lock = filelock.FileLock(folder / _LOCK, blocking=False)
    try:
        held.enter_context(lock)
    except filelock.Timeout:
        raise PlygroundError(f"Another run is using {folder}. Choose another --out.") from None
    except (OSError, NotImplementedError):  # As on NFS without lockd, or Cray's DVS.
        return False
    return True
