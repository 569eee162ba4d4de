"""Bounds on what a user may ask for, checked before anything is allocated.

docs/limits.md lists them.
"""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from plyground.util.errors import PlygroundError, check_float

MAX_ACTIONS = 65_536
MAX_BATCH = 1_000_000
MAX_BEAM_WIDTH = 50_000_000
MAX_CHANCE_IN_A_ROW = 1_000_000
MAX_DEPTH = 128
MAX_ENDGAME_DEPTH = 16
MAX_GAMES = 10_000_000
MAX_GRID_TUPLE_LENGTH = 24
MAX_GRID_TUPLES = 4_096
MAX_GRID_WEIGHTS = 2**32
MAX_HORIZON = 1_000_000
#: Moves and turns of chance in one line of a recursive search. Python allows 1,000 calls.
MAX_LEVELS = 4 * MAX_DEPTH
MAX_PLAYERS = 16
MAX_ROLLOUTS = 1_000_000
#: The CPU time for one call of a user's compiled code, or of any rule while it is being checked.
MAX_RULE_SECONDS = 10
MAX_SECONDS = 1e8
MAX_SEED = 2**63 - 1
MAX_SIDE_BY_SIDE = 65_536
MAX_SIMULATIONS = 1_000_000_000
MAX_SPEC_LENGTH = 10_000
MAX_SPEC_NESTING = 8
MAX_TEXT_BYTES = 1 << 20
MAX_TREE_NODES = 1_000_000_000
MAX_TRIALS = 1_000_000
MAX_TUPLE_LENGTH = 8
MAX_TUPLES = 256
MAX_WALKED_STATES = 1_000_000_000
MAX_WORKERS = 1_024

_ALWAYS_FITS = 64 << 20
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_seconds(name: str, value: object) -> float:
    return check_float(name, value, 1e-6, MAX_SECONDS)


def count_cores() -> int:
    """The cores that this process may use, within its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


def available_memory() -> int:
    """Bytes that this process could still use, within `ulimit` and any container or job."""
    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available, *_room_in_cgroups(used.rss)]
    if sys.platform == "linux":
        import resource

        for kind, size in (resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                room.append(limit - size)
    return max(0, int(min(room)))


def _room_in_cgroups(own_use: int) -> Iterator[int]:
    """A limit binds on any group above the process's own: SLURM sets the job's, not the task's."""
    memberships = ""
    with suppress(OSError, ValueError):
        memberships = _OWN_CGROUPS.read_text()
    for root, controllers, limit_file, used_key in (
        (_CGROUP_ROOT, "", "memory.max", "anon"),  # Version 2.
        (_CGROUP_ROOT / "memory", r"[^:]*\bmemory\b[^:]*", "memory.limit_in_bytes", "total_rss"),
    ):
        own = re.search(rf"^\d+:{controllers}:/(.*)$", memberships, re.MULTILINE)
        group = Path(own[1] if own else "")
        for folder in (root / part for part in (group, *group.parents)):
            used = own_use
            with suppress(OSError, ValueError, KeyError):  # The file cache is given up on demand.
                lines = (folder / "memory.stat").read_text().splitlines()
                used = max(used, int(dict(line.split() for line in lines)[used_key]))
            with suppress(OSError, ValueError):  # No such group here, or "max".
                yield int((folder / limit_file).read_text()) - used


def check_memory(what: str, size: float) -> None:
    """Refuse an allocation of `size` bytes that the system would answer by killing us."""
    if size > _ALWAYS_FITS and size > (available := available_memory()):
        raise PlygroundError(
            f"{what} needs {size / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available."
        )


def check_disk(what: str, folder: Path, size: float) -> None:
    """Refuse work whose `size` bytes would have no room once it is done."""
    if size > (free := shutil.disk_usage(folder).free):
        raise PlygroundError(
            f"{what} needs {size / 1e9:,.1f} GB of disk, "
            f"and {folder} has {free / 1e9:,.1f} GB free."
        )
