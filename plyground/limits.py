"""Bounds on what a user may ask for, checked before anything is allocated.

docs/limits.md lists them.
"""

from pathlib import Path

import psutil

from plyground.errors import PlygroundError, check_float

MAX_ACTIONS = 65_536
MAX_BATCH = 1_000_000
MAX_DEPTH = 128
MAX_GAMES = 10_000_000
MAX_HORIZON = 1_000_000
MAX_ROLLOUTS = 1_000_000
MAX_SECONDS = 1e8
MAX_SEED = 2**63 - 1
MAX_SIMULATIONS = 1_000_000_000
MAX_SPEC_LENGTH = 10_000
MAX_SPEC_NESTING = 8
MAX_TEXT_BYTES = 1 << 20
MAX_TREE_NODES = 1_000_000_000
MAX_TUPLE_LENGTH = 8
MAX_TUPLES = 256
MAX_WORKERS = 1_024

_ALWAYS_FITS = 64 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def check_seconds(name: str, value: object) -> float:
    return check_float(name, value, 1e-6, MAX_SECONDS)


def count_cores() -> int:
    """The cores that this process may use, within its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def available_memory() -> int:
    """Bytes that this process could still use, within its container's limit if it has one."""
    available = int(psutil.virtual_memory().available)
    for path in _CONTAINER_LIMITS:
        try:
            limit = int(Path(path).read_text())
        except (OSError, ValueError):
            continue
        available = min(available, limit - psutil.Process().memory_info().rss)
    return available


def check_memory(what: str, size: float) -> None:
    """Refuse an allocation of `size` bytes that the system would answer by killing us."""
    if size > _ALWAYS_FITS and size > (available := available_memory()):
        raise PlygroundError(
            f"{what} needs {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available."
        )
